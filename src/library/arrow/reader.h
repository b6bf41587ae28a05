/* Turns the cells of a caller's Arrow arrays into those of a column. Where the layouts agree it only points at them.
 * Types convert as they do in SQL, so whatever would come out as another value is refused. */
#pragma once

#include "column/vector.h"
#include "library/arrow/field.h"

/* Start with all zeros but the first two. */
typedef struct {
    ny_arrow_field field;
    ny_type type; /* The column's. */
    /* What the last read gave, fit for a write batch. It lasts until the next read, and as long as the array. */
    ny_vector cells;

    ny_buffer validity, positions, values, bytes;
    ny_vector converted;
} ny_arrow_reader;

/* Reads up to `count` cells from `first` of an array that has passed ny_arrow_check_child: as many as take `bytes_max`,
 * and at least one. After a failure, reader->cells.count is the number of those before the one at fault. */
NY_MUST_USE ny_code ny_arrow_read(ny_arrow_reader *reader, const struct ArrowArray *array, size_t first, uint32_t count,
                                  size_t bytes_max, ny_status *status);
void ny_arrow_reader_free(ny_arrow_reader *reader);
