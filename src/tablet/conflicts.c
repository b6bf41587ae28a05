/* Looks for a change to a checked key. It goes through the tablet's changes, which are mostly few or none, and probes
 * the staged rows for each. */
#include "tablet/key_cells.h"
#include "tablet/places.h"
#include "tablet/staged.h"
#include "tablet/state.h"
#include "tablet/touches.h"

enum { STEP_TOUCHES = 4 * NY_BLOCK_ROWS, LONG_KEY_STEP_TOUCHES = NY_BLOCK_ROWS / 4 };

typedef struct {
    const ny_tablet *tablet, *staged;
    ny_touch_finder finder;
    ny_key_cells cells;
    /* The rows that the last touches were of, and when each was touched last. */
    uint32_t count;
    ny_place places[STEP_TOUCHES];
    ny_timestamp times[STEP_TOUCHES];
    uint32_t order[STEP_TOUCHES];
    bool has_conflict;
} search;

static void list_rows(search *s, const ny_part *part) {
    s->count = 0;
    for (size_t i = 0; i < s->finder.found.count; i++) {
        ny_touch touch = s->finder.found.items[i];
        if (s->count == 0 || s->places[s->count - 1].row != touch.row) s->count++;
        s->places[s->count - 1] = (ny_place){part, touch.row};
        s->times[s->count - 1] = touch.timestamp;
    }
}

/* The rows ascend, so their cells come in the same order. */
static ny_code read_keys(search *s, ny_status *status) {
    const ny_view *view = s->tablet->view;
    ny_sorted_places places = ny_places_sort(s->tablet->home, view, s->places, s->count);
    ny_code code = NY_OK;
    for (uint32_t c = 0; c < s->cells.count && code == NY_OK; c++) {
        ny_vector_clear(&s->cells.columns[c]);
        code = ny_places_read(&places, &view->schema->columns[c], &s->cells.columns[c], status);
    }
    if (code == NY_OK) ny_key_cells_encode(&s->cells, &s->cells.keys);
    free(places.entries);
    return code;
}

/* A key may have had several rows. One stands for them, with the latest of their times. */
static ny_probe_keys distinct_keys(search *s) {
    const ny_vector *keys = &s->cells.keys;
    for (uint32_t i = 0; i < s->count; i++) s->order[i] = i;
    ny_sort_by_key(keys, s->order, s->count);
    uint32_t count = 1;
    for (uint32_t i = 1; i < s->count; i++) {
        uint32_t row = s->order[i], kept = s->order[count - 1];
        if (!ny_slice_equal(ny_vector_bytes(keys, row), ny_vector_bytes(keys, kept))) s->order[count++] = row;
        else s->times[kept] = NY_MAX(s->times[kept], s->times[row]);
    }
    return (ny_probe_keys){s->cells.pointers, keys, s->order, count};
}

static ny_code compare_with_staged(search *s, ny_status *status) {
    const ny_view *view = s->staged->view;
    ny_probe_keys keys = distinct_keys(s);
    memset(s->places, 0, keys.count * sizeof *s->places);
    ny_code code = ny_probe(s->staged->home, view, &keys, s->places, status);
    if (code != NY_OK) return code;
    ny_sorted_places hits = ny_places_sort(s->staged->home, view, s->places, keys.count);
    ny_vector checks = {.physical = NY_I64};
    const ny_column *column = &view->schema->columns[s->tablet->view->schema->column_count + NY_STAGED_CHECK];
    if (hits.count) code = ny_places_read(&hits, column, &checks, status);
    for (uint32_t i = 0; i < hits.count && code == NY_OK; i++) {
        ny_timestamp from = ((const ny_timestamp *)checks.values)[i];
        s->has_conflict |= from != NY_BLIND && s->times[keys.rows[hits.entries[i].index]] >= from;
    }
    ny_vector_free(&checks);
    free(hits.entries);
    return code;
}

static ny_code search_part(search *s, const ny_part *part, uint32_t step, ny_status *status) {
    const ny_touch_list *found = &s->finder.found;
    for (ny_touch from = {0}; !s->has_conflict;) {
        ny_code code = ny_touches_find(&s->finder, part, from, step, status);
        if (code != NY_OK || found->count == 0) return code;
        list_rows(s, part);
        code = read_keys(s, status);
        if (code == NY_OK) code = compare_with_staged(s, status);
        if (code != NY_OK || found->count < step) return code;
        from = found->items[found->count - 1];
        from.timestamp++;
    }
    return NY_OK;
}

static uint32_t step_for(const ny_tablet *tablet) {
    const ny_schema *schema = tablet->view->schema;
    bool has_strings = false;
    for (uint32_t c = 0; c < schema->key_count; c++)
        has_strings |= ny_type_physical(schema->columns[c].type) == NY_BYTES;
    size_t fitting = tablet->home->env.rowset_bytes / NY_KEY_BYTES_MAX;
    return has_strings ? (uint32_t)NY_MIN(NY_MAX(fitting, LONG_KEY_STEP_TOUCHES), STEP_TOUCHES) : STEP_TOUCHES;
}

ny_code ny_tablet_find_conflict(ny_tablet *tablet, int64_t transaction, bool *has_conflict, ny_status *status) {
    const ny_staged *staged = ny_staged_find(tablet, transaction);
    ny_timestamp from = staged && staged->rows ? staged->facts.open.checked_from : NY_TIMESTAMP_MAX;
    *has_conflict = from < tablet->stats.horizon;
    if (from == NY_TIMESTAMP_MAX || *has_conflict) return NY_OK;
    const ny_view *view = tablet->view;
    ny_touch_finder finder = {.home = tablet->home, .schema = view->schema, .window = {from, NY_TIMESTAMP_MAX}};
    search *s = NULL;
    ny_code code = NY_OK;
    for (size_t i = 0; i < view->parts.count && code == NY_OK; i++) {
        const ny_part *part = &view->parts.items[i];
        if (ny_touches_bound(&finder, part) == 0 || (!part->active && NY_PLANTED("conflicts_miss_history"))) continue;
        if (!s) {
            s = ny_alloc(sizeof *s);
            s->tablet = tablet;
            s->staged = staged->rows;
            s->finder = finder;
            s->has_conflict = false;
            ny_key_cells_init(&s->cells, view->schema);
        }
        code = search_part(s, part, step_for(tablet), status);
    }
    if (!s) return NY_OK;
    *has_conflict = s->has_conflict;
    ny_touch_finder_free(&s->finder);
    ny_key_cells_free(&s->cells);
    free(s);
    return code;
}
