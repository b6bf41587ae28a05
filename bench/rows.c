#include "rows.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

_Thread_local ny_status bench_status;

void bench_require(ny_code code) {
    if (code == NY_OK) return;
    (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, bench_status.message);
    _exit(EXIT_FAILURE); /* Other threads are still at work. */
}

double bench_mean_bytes(const ny_vector *columns, uint32_t count) {
    double size = 0;
    for (const ny_vector *column = columns; column < columns + count; column++)
        size += column->physical == NY_BYTES ? (double)ny_vector_bytes_end(column) / column->count
                                             : (double)ny_physical_width(column->physical);
    return size;
}
