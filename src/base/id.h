/* The names of tables, tablets, servers and clusters. */
#pragma once

#include "base/bytes.h"

enum { NY_ID_CHARS = 32, NY_ID_BYTES = NY_ID_CHARS / 2 };
typedef struct {
    char text[NY_ID_CHARS + 1]; /* Lower-case hex, as in Kudu. All zeros is no id. */
} ny_id;
typedef NY_ARRAY(ny_id) ny_ids;

static inline bool ny_id_is_set(const ny_id *id) {
    return id->text[0] != 0;
}
static inline bool ny_id_equal(const ny_id *left, const ny_id *right) {
    return strcmp(left->text, right->text) == 0;
}
/* For qsort and bsearch, also of structs that begin with an id. */
static inline int ny_id_order(const void *left, const void *right) {
    return strcmp(((const ny_id *)left)->text, ((const ny_id *)right)->text);
}
ny_id ny_id_from_bytes(const uint8_t bytes[NY_ID_BYTES]);
NY_MUST_USE bool ny_id_parse(ny_slice text, ny_id *out);

/* The 16 bytes that the digits of an id spell. */
void ny_put_id(ny_buffer *buffer, const ny_id *id);
ny_id ny_read_id(ny_reader *reader);
/* A byte that says whether there is an id, and then any id. */
void ny_put_optional_id(ny_buffer *buffer, const ny_id *id);
ny_id ny_read_optional_id(ny_reader *reader);
