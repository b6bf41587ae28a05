/* Types, cells, columns and schemas, to and from the wire. Results live in the arena and borrow from their source.
 * Failures are NY_INVALID_ARGUMENT. */
#pragma once

#include "column/format.h"
#include "column/schema.h"
#include "proto/common.pb-c.h"
#include "rpc/message.h"

/* Copies text that must hold no NUL. `what` begins the message: "a column name". */
NY_MUST_USE ny_code ny_text_from_wire(ProtobufCBinaryData wire, const char *what, ny_arena *arena, const char **out,
                                      ny_status *status);

/* A cell as defaults and predicates carry it: little-endian, or a string's bare bytes. Never NULL. */
NY_MUST_USE ny_code ny_cell_from_wire(ProtobufCBinaryData wire, ny_type type, ny_value *out, ny_status *status);
ProtobufCBinaryData ny_cell_to_wire(ny_value value, ny_type type, ny_arena *arena);

NY_MUST_USE ny_code ny_type_from_wire(const Kudu__ColumnSchemaPB *wire, ny_type *out, ny_status *status);
/* Checks only what it needs to read the column. A missing id is 0. */
NY_MUST_USE ny_code ny_column_from_wire(const Kudu__ColumnSchemaPB *wire, ny_arena *arena, ny_column *out,
                                        ny_status *status);
/* A draft for ny_schema_create, at version 0. Columns without ids are numbered from 0. */
NY_MUST_USE ny_code ny_schema_from_wire(const Kudu__SchemaPB *wire, ny_arena *arena, ny_schema *draft,
                                        ny_status *status);

typedef enum {
    NY_COLUMN_BARE,    /* Name, type and flags: for writes, projections and range bounds. */
    NY_COLUMN_REQUEST, /* Also its hints and comment, and the write default as the only default: to create it. */
    NY_COLUMN_STORED,  /* Everything, with its id: as a server describes it. */
} ny_column_form;
Kudu__ColumnSchemaPB *ny_column_to_wire(const ny_column *column, bool is_key, ny_column_form form, ny_arena *arena);
Kudu__SchemaPB *ny_schema_to_wire(const ny_schema *schema, ny_column_form form, ny_arena *arena); /* Drafts too. */

/* For the errors that applications know from Kudu, and match on. A name is quoted only if it is not a plain word. */
ny_label ny_wire_name_label(ny_slice name);
const char *ny_wire_type_name(int kind); /* INT32, not INT. */
