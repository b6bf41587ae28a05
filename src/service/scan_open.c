/* From a request for a new scan to a scanner, with Kudu's refusals. */
#include "column/changes.h"
#include "column/key.h"
#include "column/retype.h"
#include "rpc/convert/predicate.h"
#include "rpc/convert/projection.h"
#include "rpc/convert/rows.h"
#include "service/scan_call.h"

typedef Kudu__Tserver__NewScanRequestPB new_scan;

static ny_code read_modes(const new_scan *wire, ny_scanner_request *request, ny_status *status) {
    bool is_at_snapshot = wire->read_mode == KUDU__READ_MODE__READ_AT_SNAPSHOT;
    request->reads_latest = wire->read_mode == KUDU__READ_MODE__READ_LATEST;
    request->spec.ordered = wire->order_mode == KUDU__ORDER_MODE__ORDERED;
    request->spec.is_diff = wire->has_snap_start_timestamp;
    request->spec.diff_start = wire->snap_start_timestamp;
    request->limit = wire->has_limit ? wire->limit : UINT64_MAX;
    if (!request->spec.ordered && wire->order_mode != KUDU__ORDER_MODE__UNORDERED)
        return ny_fail(status, NY_INVALID_ARGUMENT, "Unknown order mode specified");
    if (request->spec.ordered && !is_at_snapshot)
        return ny_fail(status, NY_INVALID_ARGUMENT, "Cannot do an ordered scan that is not a snapshot read");
    if (!is_at_snapshot && !request->reads_latest && wire->read_mode != KUDU__READ_MODE__READ_YOUR_WRITES)
        return ny_fail(status, NY_NOT_SUPPORTED, "Unknown read mode");
    if (request->spec.is_diff && !request->spec.ordered)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "a scan with a start timestamp must be ORDERED and READ_AT_SNAPSHOT");
    if (request->spec.is_diff && request->spec.is_changes)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a change feed has no diff scan; use predicates on its timestamp");
    switch (wire->row_format_flags) {
    case KUDU__TSERVER__ROW_FORMAT_FLAGS__NO_FLAGS: request->format = NY_LAYOUT_ROWS; return NY_OK;
    case KUDU__TSERVER__ROW_FORMAT_FLAGS__PAD_UNIX_TIME_MICROS_TO_16_BYTES:
        request->format = NY_LAYOUT_PADDED_ROWS;
        return NY_OK;
    case KUDU__TSERVER__ROW_FORMAT_FLAGS__COLUMNAR_LAYOUT: request->format = NY_LAYOUT_COLUMNS; return NY_OK;
    default: return ny_fail(status, NY_INVALID_ARGUMENT, "the row format flags are unknown, or do not go together");
    }
}

/* Whether `stop` is the key right after `start`, which is how clients ask for one row by its bounds. */
static bool are_neighbours(const ny_schema *schema, ny_slice start, ny_slice stop, const ny_value *start_cells) {
    uint32_t last = schema->key_count - 1;
    if (ny_type_physical(schema->columns[last].type) == NY_BYTES)
        return stop.size == start.size + 1 && stop.data[start.size] == 0 &&
               ny_slice_equal(start, (ny_slice){stop.data, start.size});
    size_t key_bytes = 0, size = start.size;
    for (uint32_t c = 0; c <= last; c++) {
        size_t width = ny_physical_width(ny_type_physical(schema->columns[c].type));
        key_bytes += width ? width : ny_key_string_bytes(start_cells[c].bytes, false);
    }
    if (start.size != key_bytes || stop.size != key_bytes) return false;
    while (size > 1 && start.data[size - 1] == UINT8_MAX && stop.data[size - 1] == 0) size--;
    return stop.data[size - 1] == start.data[size - 1] + 1 && memcmp(start.data, stop.data, size - 1) == 0;
}

/* Equalities reach the key filters and indexes, which bounds do not. */
static void replace_bounds_by_equalities(const ny_schema *schema, const ny_value *cells, ny_arena *arena,
                                         ny_scan_spec *spec) {
    ny_predicate *all = ny_arena_alloc(arena, (spec->predicate_count + schema->key_count) * sizeof *all);
    memcpy(all, spec->predicates, spec->predicate_count * sizeof *all);
    for (uint32_t c = 0; c < schema->key_count; c++) {
        ny_bound bound = {NY_INCLUSIVE, cells[c]};
        all[spec->predicate_count++] =
            (ny_predicate){.column_id = schema->columns[c].id, .kind = NY_IN_RANGE, .lower = bound, .upper = bound};
    }
    spec->predicates = all;
    spec->start_key = spec->stop_key = (ny_slice){0};
}

static ny_code read_bounds(const new_scan *wire, const ny_schema *schema, ny_arena *arena, ny_scanner_request *request,
                           ny_status *status) {
    ny_scan_spec *spec = &request->spec;
    ny_slice last = ny_field_slice(wire->last_primary_key);
    bool resumes = spec->ordered && wire->has_last_primary_key;
    ny_value *cells = ny_arena_alloc(arena, schema->key_count * sizeof *cells);
    spec->start_key = ny_field_slice(wire->start_primary_key);
    spec->stop_key = ny_field_slice(wire->stop_primary_key);
    ny_code code = NY_OK;
    if (wire->has_start_primary_key)
        code = ny_key_from_wire("the start key", spec->start_key, schema, arena, cells, status);
    if (code == NY_OK && wire->has_stop_primary_key)
        code = ny_key_from_wire("the stop key", spec->stop_key, schema, arena, NULL, status);
    if (code == NY_OK && resumes) code = ny_key_from_wire("the last key", last, schema, arena, NULL, status);
    if (code != NY_OK) return code;

    if (wire->has_stop_primary_key && spec->stop_key.size == 0) request->limit = 0; /* No key lies below this one. */
    if (resumes && ny_slice_compare(last, spec->start_key) >= 0)
        spec->start_key = (ny_slice){(const uint8_t *)ny_arena_text(arena, last.data, last.size), last.size + 1};
    else if (wire->has_start_primary_key && !spec->is_changes &&
             are_neighbours(schema, spec->start_key, spec->stop_key, cells))
        replace_bounds_by_equalities(schema, cells, arena, spec);
    return NY_OK;
}

static ny_code read_columns(const new_scan *wire, const ny_schema *schema, ny_arena *arena, ny_scanner_request *request,
                            ny_tablet_error *error, ny_status *status) {
    ny_projection projection;
    bool is_mismatch = false;
    ny_code code = ny_projection_from_wire(wire->projected_columns, wire->n_projected_columns, schema, arena,
                                           &projection, &is_mismatch, status);
    *error = code == NY_OK || is_mismatch ? NY_TABLET_ERROR(MISMATCHED_SCHEMA) : NY_TABLET_ERROR(INVALID_SCHEMA);
    if (code != NY_OK) return code;
    request->spec.column_ids = projection.column_ids;
    request->spec.column_count = projection.column_count;
    request->results = projection.results;
    request->is_deleted_at = projection.is_deleted_at;
    return NY_OK;
}

static ny_code check_filter_types(const new_scan *wire, const ny_schema *schema, const ny_scan_filters *filters,
                                  ny_status *status) {
    for (uint32_t i = 0; wire->has_nyala_types_version && i < filters->predicate_count; i++) {
        const ny_column *column = &schema->columns[ny_schema_find_id(schema, filters->predicates[i].column_id)];
        if (ny_column_changed_after(column, wire->nyala_types_version))
            return ny_fail(status, NY_INVALID_ARGUMENT, "column %s has been altered since the table was opened",
                           ny_quote_text(column->name).text);
    }
    return NY_OK;
}

static ny_code read_filters(const new_scan *wire, const ny_schema *schema, ny_arena *arena, ny_scanner_request *request,
                            ny_status *status) {
    ny_scan_filters filters;
    ny_code code = ny_filters_from_wire(wire, schema, arena, &filters, status);
    if (code == NY_OK) code = check_filter_types(wire, schema, &filters, status);
    if (code != NY_OK) return code;
    request->spec.predicates = filters.predicates;
    request->spec.predicate_count = filters.predicate_count;
    request->blooms = filters.blooms;
    request->bloom_count = filters.bloom_count;
    return read_bounds(wire, schema, arena, request, status);
}

static ny_code restrict_to_view(const ny_scan_call *scan, const ny_table_view *view, const ny_schema *schema,
                                ny_scanner_request *request, ny_status *status) {
    const new_scan *wire = scan->opening;
    ny_scan_extras extras = {.has_key_bounds = wire->has_start_primary_key || wire->has_stop_primary_key ||
                                               wire->has_last_primary_key,
                             .has_is_deleted = request->is_deleted_at >= 0};
    return ny_table_view_check_scan(view, schema, &request->spec, extras, ny_call_arena(scan->call),
                                    &request->restriction, status);
}

/* The end of the window that a scan of changes asks for, or 0. */
static ny_timestamp window_end(const ny_scan_spec *spec) {
    ny_change_window window = ny_changes_window(spec->predicates, spec->is_changes ? spec->predicate_count : 0);
    return window.has_end ? window.end : 0;
}

/* Where the client leaves the choice to the server, the snapshot is at least `least`. */
static ny_code choose_snapshot(ny_scan_call *scan, const ny_table *table, uint32_t tablet, ny_timestamp least,
                               ny_status *status) {
    const new_scan *wire = scan->opening;
    ny_node *node = scan->server->node;
    ny_timestamp propagated = wire->has_propagated_timestamp ? wire->propagated_timestamp : 0;
    ny_code code = ny_node_observe(node, "the propagated timestamp", propagated, status);
    if (code != NY_OK) return code;
    scan->has_snapshot = true;
    if (wire->read_mode == KUDU__READ_MODE__READ_YOUR_WRITES) {
        ny_timestamp present = ny_node_tablet_snapshot(node, table, tablet);
        scan->snapshot = NY_MAX(NY_MAX(propagated + 1, least), present);
    } else {
        ny_timestamp now = wire->has_snap_timestamp ? 0 : ny_node_now(node);
        scan->snapshot = wire->has_snap_timestamp ? wire->snap_timestamp : NY_MAX(now, least);
    }
    return NY_OK;
}

static ny_code read_times(ny_scan_call *scan, const ny_table *table, uint32_t tablet, ny_scanner_request *request,
                          ny_status *status) {
    const new_scan *wire = scan->opening;
    request->oldest_asked = NY_TIMESTAMP_MAX;
    bool gives_snapshot = wire->has_snap_timestamp && wire->read_mode == KUDU__READ_MODE__READ_AT_SNAPSHOT;
    ny_timestamp end = request->latest_covers = gives_snapshot ? 0 : window_end(&request->spec);
    ny_code code = end ? ny_node_observe(scan->server->node, "the end of the window", end, status) : NY_OK;
    if (code != NY_OK || request->reads_latest) return code;
    /* A tablet's own snapshot tells when it was last written to. */
    if (request->restriction) end = NY_MAX(end, ny_node_now(scan->server->node));
    code = scan->has_snapshot ? NY_OK : choose_snapshot(scan, table, tablet, end, status);
    if (code != NY_OK) return code;
    request->spec.snapshot = scan->snapshot;
    /* A feed gives all the history that is left, whatever its age. */
    if (gives_snapshot && !table->is_changes) request->oldest_asked = scan->snapshot;
    if (!request->spec.is_diff) return NY_OK;
    request->oldest_asked = request->spec.diff_start;
    if (request->spec.diff_start <= scan->snapshot) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "the start timestamp must be less than or equal to the end timestamp");
}

static ny_code check_version(const new_scan *wire, const ny_schema *schema, ny_tablet_error *error, ny_status *status) {
    if (!wire->has_nyala_schema_version || wire->nyala_schema_version == schema->version) return NY_OK;
    *error = NY_TABLET_ERROR(TABLET_HAS_A_NEWER_SCHEMA);
    if (wire->nyala_schema_version < schema->version)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the table has been altered since the scan began");
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "an alter has yet to reach this server; try again");
}

static ny_code open_in(ny_scan_call *scan, const ny_table *table, uint32_t tablet, ny_scanner **out,
                       ny_tablet_error *error, ny_status *status) {
    ny_arena *arena = ny_call_arena(scan->call);
    ny_scanner_request request = {.may_linger = scan->batch_bytes == 0, .client = ny_call_client(scan->call)};
    request.spec.is_changes = table->is_changes;
    ny_table_view view;
    ny_code code = ny_permit_view(&scan->permit, table, arena, &view, status);
    scan->is_denied = code != NY_OK;
    if (code == NY_OK) code = check_version(scan->opening, table->schema, error, status);
    if (code == NY_OK) code = read_columns(scan->opening, table->schema, arena, &request, error, status);
    if (code != NY_OK) return code;
    *error = NY_TABLET_ERROR(INVALID_SCAN_SPEC);
    code = read_modes(scan->opening, &request, status);
    if (code == NY_OK) code = read_filters(scan->opening, table->schema, arena, &request, status);
    if (code != NY_OK) return code;
    if (scan->is_checksum) request.format = NY_FORMAT_CHECKSUM;
    scan->is_denied = restrict_to_view(scan, &view, table->schema, &request, status) != NY_OK;
    if (scan->is_denied) return status->code;
    *error = NY_TABLET_ERROR(INVALID_SNAPSHOT);
    code = read_times(scan, table, tablet, &request, status);
    if (code != NY_OK) return code;
    if (request.spec.is_diff && request.is_deleted_at < 0) {
        *error = NY_TABLET_ERROR(MISMATCHED_SCHEMA);
        return ny_fail(status, NY_INVALID_ARGUMENT, "a scan with a start timestamp must project an IS_DELETED column");
    }
    if (scan->opening->has_nyala_txn_id) {
        if (!ny_scan_call_join(scan, &table->tablet_ids[tablet])) return NY_OK;
        if (ny_scan_call_check_staged(scan, table, tablet, error, status) != NY_OK) return status->code;
        request.spec.transaction = scan->opening->nyala_txn_id;
    }
    code = ny_scanner_open(scan->server->node, table, tablet, &request, &scan->wait, out, status);
    if (code == NY_OK || code == NY_INVALID_ARGUMENT) return code;
    if (code == NY_NOT_FOUND) {
        *error = NY_TABLET_ERROR(MISMATCHED_SCHEMA);
        return status->code = NY_INVALID_ARGUMENT;
    }
    *error = ny_tablet_error_of(status, NY_TABLET_ERROR(UNKNOWN_ERROR));
    /* After TABLET_FAILED the Java client would ask the same follower again. */
    if (code == NY_ILLEGAL_STATE && table->replica_count > 1) *error = NY_TABLET_ERROR(TABLET_NOT_RUNNING);
    return status->code;
}

ny_code ny_scan_call_open(ny_scan_call *scan, ny_scanner **out, ny_tablet_error *error, ny_status *status) {
    *out = NULL;
    scan->is_denied = false;
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    *error = NY_TABLET_ERROR(TABLET_NOT_RUNNING);
    if (scan->server->is_quiescing) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the tablet server is quiescing");
    *error = NY_TABLET_ERROR(TABLET_NOT_FOUND);
    ny_code code =
        ny_node_find_tablet(scan->server->node, ny_field_slice(scan->opening->tablet_id), &table, &tablet, status);
    if (code != NY_OK) return code;
    code = open_in(scan, table, tablet, out, error, status);
    bool is_misfit = *error == NY_TABLET_ERROR(MISMATCHED_SCHEMA) || *error == NY_TABLET_ERROR(INVALID_SCAN_SPEC);
    if (code != NY_OK && is_misfit && !scan->is_denied &&
        ny_node_check_definition(scan->server->node, table, tablet, status) != NY_OK)
        code = status->code;
    ny_table_release(table);
    return code;
}
