/* What a caller's Arrow schema says, and whether an array keeps to it. Neither is trusted, except that a pointer leads
 * to as many bytes as the rest implies: the interface gives no sizes. */
#pragma once

#include "column/schema.h"
#include "library/error.h"

typedef enum {
    NY_ARROW_NULLS,
    NY_ARROW_BITS,
    NY_ARROW_SIGNED, /* Also decimals, dates and times. */
    NY_ARROW_UNSIGNED,
    NY_ARROW_FLOATING,
    NY_ARROW_OFFSETS, /* Strings and bytes, as are the next two. */
    NY_ARROW_VIEWS,
    NY_ARROW_FIXED_BYTES,
} ny_arrow_layout;

typedef struct {
    ny_arrow_layout layout;
    uint32_t width; /* Of a cell, or of an offset. */
} ny_arrow_cells;

/* Its texts are the schema's. */
typedef struct {
    const char *name;
    bool is_nullable;
    ny_type type; /* The one that holds its values. */
    ny_arrow_cells cells;
    int64_t multiplier, divisor; /* From a cell to a value of `type`. */
    const char *zone;            /* NULL unless it is a timestamp in one. */
    bool has_dictionary;         /* Then the above is of the dictionary's entries. */
    ny_arrow_cells codes;
} ny_arrow_field;

/* Checks that the schema is a struct whose fields all have names. Their types are not looked at. */
NY_MUST_USE ny_code ny_arrow_check_struct(const struct ArrowSchema *schema, ny_status *status);
/* Of a child of such a struct. NY_NOT_SUPPORTED if no column can hold its values. */
NY_MUST_USE ny_code ny_arrow_field_parse(const struct ArrowSchema *schema, ny_arrow_field *out, ny_status *status);

/* These check counts and pointers. Offsets, views and codes are checked as they are read. */
NY_MUST_USE ny_code ny_arrow_check_rows(const struct ArrowArray *rows, int64_t field_count, ny_status *status);
NY_MUST_USE ny_code ny_arrow_check_child(const struct ArrowArray *rows, int64_t index, const ny_arrow_field *field,
                                         ny_status *status);

static inline bool ny_arrow_bit(const void *bits, size_t at) {
    return ((const uint8_t *)bits)[at / 8] >> (at % 8) & 1;
}
/* NULL if no cell is NULL. */
static inline const void *ny_arrow_validity(const struct ArrowArray *array) {
    return array->null_count == 0 ? NULL : array->buffers[0];
}
