/* DuckDB's threads trim the C heap ten times a second, though its own buffers lie elsewhere. That hands back the pages
 * that the next memtable is about to use. The linker sends all trims here, and only a full one, which the node asks for
 * when its memory limit calls for it, goes through. */
#include <stddef.h>

int real_trim(size_t pad) __asm__("__real_malloc_trim");
int ny_filtered_trim(size_t pad) __asm__("__wrap_malloc_trim");

int ny_filtered_trim(size_t pad) {
    return pad == 0 ? real_trim(0) : 0;
}
