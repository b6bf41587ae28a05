#include "rows.h"

_Thread_local ny_status bench_status;

double bench_mean_bytes(const ny_vector *columns, uint32_t count) {
    double size = 0;
    for (const ny_vector *column = columns; column < columns + count; column++)
        size += column->physical == NY_BYTES ? (double)ny_vector_bytes_end(column) / column->count
                                             : (double)ny_physical_width(column->physical);
    return size;
}
