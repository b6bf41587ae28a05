/* Opens a scan: pins the view, and cuts the parts that can match into morsels. */
#include "tablet/scan.h"

#include "tablet/state.h"

enum { MORSEL_ROWS = 64 * NY_BLOCK_ROWS };

static ny_code resolve(ny_scan *scan, const ny_scan_spec *spec, ny_status *status) {
    const ny_schema *schema = scan->view->schema;
    scan->projection = ny_arena_alloc(&scan->arena, spec->column_count * sizeof(const ny_column *));
    scan->projection_count = spec->column_count;
    for (uint32_t i = 0; i < spec->column_count; i++) {
        int index = ny_schema_find_id(schema, spec->column_ids[i]);
        if (index < 0) return ny_fail(status, NY_NOT_FOUND, "column %u has been dropped", spec->column_ids[i]);
        scan->projection[i] = &schema->columns[index];
    }
    ny_code code = ny_predicates_normalize(schema, spec->predicates, spec->predicate_count, &scan->arena,
                                           &scan->conjunction, status);
    if (code != NY_OK || scan->conjunction.matches_nothing) return code;
    uint32_t *key_ids = ny_arena_alloc(&scan->arena, schema->key_count * sizeof *key_ids);
    for (uint32_t c = 0; c < schema->key_count; c++) key_ids[c] = schema->columns[c].id;
    ny_conjunction_key_bounds(&scan->conjunction, schema, key_ids, schema->key_count, &scan->start_key, &scan->stop_key,
                              &scan->is_point);
    return NY_OK;
}

static bool rowset_may_match(const ny_scan *scan, const ny_rowset_facts *facts) {
    if (facts->first_born >= scan->snapshot) return false;
    if (facts->is_history) return facts->last_died >= scan->snapshot;
    return ny_slice_compare(facts->last_key, ny_buffer_slice(&scan->start_key)) >= 0 &&
           (scan->stop_key.size == 0 || ny_slice_compare(facts->first_key, ny_buffer_slice(&scan->stop_key)) < 0);
}

static void add_morsels(ny_scan *scan, const ny_part *part) {
    uint32_t first = 0, end = 0;
    if (part->memtable) {
        ny_rwlock_read(&scan->home->rows_lock);
        ny_memtable_bound_rows(part->memtable, scan->snapshot, ny_buffer_slice(&scan->start_key),
                               ny_buffer_slice(&scan->stop_key), scan->is_point, &first, &end);
        ny_rwlock_unlock(&scan->home->rows_lock);
    } else if (rowset_may_match(scan, &part->rowset->facts)) {
        end = part->rowset->facts.row_count;
    }
    scan->row_bound += end - first;
    while (first < end) {
        uint32_t cut = scan->is_point ? end : NY_MIN(end, (first / MORSEL_ROWS + 1) * MORSEL_ROWS);
        NY_PUSH(scan->morsels, (ny_morsel){part, first, cut});
        first = cut;
    }
}

ny_code ny_scan_open(ny_tablet *tablet, const ny_scan_spec *spec, ny_scan **out, ny_status *status) {
    *out = NULL;
    ny_scan *scan = NY_NEW(ny_scan);
    ny_timestamp horizon;
    scan->home = tablet->home;
    ny_refs_take(&scan->home->refs);
    scan->view = ny_tablet_pin_view(tablet, &horizon);
    scan->snapshot = NY_MIN(spec->snapshot, NY_TIMESTAMP_MAX);
    scan->allow_dictionaries = spec->allow_dictionaries;
    ny_code code = scan->snapshot < horizon
                       ? ny_fail(status, NY_INVALID_ARGUMENT, "the snapshot is older than the history that is kept")
                       : resolve(scan, spec, status);
    if (code != NY_OK) {
        ny_scan_close(scan);
        return code;
    }
    /* Oldest first, so that rows that were loaded in order tend to come back in it. */
    for (size_t i = scan->view->parts.count; i-- > 0 && !scan->conjunction.matches_nothing;)
        add_morsels(scan, &scan->view->parts.items[i]);
    if (scan->is_point) scan->row_bound = NY_MIN(scan->row_bound, 1);
    *out = scan;
    return NY_OK;
}

uint64_t ny_scan_row_bound(const ny_scan *scan) {
    return scan->row_bound;
}

ny_scan_counts ny_scan_get_counts(const ny_scan *scan) {
    return (ny_scan_counts){scan->blocks_read, scan->blocks_pruned, scan->rows_returned};
}

void ny_scan_close(ny_scan *scan) {
    if (!scan) return;
    free(scan->morsels.items);
    ny_buffer_free(&scan->start_key);
    ny_buffer_free(&scan->stop_key);
    ny_arena_free(&scan->arena);
    ny_view_release(scan->view);
    ny_home_release(scan->home);
    free(scan);
}
