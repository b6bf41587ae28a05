/* Opens a scan: pins the view, and cuts the parts that can match into morsels. */
#include "tablet/scan.h"

#include "column/retype.h"
#include "tablet/changes.h"
#include "tablet/lookup.h"
#include "tablet/overlay.h"
#include "tablet/scan_shortcuts.h"
#include "tablet/sort.h"
#include "tablet/state.h"

enum { MORSEL_ROWS_MIN = 64 * NY_BLOCK_ROWS, MORSEL_DOUBLINGS_MAX = 3, MORSELS_ENOUGH = 128, STEP_BYTES = 4 << 20 };

static void narrow(ny_scan *scan, ny_buffer *bound, ny_slice given, int side) {
    if (given.size == 0 || (bound->size && ny_slice_compare(given, ny_buffer_slice(bound)) * (int64_t)side <= 0))
        return;
    bound->size = 0;
    ny_put_bytes(bound, given.data, given.size);
    scan->checks_keys = true;
}

static ny_code check_types(const ny_schema *schema, const ny_scan_spec *spec, ny_status *status) {
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < spec->column_count; i++)
        code = ny_schema_check_assumed(schema, spec->schema, spec->column_ids[i], status);
    for (uint32_t i = 0; code == NY_OK && i < spec->predicate_count; i++)
        code = ny_schema_check_assumed(schema, spec->schema, spec->predicates[i].column_id, status);
    return code;
}

static ny_code resolve(ny_scan *scan, const ny_scan_spec *spec, ny_status *status) {
    const ny_schema *schema = scan->companion ? scan->companion : scan->view->schema;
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
    narrow(scan, &scan->start_key, spec->start_key, 1);
    narrow(scan, &scan->stop_key, spec->stop_key, -1);
    /* Clients that derive bounds from an equality on the whole key send just those that it implies. */
    scan->is_point &= !scan->checks_keys && !scan->companion;
    scan->conjunction.matches_nothing = !ny_scan_key_in_bounds(scan, ny_buffer_slice(&scan->start_key));
    return NY_OK;
}

static bool rowset_may_match(const ny_scan *scan, const ny_rowset_facts *facts) {
    if (facts->first_born >= scan->snapshot) return false;
    if (facts->is_history) return facts->last_died >= scan->snapshot;
    return ny_key_compare(facts->last_key, ny_buffer_slice(&scan->start_key)) >= 0 &&
           (scan->stop_key.size == 0 || ny_key_compare(facts->first_key, ny_buffer_slice(&scan->stop_key)) < 0);
}

bool ny_scan_key_in_bounds(const ny_scan *scan, ny_slice key) {
    return ny_key_compare(key, ny_buffer_slice(&scan->start_key)) >= 0 &&
           (scan->stop_key.size == 0 || ny_key_compare(key, ny_buffer_slice(&scan->stop_key)) < 0);
}

ny_morsel ny_scan_rows_of(const ny_scan *scan, const ny_part *part) {
    uint32_t first = 0, end = 0;
    if (part->memtable) {
        ny_rwlock_read(&scan->home->rows_lock);
        ny_memtable_bound_rows(part->memtable, scan->snapshot, ny_buffer_slice(&scan->start_key),
                               ny_buffer_slice(&scan->stop_key), scan->is_point, &first, &end);
        ny_rwlock_unlock(&scan->home->rows_lock);
    } else if (rowset_may_match(scan, &part->rowset->facts)) {
        end = part->rowset->facts.row_count;
    }
    return (ny_morsel){part, first, end};
}

static size_t mean_row_bytes(const ny_scan *scan, const ny_part *part) {
    if (part->rowset) return part->rowset->facts.decoded_bytes / part->rowset->facts.row_count;
    ny_rwlock_read(&scan->home->rows_lock);
    size_t bytes = part->memtable->memory_bytes / (part->memtable->keys.count + 1);
    ny_rwlock_unlock(&scan->home->rows_lock);
    return bytes;
}

uint32_t ny_scan_step_rows(const ny_scan *scan, const ny_part *part) {
    size_t row_bytes = 0;
    for (uint32_t i = 0; i < scan->projection_count; i++) {
        const ny_column *column = scan->projection[i];
        if (ny_type_physical(column->type) != NY_BYTES) continue;
        row_bytes += 1 + (column->has_read_default ? column->read_default.bytes.size : 0);
    }
    if (row_bytes == 0) return NY_BLOCK_ROWS;
    size_t rows = STEP_BYTES / (row_bytes + mean_row_bytes(scan, part));
    return (uint32_t)NY_MAX(NY_MIN(rows, NY_BLOCK_ROWS), 1);
}

/* A thread starts each morsel with nothing prefetched, so a scan of very many rows takes them in larger ones. */
static uint32_t choose_morsel_rows(const ny_scan *scan) {
    uint64_t row_count = 0;
    bool is_whole = !scan->ordered && scan->start_key.size == 0 && scan->stop_key.size == 0;
    for (size_t i = 0; is_whole && i < scan->view->parts.count; i++) {
        const ny_rowset *rowset = scan->view->parts.items[i].rowset;
        if (rowset && !rowset->facts.is_history) row_count += rowset->facts.row_count;
    }
    uint32_t rows = MORSEL_ROWS_MIN;
    for (int i = 0; i < MORSEL_DOUBLINGS_MAX && row_count / rows >= (uint64_t)2 * MORSELS_ENOUGH; i++) rows *= 2;
    return rows;
}

static void add_morsels(ny_scan *scan, const ny_part *part, uint32_t morsel_rows) {
    ny_morsel all = ny_scan_rows_of(scan, part);
    uint32_t first = all.first, end = all.end;
    /* A diff scan also gives rows that the snapshot no longer sees. */
    scan->row_bound += !scan->is_diff ? end - first : part->rowset ? part->rowset->facts.row_count : end;
    if (scan->ordered) return;
    while (first < end) {
        uint32_t cut = scan->is_point ? end : NY_MIN(end, (first / morsel_rows + 1) * morsel_rows);
        NY_PUSH(scan->morsels, (ny_morsel){part, first, cut});
        first = cut;
    }
}

ny_scan *ny_scan_create(ny_tablet_home *home, ny_view *view, ny_timestamp snapshot) {
    ny_scan *scan = NY_NEW(ny_scan);
    scan->home = home;
    ny_refs_take(&home->refs);
    scan->view = view;
    scan->snapshot = NY_MIN(snapshot, NY_TIMESTAMP_MAX);
    return scan;
}

/* A commit behind a fence may have changed the number of rows before its time is noted as applied. */
static void take_row_count(ny_scan *scan, ny_tablet *tablet) {
    if (scan->projection_count || scan->conjunction.count || scan->conjunction.matches_nothing || scan->checks_keys ||
        scan->is_diff || scan->companion || scan->overlay)
        return;
    ny_tablet_stats stats = ny_tablet_get_stats(tablet);
    scan->knows_row_count = stats.applied.timestamp < scan->snapshot && !stats.fenced_at;
    scan->row_count = stats.live_rows;
}

ny_code ny_scan_open(ny_tablet *tablet, const ny_scan_spec *spec, ny_scan **out, ny_status *status) {
    *out = NULL;
    ny_timestamp horizon;
    ny_scan *scan = ny_scan_create(tablet->home, ny_tablet_pin_view(tablet, &horizon), spec->snapshot);
    scan->allow_dictionaries = spec->allow_dictionaries;
    scan->ordered = spec->ordered || spec->is_diff;
    scan->is_diff = spec->is_diff;
    scan->may_pause = spec->may_pause;
    scan->rows_wanted = spec->rows_wanted;
    scan->diff_start = spec->is_diff ? NY_MIN(spec->diff_start, scan->snapshot) : scan->snapshot;
    ny_code code = spec->is_changes ? ny_changes_prepare(scan, spec, horizon, status) : NY_OK;
    if (code == NY_OK && scan->diff_start < horizon)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "the snapshot is older than the history that is kept");
    if (code == NY_OK) code = check_types(scan->view->schema, spec, status);
    if (code == NY_OK) code = resolve(scan, spec, status);
    if (code == NY_OK && spec->transaction && !spec->is_diff && !spec->is_changes)
        code = ny_overlay_prepare(scan, tablet, spec->transaction, status);
    if (code != NY_OK) {
        ny_scan_close(scan);
        return code;
    }
    if (scan->companion) scan->row_bound = ny_changes_row_bound(scan);
    uint32_t morsel_rows = choose_morsel_rows(scan);
    /* Oldest first, so that rows that were loaded in order tend to come back in it. */
    for (size_t i = scan->view->parts.count; i-- > 0 && !scan->conjunction.matches_nothing && !scan->companion;)
        add_morsels(scan, &scan->view->parts.items[i], morsel_rows);
    if (scan->is_point) scan->row_bound = scan->is_diff || scan->row_bound;
    take_row_count(scan, tablet);
    scan->is_lookup = ny_lookup_can_serve(scan);
    *out = scan;
    return NY_OK;
}

ny_scan *ny_scan_derive(const ny_scan *scan, ny_timestamp snapshot, const ny_column **projection,
                        uint32_t projection_count, ny_conjunction conjunction) {
    ny_scan *derived = ny_scan_create(scan->home, ny_view_retain(scan->view), snapshot);
    derived->projection = projection;
    derived->projection_count = projection_count;
    derived->conjunction = conjunction;
    ny_put_bytes(&derived->start_key, scan->start_key.data, scan->start_key.size);
    ny_put_bytes(&derived->stop_key, scan->stop_key.data, scan->stop_key.size);
    derived->checks_keys = scan->checks_keys;
    derived->is_point = scan->is_point;
    return derived;
}

uint64_t ny_scan_row_bound(const ny_scan *scan) {
    return scan->row_bound;
}

bool ny_scan_knows_row_count(const ny_scan *scan, uint64_t *count) {
    *count = scan->row_count;
    return scan->knows_row_count;
}

void ny_scan_turn_round(ny_scan *scan) {
    scan->goes_backwards = !scan->overlay;
}

bool ny_scan_is_point(const ny_scan *scan) {
    return scan->is_point || scan->conjunction.matches_nothing || (scan->companion && scan->row_bound == 0);
}

size_t ny_scan_memory_bytes(const ny_scan *scan) {
    return scan->arena.total_bytes + scan->morsels.capacity * sizeof(ny_morsel) + scan->start_key.capacity +
           scan->stop_key.capacity;
}

ny_scan_counts ny_scan_get_counts(const ny_scan *scan) {
    return (ny_scan_counts){scan->blocks_read, scan->blocks_pruned, scan->rows_returned};
}

void ny_scan_close(ny_scan *scan) {
    if (!scan) return;
    ny_overlay_free(scan->overlay);
    free(scan->morsels.items);
    ny_buffer_free(&scan->start_key);
    ny_buffer_free(&scan->stop_key);
    ny_arena_free(&scan->arena);
    ny_schema_release(scan->companion);
    ny_view_release(scan->view);
    ny_home_release(scan->home);
    free(scan);
}
