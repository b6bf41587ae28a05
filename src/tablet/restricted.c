#include "tablet/restricted.h"

#include "column/retype.h"
#include "tablet/scan.h"

/* Where a row has one version, the filter is so many more predicates, and prunes as they do. */
static ny_code open_filtered(ny_tablet *tablet, ny_scan_spec spec, const ny_restriction *restriction, ny_scan **out,
                             ny_status *status) {
    ny_predicate *all = NY_NEW_ARRAY(ny_predicate, spec.predicate_count + restriction->filter_count + 1);
    for (uint32_t i = 0; i < spec.predicate_count; i++) all[i] = spec.predicates[i];
    for (uint32_t i = 0; i < restriction->filter_count; i++) all[spec.predicate_count++] = restriction->filter[i];
    spec.predicates = all;
    ny_code code = ny_scan_open(tablet, &spec, out, status);
    free(all);
    return code;
}

static ny_code restrict_versions(ny_scan *scan, const ny_restriction *restriction, ny_status *status) {
    ny_code code = ny_predicates_normalize(scan->view->schema, restriction->filter, restriction->filter_count,
                                           &scan->arena, &scan->row_filter, status);
    if (code != NY_OK) return code;
    if (scan->row_filter.matches_nothing) {
        scan->conjunction.matches_nothing = true;
        scan->row_bound = 0;
    }
    ny_restriction seen = {.column_count = restriction->column_count};
    seen.columns = ny_arena_copy(&scan->arena, restriction->columns, seen.column_count * sizeof *seen.columns);
    scan->seen = ny_arena_copy(&scan->arena, &seen, sizeof seen);
    return NY_OK;
}

ny_code ny_scan_open_restricted(ny_tablet *tablet, const ny_scan_spec *spec, const ny_restriction *restriction,
                                ny_scan **out, ny_status *status) {
    if (!spec->is_diff && !spec->is_changes) return open_filtered(tablet, *spec, restriction, out, status);
    ny_code code = ny_scan_open(tablet, spec, out, status);
    for (uint32_t c = 0; code == NY_OK && c < (*out)->view->schema->column_count; c++)
        code = ny_schema_check_assumed((*out)->view->schema, spec->schema, (*out)->view->schema->columns[c].id, status);
    if (code == NY_OK) code = restrict_versions(*out, restriction, status);
    if (code == NY_OK) return NY_OK;
    ny_scan_close(*out);
    *out = NULL;
    return code;
}
