#include "encoding/kernels.h"

#include "encoding/simd.h"

const ny_kernel_set *ny_kernels_fastest(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return &ny_kernels_avx2;
#endif
    return &ny_kernels_portable;
}

const ny_kernel_set *ny_kernels(void) {
    static const ny_kernel_set *_Atomic chosen;
    const ny_kernel_set *kernels = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (kernels) return kernels;
    const char *setting = getenv("NYALA_SIMD");
    kernels = setting && strcmp(setting, "off") == 0 ? &ny_kernels_portable : ny_kernels_fastest();
    atomic_store_explicit(&chosen, kernels, memory_order_relaxed);
    return kernels;
}

const char *ny_simd_name(void) {
    return ny_kernels()->name;
}
