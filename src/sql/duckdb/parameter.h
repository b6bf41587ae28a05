/* The value of a statement's `$1` or `?`. */
#pragma once

#include "column/type.h"

enum { NY_PARAMETERS_MAX = 65535 };

typedef enum {
    NY_PARAMETER_UNTYPED, /* Text in `value.bytes` that takes the type which its place needs, as 'text' does; or NULL.
                           */
    NY_PARAMETER_TYPED,   /* `value` is of `type`. */
    NY_PARAMETER_LIST,    /* `items`, none of which is a list. */
} ny_parameter_kind;

/* All of it is borrowed for one call. Text must be UTF-8, which is checked. */
typedef struct ny_parameter {
    ny_parameter_kind kind;
    ny_type type;
    ny_value value;
    const struct ny_parameter *items;
    uint32_t item_count;
    /* NULL, or a type of DuckDB's that the value is cast to first: "TIMESTAMPTZ", "UUID", "INTERVAL", "INTEGER[]". */
    const char *cast_to;
} ny_parameter;

typedef struct {
    const ny_parameter *items;
    uint32_t count;
} ny_parameters;
