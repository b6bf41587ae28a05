/* A fiber starts by ucontext and then switches by _longjmp, which makes no system call. */
#undef _FORTIFY_SOURCE /* Its longjmp refuses to change stacks. */
#include "os/sim/fiber.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "base/bytes.h"

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define HAS_ASAN 1
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define HAS_TSAN 1
#endif

enum { STACK_BYTES = 1024 * 1024, GUARD_BYTES = 64 * 1024 };

/* One side of a switch: the fiber, or whoever entered it. */
typedef struct {
    jmp_buf registers;
    bool has_registers;
    ucontext_t context;
    const void *stack;
    size_t stack_bytes;
    void *sanitizer_state;
} side;

struct ny_fiber {
    ny_task_fn *run;
    void *context;
    uint8_t *mapping;
    side inside, outside;
};

static _Thread_local ny_fiber *entered;

static void arrive(side *here, side *from) {
#ifdef HAS_ASAN
    __sanitizer_finish_switch_fiber(here->sanitizer_state, &from->stack, &from->stack_bytes);
#else
    (void)here, (void)from;
#endif
}

static __attribute__((noinline)) void switch_sides(side *from, side *to) {
#ifdef HAS_TSAN /* It loses track of a longjmp between stacks. */
    from->sanitizer_state = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to->sanitizer_state, 0);
    NY_ASSERT(swapcontext(&from->context, &to->context) == 0);
#else
    from->has_registers = true;
    if (_setjmp(from->registers) != 0) return;
#ifdef HAS_ASAN
    __sanitizer_start_switch_fiber(&from->sanitizer_state, to->stack, to->stack_bytes);
#endif
    if (to->has_registers) _longjmp(to->registers, 1);
    NY_ASSERT(setcontext(&to->context) == 0);
#endif
}

static void start(void) {
    ny_fiber *fiber = entered;
    arrive(&fiber->inside, &fiber->outside);
    fiber->run(fiber->context);
}

static __attribute__((noinline)) void prepare_start(ucontext_t *context, void *stack) {
    NY_ASSERT(getcontext(context) == 0);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(context, start, 0);
}

ny_fiber *ny_fiber_create(ny_task_fn *run, void *context) {
    uint8_t *mapping = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    NY_ASSERT(mapping != MAP_FAILED && mprotect(mapping, GUARD_BYTES, PROT_NONE) == 0);
    ny_fiber *fiber = NY_NEW(ny_fiber);
    fiber->run = run;
    fiber->context = context;
    fiber->mapping = mapping;
    fiber->inside.stack = mapping + GUARD_BYTES;
    fiber->inside.stack_bytes = STACK_BYTES;
    prepare_start(&fiber->inside.context, mapping + GUARD_BYTES);
#ifdef HAS_TSAN
    fiber->inside.sanitizer_state = __tsan_create_fiber(0);
#endif
    return fiber;
}

void ny_fiber_enter(ny_fiber *fiber) {
    entered = fiber;
    switch_sides(&fiber->outside, &fiber->inside);
    arrive(&fiber->outside, &fiber->inside);
}

void ny_fiber_leave(ny_fiber *fiber) {
    switch_sides(&fiber->inside, &fiber->outside);
    arrive(&fiber->inside, &fiber->outside);
}

void ny_fiber_free(ny_fiber *fiber) {
#ifdef HAS_TSAN
    __tsan_destroy_fiber(fiber->inside.sanitizer_state);
#endif
#ifdef HAS_ASAN
    __asan_unpoison_memory_region(fiber->mapping + GUARD_BYTES, STACK_BYTES);
#endif
    NY_ASSERT(munmap(fiber->mapping, GUARD_BYTES + STACK_BYTES) == 0);
    free(fiber);
}
