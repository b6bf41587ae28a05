/* The columns and keys that a scan names. */
#pragma once

#include "column/scan_spec.h"
#include "proto/tserver.pb-c.h"
#include "rpc/message.h"

/* The index, or -1. The search starts at `guess`, since clients tend to name columns in order. */
int ny_column_by_wire_name(const ny_schema *schema, ny_slice name, uint32_t guess);
/* NY_INVALID_ARGUMENT unless the type, its attributes and the nullability are the column's. */
NY_MUST_USE ny_code ny_column_check_wire_type(const Kudu__ColumnSchemaPB *wire, const ny_column *column,
                                              ny_status *status);

typedef struct {
    ny_reply_column *results; /* One for each column of the request. */
    uint32_t result_count;
    int is_deleted_at;    /* Which of them is the virtual IS_DELETED column, or -1. */
    uint32_t *column_ids; /* Of the others. */
    uint32_t column_count;
} ny_projection;

/* *out lives in the arena. Fails with NY_INVALID_ARGUMENT; *is_mismatch then says that the columns are well-formed,
 * but not the table's. */
NY_MUST_USE ny_code ny_projection_from_wire(Kudu__ColumnSchemaPB *const *columns, size_t count, const ny_schema *schema,
                                            ny_arena *arena, ny_projection *out, bool *is_mismatch, ny_status *status);

/* Checks that `key` holds every key column. `cells`, unless NULL, gets them: they borrow from the key and the arena.
 * `what` begins the message. */
NY_MUST_USE ny_code ny_key_from_wire(const char *what, ny_slice key, const ny_schema *schema, ny_arena *arena,
                                     ny_value *cells, ny_status *status);
