/* Assertions and the few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Vectors are written to files as they lie in memory, which must be little-endian"
#endif

/* Cells lie 8-byte aligned in log entries and pages. */
__extension__ typedef __int128 ny_int128 __attribute__((aligned(8)));
__extension__ typedef unsigned __int128 ny_uint128 __attribute__((aligned(8)));

#define NY_MUST_USE __attribute__((warn_unused_result))
#define NY_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define NY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NY_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NY_MAX(a, b) ((a) > (b) ? (a) : (b))
#define NY_KIB ((size_t)1 << 10)
#define NY_MIB ((size_t)1 << 20)

__attribute__((noreturn)) void ny_assert_failed(const char *condition, const char *file, int line);

/* Always on, and means a bug in Nyala: no input may reach one. */
#define NY_ASSERT(condition)                                                                                           \
    (__builtin_expect(!(condition), 0) ? ny_assert_failed(#condition, __FILE__, __LINE__) : (void)0)
#ifdef NDEBUG
#define NY_DASSERT(condition) ((void)sizeof(!(condition)))
#else
#define NY_DASSERT(condition) NY_ASSERT(condition)
#endif

/* True when the environment's NYALA_PLANT names this deliberate bug. Constant false outside test builds. */
#ifdef NY_PLANTED_BUGS
bool ny_bug_is_planted(const char *name);
#define NY_PLANTED(name) ny_bug_is_planted(name)
#else
#define NY_PLANTED(name) false
#endif
