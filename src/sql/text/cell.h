/* One cell of a file, still as text. */
#pragma once

#include "sql/text/words.h"

typedef enum {
    NY_CELL_BARE,
    NY_CELL_QUOTED,
    NY_CELL_ABSENT, /* This and the rest come only from JSON. */
    NY_CELL_NULL,
    NY_CELL_STRING,
    NY_CELL_LITERAL, /* A number, true or false. */
    NY_CELL_NESTED,
} ny_text_cell_kind;

typedef struct {
    const uint8_t *data;
    uint32_t size;
    ny_text_cell_kind kind;
} ny_text_cell;

static inline ny_slice ny_text_cell_raw(ny_text_cell cell) {
    return (ny_slice){cell.data, cell.size};
}
static inline ny_slice ny_text_cell_trimmed(ny_text_cell cell) {
    return ny_text_trim(ny_text_cell_raw(cell));
}
