/* What policies let one user read of one table, as an authorization token carries it: see docs/formats/views.md. It
 * names columns by id, so that no rename, and no new column under an old name, can widen it. No I/O. */
#pragma once

#include "auth/ranger/terms.h"
#include "column/restriction.h"
#include "column/scan_spec.h"

/* Columns with consecutive ids that may be read. */
typedef struct {
    uint32_t first_id, count;
    ny_mask_kind mask;
} ny_column_run;

typedef struct {
    uint32_t schema_version;   /* It says nothing of a later one. */
    bool selects_table;        /* So the user may count rows and see deletes, even if some column is denied. */
    bool is_whole;             /* Every row and column, unmasked. */
    const char *note;          /* For refusals: what could not be enforced, or empty. */
    const ny_column_run *runs; /* Ascending. With none, nothing may be read. */
    uint32_t run_count;
    const ny_predicate *filter;
    uint32_t filter_count;
} ny_table_view;

/* `schema` is the one that the view is of. */
void ny_table_view_encode(const ny_table_view *view, const ny_schema *schema, ny_buffer *out);
/* For `schema`, which is that of the table or of its companion. *out is in the arena and borrows the bytes.
 * NY_ABORTED: the view is of an earlier schema. NY_SERVICE_UNAVAILABLE: it is of a later one, and needs that. */
NY_MUST_USE ny_code ny_table_view_decode(ny_slice bytes, const ny_schema *schema, ny_arena *arena, ny_table_view *out,
                                         ny_status *status);

const ny_column_run *ny_table_view_find(const ny_table_view *view, uint32_t column_id); /* NULL if it is hidden. */
/* Whether each of the key's columns may be read unmasked, as the order of rows and their encoded keys need. */
bool ny_table_view_shows_keys(const ny_table_view *view, const ny_schema *schema);
bool ny_table_view_shows_all_keys(const ny_table_view *view, const ny_schema *schema); /* And of every row. */

/* What a scan does besides what its spec says. */
typedef struct {
    bool has_key_bounds, has_is_deleted;
} ny_scan_extras;
/* Fails with NY_NOT_AUTHORIZED if the scan could show what the view hides. Otherwise *out, in the arena, is what it
 * must be run under, or NULL if it needs nothing. */
NY_MUST_USE ny_code ny_table_view_check_scan(const ny_table_view *view, const ny_schema *schema,
                                             const ny_scan_spec *spec, ny_scan_extras extras, ny_arena *arena,
                                             const ny_restriction **out, ny_status *status);
/* The same for a split by the spec's columns. Unless *may_cut, its keys or sizes would tell of what is hidden. */
NY_MUST_USE ny_code ny_table_view_check_split(const ny_table_view *view, const ny_schema *schema,
                                              const ny_scan_spec *spec, bool *may_cut, ny_status *status);
