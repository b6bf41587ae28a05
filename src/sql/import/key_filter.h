/* Predicates that every key of the input passes, so that a small input reads little of a large table. */
#pragma once

#include "column/predicate.h"
#include "sql/import/rows.h"

/* Start with the key's columns, and zeros for the rest. */
typedef struct {
    const ny_column *columns;
    uint32_t column_count;
    NY_ARRAY(ny_value) values; /* Row by row, while they are few. */
    bool has_too_many;
    ny_arena arena;
    bool has_range; /* Of the first column. */
    ny_value bounds[2];
    ny_buffer bound_bytes[2];
} ny_key_filter;

void ny_key_filter_add(ny_key_filter *filter, const ny_import_rows *rows);
const ny_predicate *ny_key_filter_build(ny_key_filter *filter, uint32_t *count); /* Borrowed until it is freed. */
void ny_key_filter_free(ny_key_filter *filter);
