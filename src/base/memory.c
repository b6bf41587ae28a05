#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

enum { THREAD_CACHED_BYTES_MAX = 1032 };

static void *checked(void *memory, size_t size) {
    if (memory) return memory;
    (void)fprintf(stderr, "nyala: out of memory allocating %zu bytes\n", size);
    abort();
}

void *ny_alloc(size_t size) {
    return checked(malloc(size ? size : 1), size);
}

/* glibc's calloc passes by the thread's cache of small blocks, and locks the heap. */
void *ny_alloc_zeroed(size_t size) {
    if (size > THREAD_CACHED_BYTES_MAX) return checked(calloc(1, size), size);
    void *memory = ny_alloc(size);
    __asm__("" : : "r"(memory) : "memory"); /* Else the compiler turns the two calls back into calloc. */
    return memset(memory, 0, size);
}

void *ny_realloc(void *memory, size_t size) {
    return checked(realloc(memory, size ? size : 1), size);
}

void *ny_memdup(const void *memory, size_t size) {
    void *copy = ny_alloc(size);
    if (size) memcpy(copy, memory, size);
    return copy;
}

char *ny_strdup(const char *text) {
    return ny_memdup(text, strlen(text) + 1);
}

char *ny_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(size < 0 ? NULL : text, strlen(format));
}

void *ny_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    *capacity = NY_MAX(NY_MAX(wanted, 4), *capacity + *capacity / 2);
    return ny_realloc(items, *capacity * item_size);
}

bool ny_refs_drop(ny_refs *refs) {
    return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

struct ny_arena_chunk {
    struct ny_arena_chunk *next;
    uint8_t bytes[];
};

void *ny_arena_alloc(ny_arena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (size > arena->left_bytes || !arena->next) {
        size_t usual = NY_MIN(NY_MAX(arena->total_bytes, 512), 256 * NY_KIB);
        size_t chunk_bytes = NY_MAX(size, usual);
        struct ny_arena_chunk *chunk = ny_alloc(sizeof *chunk + chunk_bytes);
        chunk->next = arena->chunks;
        arena->chunks = chunk;
        arena->total_bytes += chunk_bytes;
        if (size > usual) return chunk->bytes; /* Keep filling the current chunk. */
        arena->next = chunk->bytes;
        arena->left_bytes = chunk_bytes;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left_bytes -= size;
    return memory;
}

void *ny_arena_copy(ny_arena *arena, const void *memory, size_t size) {
    void *copy = ny_arena_alloc(arena, size);
    if (size) memcpy(copy, memory, size);
    return copy;
}

char *ny_arena_text(ny_arena *arena, const void *text, size_t size) {
    char *copy = ny_arena_alloc(arena, size + 1);
    if (size) memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

void ny_arena_free(ny_arena *arena) {
    while (arena->chunks) {
        struct ny_arena_chunk *next = arena->chunks->next;
        free(arena->chunks);
        arena->chunks = next;
    }
    *arena = (ny_arena){0};
}
