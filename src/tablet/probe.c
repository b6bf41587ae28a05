#include "tablet/probe.h"

#include "base/hash.h"
#include "tablet/key_index.h"
#include "tablet/patches.h"
#include "tablet/sort.h"
#include "tablet/state.h"

enum { PREFETCH_DISTANCE = 32 };

typedef struct {
    ny_tablet_home *home;
    const ny_schema *schema;
    const ny_probe_keys *keys;
    ny_place *places;
    uint64_t *hashes;     /* Made when the first part needs them, which an ascending load never does. */
    uint32_t *candidates; /* Keys that the part at hand may hold. */
    ny_search *searches;
} prober;

static ny_slice key_at(const prober *p, uint32_t i) {
    return ny_vector_bytes(p->keys->encoded, p->keys->rows[i]);
}

static void need_hashes(prober *p) {
    if (p->hashes) return;
    p->hashes = ny_alloc(p->keys->count * sizeof *p->hashes);
    p->candidates = ny_alloc(p->keys->count * sizeof *p->candidates);
    for (uint32_t i = 0; i < p->keys->count; i++) p->hashes[i] = ny_hash(key_at(p, i));
}

static ny_code learn_the_dead(const ny_part *part, ny_status *status) {
    if (part->active->knows_the_dead) return NY_OK;
    ny_patch_list deaths = ny_patch_list_empty(&ny_died_column);
    ny_patch_list_add_deltas(&deaths, part->frozen, 0);
    ny_code code = NY_OK;
    if (part->rowset) {
        const ny_rowset_facts *facts = &part->rowset->facts;
        ny_attachments files = ny_rowset_attachments(part->rowset, NY_DIED_ID);
        for (size_t i = 0; i < files.count && code == NY_OK; i++)
            code = ny_patch_list_add_file(&deaths, files.items[i].file, ny_position(facts->id, 0),
                                          ny_position(facts->id, facts->row_count), status);
    }
    const uint64_t *positions = deaths.positions.values;
    for (uint32_t i = 0; code == NY_OK && i < deaths.positions.count; i++)
        ny_deltas_note_dead(part->active, (uint32_t)positions[i]);
    part->active->knows_the_dead = code == NY_OK;
    ny_patch_list_free(&deaths);
    return code;
}

static ny_code probe_memtable(prober *p, const ny_part *part, ny_status *status) {
    ny_memtable *memtable = part->memtable;
    uint32_t count = p->keys->count;
    if (!ny_memtable_may_hold(memtable, key_at(p, 0), key_at(p, count - 1))) return NY_OK;
    ny_code code = learn_the_dead(part, status);
    if (code != NY_OK) return code;
    if (!memtable->slots) {
        ny_rwlock_write(&p->home->rows_lock);
        ny_memtable_build_index(memtable);
        ny_rwlock_unlock(&p->home->rows_lock);
    }
    need_hashes(p);
    for (uint32_t i = 0; i < NY_MIN(count, PREFETCH_DISTANCE); i++) ny_memtable_prefetch(memtable, p->hashes[i]);
    for (uint32_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count) ny_memtable_prefetch(memtable, p->hashes[i + PREFETCH_DISTANCE]);
        if (p->places[i].part) continue;
        uint32_t row = ny_memtable_newest_row(memtable, key_at(p, i), p->hashes[i]);
        if (row != NY_NO_ROW && !ny_deltas_is_dead(part->active, row)) p->places[i] = (ny_place){part, row};
    }
    return NY_OK;
}

/* How many keys compare below `limit` with `key`: 0 for those below it, 1 to count an equal one too. */
static uint32_t keys_before(const prober *p, ny_slice key, int limit) {
    uint32_t low = 0, high = p->keys->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (ny_key_compare(key_at(p, middle), key) < limit) low = middle + 1;
        else high = middle;
    }
    return low;
}

static ny_code pass_filter(prober *p, const ny_rowset *rowset, uint32_t *count, ny_status *status) {
    *count = 0;
    uint32_t first = keys_before(p, rowset->facts.first_key, 0), end = keys_before(p, rowset->facts.last_key, 1);
    while (first < end && p->places[first].part) first++;
    if (first >= end) return NY_OK;
    ny_key_filter filter;
    ny_code code = ny_key_filter_pin(rowset->file, rowset->facts.row_count, end - first, &filter, status);
    if (code != NY_OK) return code;
    need_hashes(p);
    uint32_t unplaced = 0, passed = 0;
    for (uint32_t i = first; i < end; i++) {
        p->candidates[unplaced] = i;
        unplaced += !p->places[i].part;
    }
    for (uint32_t at = 0; at < unplaced + PREFETCH_DISTANCE; at++) {
        if (at < unplaced)
            __builtin_prefetch(filter.words + ny_key_filter_bucket(filter.bucket_count, p->hashes[p->candidates[at]]));
        if (at < PREFETCH_DISTANCE) continue;
        uint32_t i = p->candidates[at - PREFETCH_DISTANCE];
        p->candidates[passed] = i;
        passed += ny_key_filter_may_hold(&filter, p->hashes[i]);
    }
    ny_cache_unpin(filter.pin);
    *count = passed;
    return NY_OK;
}

/* A block from which to look for `key`, at least `from`. In a large table the next key is many blocks further on. */
static uint32_t leap(const ny_key_index *index, const ny_rowset_facts *facts, ny_slice key, uint32_t from) {
    uint32_t likely = ny_key_interpolate(facts->first_key, key, facts->last_key, index->block_count);
    return likely > from + 2 && ny_key_compare(ny_key_index_first_key(index, likely - 1), key) <= 0 ? likely - 1 : from;
}

static ny_code find_blocks(prober *p, const ny_rowset *rowset, uint32_t count, ny_status *status) {
    ny_key_index index = {0};
    ny_code code = ny_key_index_pin(rowset->file, rowset->facts.row_count, &index, status);
    if (!p->searches) p->searches = ny_alloc(p->keys->count * sizeof *p->searches);
    for (uint32_t at = 0, block = 0; at < count && code == NY_OK; at++) {
        uint32_t i = p->candidates[at];
        if (count < index.block_count / 4) block = leap(&index, &rowset->facts, key_at(p, i), block);
        block = ny_key_index_block(&index, key_at(p, i), block);
        uint32_t rows = NY_MIN(rowset->facts.row_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
        ny_slice high =
            block + 1 < index.block_count ? ny_key_index_first_key(&index, block + 1) : rowset->facts.last_key;
        uint32_t likely = ny_key_interpolate(ny_key_index_first_key(&index, block), key_at(p, i), high, rows);
        p->searches[at] = (ny_search){block, p->keys->rows[i], i, 0, (uint16_t)rows, (uint16_t)likely};
    }
    ny_cache_unpin(index.pin);
    return code;
}

/* Keeps those of the *count searches that find rows with their value of key column `c`. */
static ny_code search_column(prober *p, const ny_rowset *rowset, uint32_t c, uint32_t *count, ny_status *status) {
    ny_cursor *cursor = NULL;
    ny_code code = ny_rowset_open_column(rowset, &p->schema->columns[c], &cursor, status);
    if (code == NY_OK) code = ny_cursor_narrow_all(cursor, p->keys->columns[c], p->searches, *count, status);
    ny_cursor_close(cursor);
    uint32_t kept = 0;
    for (uint32_t at = 0; at < *count; at++) {
        p->searches[kept] = p->searches[at];
        kept += p->searches[at].first < p->searches[at].end;
    }
    *count = kept;
    return code;
}

static ny_code probe_rowset(prober *p, const ny_part *part, ny_status *status) {
    uint32_t count;
    ny_code code = pass_filter(p, part->rowset, &count, status);
    if (code == NY_OK && count) code = find_blocks(p, part->rowset, count, status);
    for (uint32_t c = 0; c < p->schema->key_count && code == NY_OK && count; c++)
        code = search_column(p, part->rowset, c, &count, status);
    if (code == NY_OK && count) code = learn_the_dead(part, status);
    for (uint32_t at = 0; at < count && code == NY_OK; at++) {
        const ny_search *found = &p->searches[at];
        uint32_t row = found->block * NY_BLOCK_ROWS + found->first;
        p->places[found->tag] = ny_deltas_is_dead(part->active, row) ? (ny_place){0} : (ny_place){part, row};
    }
    return code;
}

ny_code ny_probe(ny_tablet_home *home, const ny_view *view, const ny_probe_keys *keys, ny_place *places,
                 ny_status *status) {
    prober p = {.home = home, .schema = view->schema, .keys = keys, .places = places};
    ny_code code = NY_OK;
    for (size_t i = 0; i < view->parts.count && view->parts.items[i].active && code == NY_OK; i++) {
        const ny_part *part = &view->parts.items[i];
        code = part->memtable ? probe_memtable(&p, part, status) : probe_rowset(&p, part, status);
    }
    free(p.searches);
    free(p.hashes);
    free(p.candidates);
    return code;
}

typedef struct {
    prober keys;
    ny_timestamp forgotten_below;
    ny_sequence *sequences;
} marker_prober;

static void note_marker(marker_prober *m, uint32_t i, const ny_vector *sequences, const ny_vector *times,
                        uint32_t row) {
    bool is_forgotten = ((const ny_timestamp *)times->values)[row] < m->forgotten_below;
    if (is_forgotten && !NY_PLANTED("markers_count_until_dropped")) return;
    m->sequences[i] = NY_MAX(m->sequences[i], ((const ny_sequence *)sequences->values)[row]);
}

static void probe_new_markers(marker_prober *m, ny_memtable *markers) {
    prober *p = &m->keys;
    uint32_t count = p->keys->count;
    if (!markers || !ny_memtable_may_hold(markers, key_at(p, 0), key_at(p, count - 1))) return;
    if (!markers->slots) ny_memtable_build_index(markers);
    need_hashes(p);
    for (uint32_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count) ny_memtable_prefetch(markers, p->hashes[i + PREFETCH_DISTANCE]);
        uint32_t row = p->places[i].part ? NY_NO_ROW : ny_memtable_newest_row(markers, key_at(p, i), p->hashes[i]);
        if (row != NY_NO_ROW) note_marker(m, i, &markers->columns[0], &markers->born, row);
    }
}

/* Keeps those of the *count candidates that the run has, and lists their rows, which ascend. */
static ny_code search_run(prober *p, const ny_rowset *run, uint32_t *count, uint32_t *rows, ny_status *status) {
    ny_key_index index = {0};
    ny_cursor *cursor = NULL;
    ny_code code = ny_key_index_pin(run->file, run->facts.row_count, &index, status);
    if (code == NY_OK) code = ny_marker_run_open(run, NY_MARKER_KEYS, NY_BYTES, &cursor, status);
    uint32_t found = 0;
    for (uint32_t at = 0, block = 0; at < *count && code == NY_OK; at++) {
        ny_value key = {.bytes = key_at(p, p->candidates[at])};
        block = ny_key_index_block(&index, key.bytes, block);
        uint32_t first = 0, end = NY_MIN(run->facts.row_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
        code = ny_cursor_narrow(cursor, block, key, &first, &end, status);
        p->candidates[found] = p->candidates[at];
        rows[found] = block * NY_BLOCK_ROWS + first;
        found += first < end;
    }
    ny_cursor_close(cursor);
    ny_cache_unpin(index.pin);
    *count = found;
    return code;
}

static ny_code read_run(const ny_rowset *run, uint32_t stream, const uint32_t *rows, uint32_t count, ny_vector *out,
                        ny_status *status) {
    ny_cursor *cursor = NULL;
    ny_code code = ny_marker_run_open(run, stream, out->physical, &cursor, status);
    for (uint32_t at = 0; at < count && code == NY_OK;) {
        uint16_t offsets[NY_BLOCK_ROWS];
        uint32_t block = rows[at] / NY_BLOCK_ROWS, taken = 0;
        while (at < count && taken < NY_BLOCK_ROWS && rows[at] / NY_BLOCK_ROWS == block)
            offsets[taken++] = rows[at++] % NY_BLOCK_ROWS;
        code = ny_cursor_read(cursor, block, offsets, taken, false, out, status);
    }
    ny_cursor_close(cursor);
    return code;
}

static ny_code probe_marker_run(marker_prober *m, const ny_rowset *run, ny_status *status) {
    uint32_t count;
    ny_code code = pass_filter(&m->keys, run, &count, status);
    if (code != NY_OK || count == 0) return code;
    uint32_t *rows = ny_alloc(count * sizeof *rows);
    ny_vector sequences = {.physical = NY_I128}, times = {.physical = NY_I64};
    code = search_run(&m->keys, run, &count, rows, status);
    if (code == NY_OK && count) code = read_run(run, NY_MARKER_SEQUENCES, rows, count, &sequences, status);
    if (code == NY_OK && count) code = read_run(run, NY_BORN_ID, rows, count, &times, status);
    for (uint32_t at = 0; at < times.count && code == NY_OK; at++)
        note_marker(m, m->keys.candidates[at], &sequences, &times, at);
    ny_vector_free(&sequences);
    ny_vector_free(&times);
    free(rows);
    return code;
}

/* Merged runs overlap in time, so none can be passed over for being older than a hit. */
ny_code ny_probe_markers(const ny_tablet *tablet, const ny_probe_keys *keys, const ny_place *places,
                         ny_sequence *sequences, ny_status *status) {
    marker_prober m = {.keys = {.keys = keys, .places = (ny_place *)places},
                       .forgotten_below = tablet->stats.forgotten_below};
    m.sequences = sequences;
    probe_new_markers(&m, tablet->markers);
    if (!NY_PLANTED("skip_frozen_markers")) probe_new_markers(&m, tablet->frozen_markers);
    const ny_rowset_list *runs = &tablet->view->manifest->marker_runs;
    ny_code code = NY_OK;
    for (size_t i = 0; i < runs->count && code == NY_OK; i++) code = probe_marker_run(&m, runs->items[i], status);
    free(m.keys.hashes);
    free(m.keys.candidates);
    return code;
}
