/* Many of DuckDB's functions build their results in standard strings and containers, which its allocator never sees.
 * These replacements show them to the meter. Only the program links them: a library must leave its host's alone. */
#include "sql/duckdb/meter.hpp"

#include <cstdlib>
#include <malloc.h>
#include <new>

using nyala::Metered;

void *operator new(size_t size, const std::nothrow_t &) noexcept {
    if (!Metered::Current()) return malloc(size);
    void *pointer = Metered::Tolerates(size) ? malloc(size) : nullptr;
    Metered::Add(malloc_usable_size(pointer));
    return pointer;
}

void *operator new(size_t size) {
    if (void *pointer = operator new(size, std::nothrow)) return pointer;
    throw std::bad_alloc();
}

void operator delete(void *pointer) noexcept {
    if (Metered::Current()) Metered::Subtract(malloc_usable_size(pointer));
    free(pointer);
}

void operator delete(void *pointer, size_t) noexcept {
    operator delete(pointer);
}

void operator delete(void *pointer, const std::nothrow_t &) noexcept {
    operator delete(pointer);
}
