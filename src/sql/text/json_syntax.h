/* Cuts one JSON object into members. Numbers keep their digits and nested values their text, which is why no JSON
 * library does this. */
#pragma once

#include "sql/text/cell.h"

typedef struct {
    ny_slice key;
    ny_text_cell value;
} ny_text_member;

typedef struct {
    NY_ARRAY(ny_text_member) members; /* One more than NY_COLUMNS_MAX at most. */
    size_t size_bytes;                /* Of the object, or up to the fault. */
    uint32_t line_ends;
    const char *fault; /* What was expected. */
} ny_text_object;

/* Reads the object at the start of `text`, which is followed by 8 line feeds, as a stream's window is. NaN and Infinity
 * count as numbers. Keys and values lie in the text or, if they were rewritten, in `arena`. */
bool ny_text_parse_object(ny_slice text, ny_arena *arena, ny_text_object *object);
