#include "tablet/moments.h"

#include "tablet/key_cells.h"
#include "tablet/policy.h"

enum {
    TIME_BYTES = sizeof(ny_timestamp),
    MOMENT_BYTES = 64,            /* A pass is full when its stamps take this much for each moment it has room for. */
    ROWSET_BYTES_A_MOMENT = 1024, /* Room follows the size of rowsets, which follows the node's memory. */
    RESCANS_MAX = 16,             /* Room grows so that a memtable out of key order is read about this often. */
    FIRST_STEP = 64,
    PAUSE_AFTER_VISITS = 64,
};

/* A part that has touches which no pass has given yet. */
typedef struct {
    uint32_t part;
    bool has_rest;
    ny_touch place;  /* None of them comes before this in the part, */
    ny_buffer least; /* and none has a key below this stamp's. */
} source;

struct ny_moments {
    const ny_scan *scan;
    ny_past_cells *cells;
    ny_touch_finder finder;
    source *sources;            /* By part. */
    NY_ARRAY(source *) waiting; /* Those that this pass visits, least first. */
    size_t visited;
    bool is_in_pass;

    /* A pass takes stamps from the floor up to the ceiling, which is empty for none and sinks when the pass is full. */
    ny_buffer floor, ceiling;
    bool is_cut;
    uint32_t room;
    uint64_t rescanned; /* Touches of this pass in parts that have no key order. */
    NY_ARRAY(ny_moment) found;
    NY_ARRAY(uint32_t) order;
    ny_vector stamps, spare_stamps;

    ny_key_cells key_cells; /* The companion's key, of which the operation is not used. */
    uint32_t stamp_step;
};

static ny_slice key_of(ny_slice stamp) {
    NY_ASSERT(stamp.data);
    return (ny_slice){stamp.data, stamp.size - TIME_BYTES};
}

static void assign(ny_buffer *buffer, ny_slice bytes) {
    buffer->size = 0;
    ny_put_bytes(buffer, bytes.data, bytes.size);
}

/* Whether every companion key that starts with `prefix` is. */
static bool is_below_floor(const ny_moments *m, ny_slice prefix) {
    size_t common = NY_MIN(prefix.size, m->floor.size);
    return ny_key_compare((ny_slice){prefix.data, common}, (ny_slice){m->floor.data, common}) < 0;
}

static bool is_above_ceiling(const ny_moments *m, ny_slice prefix) {
    return m->ceiling.size && ny_key_compare(prefix, ny_buffer_slice(&m->ceiling)) >= 0;
}

/* A string that ends the table's key is escaped in the companion's. */
static void stamp_table_key(const ny_schema *table, ny_slice key, ny_timestamp timestamp, ny_buffer *stamp) {
    ny_reader reader = {.rest = key};
    ny_arena arena = {0};
    stamp->size = 0;
    for (uint32_t c = 0; c < table->key_count; c++) {
        ny_physical physical = ny_type_physical(table->columns[c].type);
        ny_value cell = ny_key_read_value(&reader, physical, c + 1 == table->key_count, &arena);
        ny_key_append_value(stamp, physical, cell, false);
    }
    ny_key_append_value(stamp, NY_I64, (ny_value){.integer = timestamp}, false);
    ny_arena_free(&arena);
}

static void open_source(ny_moments *m, uint32_t index) {
    const ny_part *part = &m->scan->view->parts.items[index];
    source *s = &m->sources[index];
    *s = (source){.part = index, .has_rest = ny_touches_bound(&m->finder, part) > 0};
    if (!s->has_rest) return;
    if (!part->rowset || part->rowset->facts.is_history) {
        /* The empty key is below all. Among such parts, the oldest is visited first. */
        ny_timestamp born = part->rowset ? part->rowset->facts.first_born : NY_TIMESTAMP_MAX;
        ny_key_append_value(&s->least, NY_I64, (ny_value){.integer = born}, false);
        return;
    }
    stamp_table_key(m->finder.schema, part->rowset->facts.last_key, 0, &s->least);
    s->has_rest = !is_below_floor(m, key_of(ny_buffer_slice(&s->least)));
    stamp_table_key(m->finder.schema, part->rowset->facts.first_key, 0, &s->least);
}

ny_moments *ny_moments_open(const ny_scan *scan, ny_past_cells *cells) {
    ny_moments *m = NY_NEW(ny_moments);
    m->scan = scan;
    m->cells = cells;
    m->finder = (ny_touch_finder){.home = scan->home, .schema = scan->view->schema, .window = scan->window};
    m->stamps.physical = m->spare_stamps.physical = NY_BYTES;
    m->stamp_step = NY_BLOCK_ROWS;
    ny_key_cells_init(&m->key_cells, scan->companion);
    assign(&m->floor, ny_buffer_slice(&scan->start_key));
    m->sources = NY_NEW_ARRAY(source, scan->view->parts.count);
    for (uint32_t i = 0; i < scan->view->parts.count; i++) open_source(m, i);
    return m;
}

void ny_moments_close(ny_moments *m) {
    if (!m) return;
    for (size_t i = 0; i < m->scan->view->parts.count; i++) ny_buffer_free(&m->sources[i].least);
    ny_touch_finder_free(&m->finder);
    ny_key_cells_free(&m->key_cells);
    ny_buffer_free(&m->floor);
    ny_buffer_free(&m->ceiling);
    ny_vector_free(&m->stamps);
    ny_vector_free(&m->spare_stamps);
    free(m->sources);
    free((void *)m->waiting.items);
    free(m->found.items);
    free(m->order.items);
    free(m);
}

size_t ny_moments_memory_bytes(const ny_moments *m) {
    size_t bytes = sizeof *m + ny_touch_finder_memory_bytes(&m->finder) + m->found.capacity * sizeof(ny_moment) +
                   m->order.capacity * sizeof(uint32_t) + ny_vector_memory_bytes(&m->stamps) +
                   ny_vector_memory_bytes(&m->spare_stamps) + ny_vector_memory_bytes(&m->key_cells.keys);
    for (size_t i = 0; i < m->waiting.count; i++) bytes += sizeof(source) + m->waiting.items[i]->least.capacity;
    return bytes;
}

static ny_code read_keys(ny_moments *m, const ny_part *part, const ny_touch *touches, uint32_t count,
                         ny_status *status) {
    ny_row_version items[NY_BLOCK_ROWS];
    uint32_t rows[NY_BLOCK_ROWS], ranks[NY_BLOCK_ROWS], slots[NY_BLOCK_ROWS];
    for (uint32_t i = 0; i < count; i++) items[i] = (ny_row_version){.row = touches[i].row};
    ny_row_versions versions = {.part = part, .items = items, .count = count, .rows = rows, .ranks = ranks};
    ny_row_versions_summarize(&versions);
    size_t bytes_max = count > 1 ? (size_t)m->room * MOMENT_BYTES : SIZE_MAX;
    for (uint32_t c = 0; c < m->finder.schema->key_count; c++) {
        ny_past_cells_begin(m->cells, &m->finder.schema->columns[c], bytes_max);
        ny_code code = ny_past_cells_find(m->cells, &versions, slots, status);
        if (code != NY_OK) return code;
        ny_past_cells_gather(m->cells, slots, count, &m->key_cells.columns[c]);
        if (m->cells->is_too_large) break;
    }
    return NY_OK;
}

/* Puts the stamps of the first few touches, and of one at least, into key_cells.keys. */
static ny_code stamp_some(ny_moments *m, const ny_part *part, const ny_touch *touches, size_t touch_count,
                          ny_status *status) {
    uint32_t count, key_count = m->finder.schema->key_count;
    for (;; m->stamp_step = count / 2) {
        count = (uint32_t)NY_MIN(touch_count, m->stamp_step);
        ny_code code = read_keys(m, part, touches, count, status);
        if (code != NY_OK) return code;
        if (!m->cells->is_too_large) break;
    }
    m->stamp_step = NY_MIN(m->stamp_step + m->stamp_step / 8 + 1, NY_BLOCK_ROWS);
    ny_vector *times = &m->key_cells.columns[key_count];
    ny_vector_clear(times);
    ny_vector_reserve(times, count, 0);
    for (uint32_t i = 0; i < count; i++) ((ny_timestamp *)times->values)[i] = touches[i].timestamp;
    times->count = count;
    ny_keys_encode(m->key_cells.pointers, key_count + 1, &m->key_cells.keys);
    return NY_OK;
}

/* Leaves a touch to a later pass. */
static void defer(source *s, ny_touch touch, ny_slice stamp) {
    if (!s->has_rest || ny_touch_precedes(touch, s->place)) s->place = touch;
    if (!s->has_rest || ny_key_compare(stamp, ny_buffer_slice(&s->least)) < 0) assign(&s->least, stamp);
    s->has_rest = true;
}

static void sort_found(ny_moments *m) {
    NY_RESERVE(m->order, m->found.count);
    for (uint32_t i = 0; i < m->found.count; i++) m->order.items[i] = i;
    ny_sort_by_key(&m->stamps, m->order.items, (uint32_t)m->found.count);
}

static ny_slice stamp_in_order(const ny_moments *m, size_t at) {
    return ny_vector_bytes(&m->stamps, m->order.items[at]);
}

static void lower_ceiling_to_just_above(ny_moments *m, ny_slice stamp) {
    assign(&m->ceiling, stamp);
    for (size_t at = stamp.size; at-- > 0 && ++m->ceiling.data[at] == 0;) continue; /* No timestamp is the highest. */
    m->is_cut = true;
}

/* Keeps as many of the least moments as there is room for. */
static void trim(ny_moments *m) {
    sort_found(m);
    uint32_t kept = 0;
    for (size_t bytes = 0; kept < NY_MIN(m->found.count, m->room) && bytes < (size_t)m->room * MOMENT_BYTES; kept++)
        bytes += stamp_in_order(m, kept).size;
    while (kept < m->found.count && ny_slice_equal(stamp_in_order(m, kept - 1), stamp_in_order(m, kept)) &&
           !NY_PLANTED("pass_splits_an_update"))
        kept++;
    lower_ceiling_to_just_above(m, stamp_in_order(m, kept - 1));
    for (uint32_t at = kept; at < m->found.count; at++) {
        const ny_moment *moment = &m->found.items[m->order.items[at]];
        defer(&m->sources[moment->part], moment->touch, stamp_in_order(m, at));
    }
    ny_moment *moments = ny_alloc(m->found.capacity * sizeof *moments);
    for (uint32_t at = 0; at < kept; at++) moments[at] = m->found.items[m->order.items[at]];
    free(m->found.items);
    m->found.items = moments;
    m->found.count = kept;
    ny_vector stamps = m->spare_stamps;
    ny_vector_clear(&stamps);
    ny_vector_append_rows(&stamps, &m->stamps, m->order.items, kept);
    m->spare_stamps = m->stamps;
    m->stamps = stamps;
}

/* The first trim comes early: where one part has all the touches, they are in order and none is read in vain. */
static bool is_full(const ny_moments *m) {
    size_t room = m->is_cut ? 2 * (size_t)m->room : m->room;
    return m->found.count >= room || ny_vector_bytes_end(&m->stamps) >= room * MOMENT_BYTES;
}

/* One pass's reading of one part. */
typedef struct {
    source *source;
    const ny_part *part;
    bool is_sorted; /* Its rows are in key order. */
    bool is_over;   /* All that follows is above the ceiling. */
    uint32_t deferred_rows, last_deferred_row;
} visit;

/* In history a key may have many rows. A flush writes them in time order. A merge does not, but it has at most one from
 * each of its inputs. */
static bool ends_visit(const ny_moments *m, visit *v, ny_touch deferred, ny_slice stamp) {
    if (!v->is_sorted) return false;
    if (v->part->memtable || !v->part->rowset->facts.is_history || NY_PLANTED("history_taken_as_ordered")) return true;
    v->deferred_rows += v->deferred_rows == 0 || deferred.row != v->last_deferred_row;
    v->last_deferred_row = deferred.row;
    return v->deferred_rows > NY_MERGE_INPUTS_MAX || is_above_ceiling(m, key_of(stamp));
}

/* Takes, skips or defers the touches that were stamped last. */
static void sift(ny_moments *m, visit *v, const ny_touch *touches) {
    const ny_vector *stamps = &m->key_cells.keys;
    uint32_t picks[NY_BLOCK_ROWS], count = 0;
    NY_RESERVE(m->found, m->found.count + stamps->count);
    for (uint32_t i = 0; i < stamps->count && !v->is_over; i++) {
        ny_slice stamp = ny_vector_bytes(stamps, i);
        if (is_above_ceiling(m, stamp)) {
            defer(v->source, touches[i], stamp);
            v->is_over = ends_visit(m, v, touches[i], stamp);
        } else if (!is_below_floor(m, stamp)) {
            m->found.items[m->found.count++] = (ny_moment){touches[i], v->source->part};
            picks[count++] = i;
        }
    }
    ny_vector_append_rows(&m->stamps, stamps, picks, count);
    if (is_full(m)) trim(m);
}

/* Moves `from` on to the first row of a rowset whose key is not below the floor. */
static ny_code seek_floor(ny_moments *m, const ny_part *part, ny_touch *from, ny_status *status) {
    for (uint32_t high = part->rowset->facts.row_count; from->row < high;) {
        ny_touch middle = {.row = from->row + (high - from->row) / 2};
        ny_code code = stamp_some(m, part, &middle, 1, status);
        if (code != NY_OK) return code;
        if (is_below_floor(m, key_of(ny_vector_bytes(&m->key_cells.keys, 0)))) from->row = middle.row + 1;
        else high = middle.row;
    }
    return NY_OK;
}

/* Where to go on after the touch that was stamped last: past all that its stamp shows to lie outside the pass. */
static ny_code step_past(ny_moments *m, const visit *v, ny_touch last, ny_touch *from, ny_status *status) {
    ny_slice stamp = ny_vector_bytes(&m->key_cells.keys, m->key_cells.keys.count - 1), key = key_of(stamp);
    *from = (ny_touch){.row = last.row + 1};
    if (is_below_floor(m, key)) return v->part->rowset ? seek_floor(m, v->part, from, status) : NY_OK;
    if (last.row == v->last_deferred_row && v->deferred_rows) return NY_OK;
    *from = (ny_touch){last.timestamp + 1, last.row, 0};
    if (is_below_floor(m, stamp) && m->floor.size >= stamp.size) {
        ny_reader time = {.rest = {m->floor.data + key.size, TIME_BYTES}};
        from->timestamp = (ny_timestamp)ny_key_read_value(&time, NY_I64, false, NULL).integer;
    }
    return NY_OK;
}

static bool is_in_key_order(const ny_moments *m, const ny_part *part) {
    if (part->rowset) return true;
    ny_rwlock_read(&m->scan->home->rows_lock);
    bool ascending = part->memtable->ascending;
    ny_rwlock_unlock(&m->scan->home->rows_lock);
    return ascending;
}

/* Steps start short where the pass is likely to want little of the part. */
static ny_code visit_part(ny_moments *m, source *s, ny_status *status) {
    const ny_part *part = &m->scan->view->parts.items[s->part];
    visit v = {.source = s, .part = part, .is_sorted = is_in_key_order(m, part)};
    const ny_touch_list *touches = &m->finder.found;
    uint32_t step_max = NY_MAX(m->room / 4, 1), step = m->is_cut ? NY_MIN(FIRST_STEP, step_max) : step_max;
    ny_touch from = s->place;
    s->has_rest = false;
    for (;; step = NY_MIN(4 * step, step_max)) {
        ny_code code = ny_touches_find(&m->finder, part, from, step, status);
        for (size_t at = 0; code == NY_OK && at < touches->count && !v.is_over; at += m->key_cells.keys.count) {
            code = stamp_some(m, part, touches->items + at, touches->count - at, status);
            if (code == NY_OK) sift(m, &v, touches->items + at);
        }
        if (!v.is_sorted) m->rescanned += touches->count;
        if (code != NY_OK || v.is_over || touches->count < step) return code;
        code = step_past(m, &v, touches->items[touches->count - 1], &from, status);
        if (code != NY_OK) return code;
    }
}

static int by_least(const void *a, const void *b) {
    const source *left = *(source *const *)a, *right = *(source *const *)b;
    ny_slice left_stamp = ny_buffer_slice(&left->least), right_stamp = ny_buffer_slice(&right->least);
    int order = ny_slice_compare(key_of(left_stamp), key_of(right_stamp));
    if (order == 0) order = ny_slice_compare(left_stamp, right_stamp);
    return order ? order : (left->part > right->part) - (left->part < right->part);
}

static void begin_pass(ny_moments *m) {
    if (m->is_cut) assign(&m->floor, ny_buffer_slice(&m->ceiling));
    assign(&m->ceiling, ny_buffer_slice(&m->scan->stop_key));
    uint64_t room = NY_MAX(m->scan->home->env.rowset_bytes / ROWSET_BYTES_A_MOMENT, m->rescanned / RESCANS_MAX);
    m->room = (uint32_t)NY_MAX(room, 1);
    m->is_in_pass = true;
    m->is_cut = false;
    m->rescanned = m->visited = m->waiting.count = m->found.count = 0;
    ny_vector_clear(&m->stamps);
    for (size_t i = 0; i < m->scan->view->parts.count; i++)
        if (m->sources[i].has_rest) NY_PUSH(m->waiting, &m->sources[i]);
    if (m->waiting.count) qsort((void *)m->waiting.items, m->waiting.count, sizeof(source *), by_least);
}

ny_code ny_moments_next(ny_moments *m, ny_pass *pass, ny_status *status) {
    *pass = (ny_pass){0};
    if (!m->is_in_pass) begin_pass(m);
    for (unsigned visits = 0; m->visited < m->waiting.count; visits++) {
        source *s = m->waiting.items[m->visited];
        if (is_above_ceiling(m, key_of(ny_buffer_slice(&s->least)))) break;
        if (m->scan->may_pause && visits == PAUSE_AFTER_VISITS) return NY_OK;
        m->visited++;
        ny_code code = visit_part(m, s, status);
        if (code != NY_OK) return code;
    }
    m->is_in_pass = false;
    sort_found(m);
    *pass = (ny_pass){m->found.items, &m->stamps, m->order.items, (uint32_t)m->found.count, !m->is_cut};
    return NY_OK;
}
