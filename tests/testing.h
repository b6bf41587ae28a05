/* What every cmocka program needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/status.h"

/* Runs a call that reports through a local `status`, and fails the test with its message. */
#define assert_ok(call)                                                                                                \
    do {                                                                                                               \
        if ((call) != NY_OK) {                                                                                         \
            fail_msg("%s: %s", #call, status.message);                                                                 \
            abort(); /* Not reached; tells the analyzer so. */                                                         \
        }                                                                                                              \
    } while (0)

/* NYALA_TEST_ONLY, a pattern with * and ?, chooses among a program's tests. */
__attribute__((constructor)) static void choose_tests(void) {
    const char *pattern = getenv("NYALA_TEST_ONLY");
    if (pattern && *pattern) cmocka_set_test_filter(pattern);
}

/* How many seeds a randomised test runs: `usual` times NYALA_TEST_SCALE, which soaks raise and sanitizers lower. */
static inline unsigned test_seeds(unsigned usual) {
    const char *scale = getenv("NYALA_TEST_SCALE");
    double seeds = usual * (scale ? strtod(scale, NULL) : 1.0);
    return seeds < 1 ? 1 : (unsigned)seeds;
}
