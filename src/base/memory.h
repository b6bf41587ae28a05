/* Allocation that never returns NULL: it reports the size and aborts, and the log restores the state. Sizes that come
 * from outside are capped, and large ones charged to a budget, before they get here. Release with free(). */
#pragma once

#ifndef __cplusplus
#include <stdatomic.h>
#endif
#include <stdlib.h>

#include "base/common.h"

#define NY_RETURNS_MEMORY __attribute__((returns_nonnull, warn_unused_result))

NY_RETURNS_MEMORY void *ny_alloc(size_t size);
NY_RETURNS_MEMORY void *ny_alloc_zeroed(size_t size);
NY_RETURNS_MEMORY void *ny_realloc(void *memory, size_t size);
NY_RETURNS_MEMORY void *ny_memdup(const void *memory, size_t size);
NY_RETURNS_MEMORY char *ny_strdup(const char *text);
NY_RETURNS_MEMORY char *ny_format(const char *format, ...) NY_PRINTF(1, 2);

#define NY_NEW(type) ((type *)ny_alloc_zeroed(sizeof(type)))
#define NY_NEW_ARRAY(type, count) ((type *)ny_alloc_zeroed(sizeof(type) * (size_t)(count)))

/* A growable array; all zeros is empty. Release with free(array.items). */
#define NY_ARRAY(type)                                                                                                 \
    struct {                                                                                                           \
        __typeof__(type) *items;                                                                                       \
        size_t count, capacity;                                                                                        \
    }
NY_RETURNS_MEMORY void *ny_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
#define NY_RESERVE(array, wanted)                                                                                      \
    ((wanted) > (array).capacity || !(array).items                                                                     \
         ? (void)((array).items =                                                                                      \
                      ny_array_grow((array).items, &(array).capacity, wanted, sizeof(__typeof__(*(array).items))))     \
         : (void)0)
#define NY_PUSH(array, ...)                                                                                            \
    (NY_RESERVE(array, (array).count + 1), (void)((array).items[(array).count++] = (__VA_ARGS__)))

#ifndef __cplusplus
/* A reference count. Start it at 1; the caller for whom ny_refs_drop returns true frees the object. */
typedef atomic_uint ny_refs;
static inline void ny_refs_take(ny_refs *refs) {
    atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}
NY_MUST_USE bool ny_refs_drop(ny_refs *refs);
#endif

/* Many small allocations that end together; all zeros is empty. Results are 8-byte aligned and never move. */
typedef struct {
    struct ny_arena_chunk *chunks;
    uint8_t *next;
    size_t left_bytes, total_bytes;
} ny_arena;
NY_RETURNS_MEMORY void *ny_arena_alloc(ny_arena *arena, size_t size); /* Not zeroed. */
NY_RETURNS_MEMORY void *ny_arena_copy(ny_arena *arena, const void *memory, size_t size);
NY_RETURNS_MEMORY char *ny_arena_text(ny_arena *arena, const void *text, size_t size); /* Adds a NUL. */
void ny_arena_free(ny_arena *arena);
