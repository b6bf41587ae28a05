#include "os/prefault.h"

#include <sys/mman.h>

void ny_prefault(void *memory, size_t size) {
#ifdef MADV_POPULATE_WRITE
    enum { PAGE_BYTES = 4096 };
    size_t skipped = -(uintptr_t)memory % PAGE_BYTES;
    /* Old kernels refuse, as do those with larger pages. The faults then happen as usual. */
    if (size > skipped) (void)madvise((uint8_t *)memory + skipped, size - skipped, MADV_POPULATE_WRITE);
#else
    (void)memory, (void)size;
#endif
}
