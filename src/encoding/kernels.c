#include "encoding/kernels.h"

#include "encoding/simd.h"

size_t ny_kernels_available(const ny_kernel_set *sets[NY_KERNEL_SETS_MAX]) {
    size_t count = 0;
    sets[count++] = &ny_kernels_portable;
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2")) return count;
    sets[count++] = &ny_kernels_avx2;
    if (__builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vbmi") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("bmi2"))
        sets[count++] = &ny_kernels_avx512;
#endif
    return count;
}

static const ny_kernel_set *choose(void) {
    const ny_kernel_set *sets[NY_KERNEL_SETS_MAX];
    size_t count = ny_kernels_available(sets);
    const char *setting = getenv("NYALA_SIMD");
    if (setting && strcmp(setting, "off") == 0) return sets[0];
    for (size_t i = 0; setting && i < count; i++)
        if (strcmp(setting, sets[i]->name) == 0) return sets[i];
    return sets[count - 1];
}

const ny_kernel_set *ny_kernels(void) {
    static const ny_kernel_set *_Atomic chosen;
    const ny_kernel_set *kernels = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (kernels) return kernels;
    kernels = choose();
    atomic_store_explicit(&chosen, kernels, memory_order_relaxed);
    return kernels;
}

const char *ny_simd_name(void) {
    return ny_kernels()->name;
}
