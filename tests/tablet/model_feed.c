#include "tablet/model_feed.h"

#include "base/hash.h"
#include "column/changes.h"
#include "column/key.h"
#include "testing.h"

typedef struct {
    uint32_t key;
    ny_timestamp timestamp;
    ny_change_op op;
    const model_version *row;
} image;
typedef NY_ARRAY(image) image_list;

static uint32_t below(model *m, uint32_t bound) {
    return ny_random_below(&m->random, bound);
}

static const ny_schema *companion_of(const model *m) {
    ny_status status;
    const ny_schema *companion;
    assert_ok(ny_changes_schema(m->schema, &companion, &status));
    return companion;
}

static bool same_rows(const model *m, const model_version *a, const model_version *b) {
    if (!a->cells || !b->cells) return !a->cells && !b->cells;
    for (const ny_column *c = m->schema->columns; c < m->schema->columns + m->schema->column_count; c++)
        if (!ny_value_identical(ny_type_physical(c->type), model_version_cell(a, c), model_version_cell(b, c)))
            return false;
    return true;
}

static void list_images(const model *m, uint32_t key, ny_timestamp start, ny_timestamp end, image_list *images) {
    static const model_version none = {0};
    const model_version *versions = m->keys[key].versions.items, *before = &none;
    size_t count = m->keys[key].versions.count;
    images->count = 0;
    for (size_t i = 0; i < count; i++) {
        const model_version *after = &versions[i];
        ny_timestamp at = after->timestamp;
        if (i + 1 < count && versions[i + 1].timestamp == at) continue;
        if (at >= start && at < end && !same_rows(m, before, after)) {
            if (before->cells)
                NY_PUSH(*images, (image){key, at, after->cells ? NY_CHANGE_BEFORE : NY_CHANGE_DELETE, before});
            if (after->cells)
                NY_PUSH(*images, (image){key, at, before->cells ? NY_CHANGE_AFTER : NY_CHANGE_INSERT, after});
        }
        before = after;
    }
}

static ny_value image_cell(image i, const ny_column *column) {
    if (column->id == NY_CHANGE_TS_ID) return (ny_value){.integer = i.timestamp};
    return column->id == NY_CHANGE_OP_ID ? (ny_value){.integer = i.op} : model_version_cell(i.row, column);
}

static ny_slice image_key(const model *m, image i, ny_buffer *key) {
    key->size = 0;
    for (uint32_t c = 0; c < m->schema->key_count; c++)
        ny_key_append_value(key, ny_type_physical(m->schema->columns[c].type), m->keys[i.key].cells[c], false);
    ny_key_append_value(key, NY_I64, (ny_value){.integer = i.timestamp}, false);
    ny_key_append_value(key, NY_I8, (ny_value){.integer = i.op}, true);
    return ny_buffer_slice(key);
}

/* Often that of a real change, and sometimes cut short. */
static ny_slice random_bound(model *m, ny_timestamp snapshot) {
    image i = {below(m, m->key_count), below(m, (uint32_t)snapshot + 1), (ny_change_op)below(m, 4), NULL};
    const model_key *key = &m->keys[i.key];
    if (key->versions.count && below(m, 4))
        i.timestamp = key->versions.items[below(m, (uint32_t)key->versions.count)].timestamp;
    ny_buffer bytes = {0};
    size_t size = image_key(m, i, &bytes).size;
    if (below(m, 3) == 0) size -= below(m, (uint32_t)size);
    ny_slice bound = {ny_arena_copy(&m->arena, bytes.data, size), size};
    ny_buffer_free(&bytes);
    return bound;
}

static ny_predicate window_test(ny_timestamp start, ny_timestamp end) {
    return (ny_predicate){.column_id = NY_CHANGE_TS_ID,
                          .lower = {NY_INCLUSIVE, {.integer = start}},
                          .upper = {NY_EXCLUSIVE, {.integer = end}}};
}

static ny_predicate random_window(model *m, ny_timestamp start, ny_timestamp snapshot) {
    ny_predicate test = window_test(start, start + below(m, (uint32_t)(snapshot - start) + 3));
    test.lower.kind = (ny_bound_kind)below(m, 3);
    test.upper.kind = (ny_bound_kind)below(m, 3);
    if (below(m, 8)) return test;
    ny_value *values = ny_arena_alloc(&m->arena, 3 * sizeof *values);
    for (uint32_t i = 0; i < 3; i++) values[i] = (ny_value){.integer = start + below(m, 6)};
    return (ny_predicate){NY_CHANGE_TS_ID, below(m, 2) ? NY_IN_LIST : NY_NOT_IN_LIST, .values = values,
                          .value_count = 3};
}

ny_scan_spec model_changes_scan(model *m, ny_timestamp horizon, ny_timestamp snapshot) {
    ny_scan_spec spec = model_scan(m, horizon, snapshot);
    uint32_t *ids = ny_arena_alloc(&m->arena, (spec.column_count + 2) * sizeof *ids);
    ny_predicate *tests = ny_arena_alloc(&m->arena, (spec.predicate_count + 2) * sizeof *tests);
    spec.column_ids = memcpy(ids, spec.column_ids, spec.column_count * sizeof *ids);
    spec.predicates = memcpy(tests, spec.predicates, spec.predicate_count * sizeof *tests);
    if (below(m, 4)) ids[spec.column_count++] = NY_CHANGE_OP_ID;
    if (below(m, 4)) ids[spec.column_count++] = NY_CHANGE_TS_ID;
    tests[spec.predicate_count++] = random_window(m, spec.diff_start, snapshot);
    if (below(m, 6) == 0)
        tests[spec.predicate_count++] =
            (ny_predicate){.column_id = NY_CHANGE_OP_ID, .lower = {NY_INCLUSIVE, {.integer = below(m, 4)}}};
    if (spec.start_key.size) spec.start_key = random_bound(m, snapshot);
    if (spec.stop_key.size) spec.stop_key = random_bound(m, snapshot);
    spec.is_diff = false;
    spec.is_changes = true;
    return spec;
}

static const ny_column *column_by_id(const ny_schema *schema, uint32_t id) {
    return &schema->columns[ny_schema_find_id(schema, id)];
}

static bool matches(const ny_schema *companion, const ny_scan_spec *spec, image i, ny_slice key) {
    if (ny_slice_compare(key, spec->start_key) < 0) return false;
    if (spec->stop_key.size && ny_slice_compare(key, spec->stop_key) >= 0) return false;
    for (uint32_t p = 0; p < spec->predicate_count; p++) {
        const ny_column *column = column_by_id(companion, spec->predicates[p].column_id);
        if (!model_passes(&spec->predicates[p], ny_type_physical(column->type), image_cell(i, column))) return false;
    }
    return true;
}

/* The first `limit` rows of the scan. */
static model_digest expect(const model *m, const ny_scan_spec *spec, ny_timestamp start, uint64_t limit) {
    const ny_schema *companion = companion_of(m);
    model_digest digest = {0};
    image_list images = {0};
    ny_buffer bytes = {0};
    for (uint32_t k = 0; k < m->key_count && digest.count < limit; k++) {
        list_images(m, k, start, spec->snapshot, &images);
        for (size_t i = 0; i < images.count && digest.count < limit; i++) {
            ny_slice key = image_key(m, images.items[i], &bytes);
            if (!matches(companion, spec, images.items[i], key)) continue;
            uint64_t hash = spec->ordered ? ny_checksum(key, 2 * digest.count) : 0;
            for (uint32_t c = 0; c < spec->column_count; c++) {
                const ny_column *column = column_by_id(companion, spec->column_ids[c]);
                hash = model_mix(hash, ny_type_physical(column->type), image_cell(images.items[i], column));
            }
            digest.count++;
            digest.sum += hash;
        }
    }
    free(images.items);
    ny_buffer_free(&bytes);
    ny_schema_release(companion);
    return digest;
}

model_digest model_expect_changes(const model *m, const ny_scan_spec *spec, ny_timestamp horizon) {
    return expect(m, spec, horizon, UINT64_MAX);
}

/* Which of the model's keys a row has. The table's columns come first in `rows`. */
static uint32_t key_of_row(const model *m, const ny_rows *rows, uint32_t row) {
    uint32_t low = 0;
    for (uint32_t high = m->key_count - 1; low < high;) {
        uint32_t middle = (low + high) / 2;
        int order = 0;
        for (uint32_t c = 0; c < m->schema->key_count && order == 0; c++)
            order = ny_value_compare(rows->columns[c].physical, m->keys[middle].cells[c],
                                     ny_vector_get(&rows->columns[c], row));
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

static model_version copy_row(const model *m, ny_arena *arena, const ny_rows *rows, uint32_t row) {
    ny_value *cells = ny_arena_alloc(arena, m->next_column_id * sizeof *cells);
    for (uint32_t c = 0; c < m->schema->column_count; c++)
        cells[m->schema->columns[c].id] =
            ny_value_copy(rows->columns[c].physical, ny_vector_get(&rows->columns[c], row), arena);
    return (model_version){.cells = cells, .id_end = m->next_column_id};
}

static ny_scan_spec every_column(const model *m, ny_timestamp snapshot, uint32_t *ids) {
    for (uint32_t c = 0; c < m->schema->column_count; c++) ids[c] = m->schema->columns[c].id;
    return (ny_scan_spec){.snapshot = snapshot, .column_ids = ids, .column_count = m->schema->column_count};
}

static model_version *read_snapshot(const model *m, ny_tablet *tablet, ny_timestamp snapshot, ny_arena *arena) {
    ny_status status;
    uint32_t ids[MODEL_COLUMN_IDS];
    ny_scan_spec spec = every_column(m, snapshot, ids);
    ny_scan *scan;
    assert_ok(ny_scan_open(tablet, &spec, &scan, &status));
    ny_scan_reader *reader = ny_scan_reader_open(scan);
    model_version *copy = memset(ny_arena_alloc(arena, m->key_count * sizeof *copy), 0, m->key_count * sizeof *copy);
    for (ny_rows rows = {.count = 1}; rows.count;) {
        assert_ok(ny_scan_reader_next(reader, &rows, &status));
        for (uint32_t row = 0; row < rows.count; row++)
            copy[key_of_row(m, &rows, row)] = copy_row(m, arena, &rows, row);
    }
    ny_scan_reader_close(reader);
    ny_scan_close(scan);
    return copy;
}

static void choose_window(model_follower *f, model *m, ny_timestamp start, ny_timestamp now) {
    f->start = start;
    f->end = below(m, 2) ? now : start + below(m, (uint32_t)(now - start) + 1);
    f->cursor.size = 0;
}

static const char *end_window(model_follower *f, model *m, ny_tablet *tablet, ny_timestamp now) {
    ny_arena arena = {0};
    model_version *later = read_snapshot(m, tablet, f->end, &arena);
    bool is_same = true;
    for (uint32_t k = 0; k < m->key_count; k++) is_same &= same_rows(m, &f->rows[k], &later[k]);
    ny_arena_free(&f->arena);
    f->arena = arena;
    f->rows = below(m, 4) ? later : NULL;
    f->windows_done++;
    choose_window(f, m, f->end, now);
    return is_same ? NULL : "the replayed changes do not give the later snapshot";
}

/* False if the change does not fit the copy. */
static bool replay(model_follower *f, const model *m, const ny_rows *rows, uint32_t row, ny_change_op op) {
    model_version given = copy_row(m, &f->arena, rows, row), *held = &f->rows[key_of_row(m, rows, row)];
    bool fits = op == NY_CHANGE_INSERT  ? !held->cells
                : op == NY_CHANGE_AFTER ? held->cells && !same_rows(m, held, &given)
                                        : same_rows(m, held, &given);
    *held = op == NY_CHANGE_DELETE ? (model_version){0} : given;
    return fits;
}

/* Replays up to `limit` rows, moves the cursor past them, and adds them to `found`. */
static bool replay_some(model_follower *f, const model *m, ny_scan *scan, uint32_t limit, model_digest *found) {
    ny_status status;
    ny_scan_reader *reader = ny_scan_reader_open(scan);
    uint32_t op_column = m->schema->column_count;
    ny_change_op op = NY_CHANGE_INSERT;
    bool fits = true;
    for (ny_rows rows = {.is_paused = true}; (rows.count || rows.is_paused) && found->count < limit;) {
        assert_ok(ny_scan_reader_next(reader, &rows, &status));
        ny_vector columns[MODEL_COLUMN_IDS + 2];
        ny_rows taken = {(uint32_t)NY_MIN(rows.count, limit - found->count), columns, .keys = rows.keys};
        for (uint32_t c = 0; c < op_column + 2; c++) columns[c] = ny_vector_view(&rows.columns[c], 0, taken.count);
        model_digest_rows(found, &taken, op_column + 2);
        for (uint32_t row = 0; row < taken.count; row++) {
            op = (ny_change_op)ny_vector_get(&columns[op_column], row).integer;
            fits &= replay(f, m, &taken, row, op);
        }
        if (taken.count == 0) continue;
        ny_slice last = ny_vector_bytes(rows.keys, taken.count - 1);
        f->cursor.size = 0;
        ny_put_bytes(&f->cursor, last.data, last.size);
        ny_put_u8(&f->cursor, 0);
    }
    f->stops_inside_updates += op == NY_CHANGE_BEFORE;
    ny_scan_reader_close(reader);
    return fits;
}

const char *model_follow(model_follower *f, model *m, ny_tablet *tablet, ny_timestamp now) {
    ny_timestamp horizon = ny_tablet_get_stats(tablet).horizon;
    if (!f->rows) {
        choose_window(f, m, horizon + below(m, (uint32_t)(now - horizon) + 1), now);
        f->rows = read_snapshot(m, tablet, f->start, &f->arena);
    }
    uint32_t ids[MODEL_COLUMN_IDS + 2], limit = 1 + below(m, below(m, 2) ? 6 : 4 * m->key_count);
    ny_predicate window = window_test(f->start, f->end);
    ny_scan_spec spec = every_column(m, below(m, 2) ? f->end : now, ids);
    ids[spec.column_count++] = NY_CHANGE_OP_ID;
    ids[spec.column_count++] = NY_CHANGE_TS_ID;
    spec.predicates = &window;
    spec.predicate_count = 1;
    spec.start_key = ny_buffer_slice(&f->cursor);
    spec.is_changes = spec.ordered = true;
    spec.may_pause = below(m, 2);
    ny_status status;
    ny_scan *scan;
    if (ny_scan_open(tablet, &spec, &scan, &status) != NY_OK) {
        f->rows = NULL;
        f->expiries++;
        return f->start < horizon && strstr(status.message, "history has expired") ? NULL : "a window was refused";
    }
    model_digest expected = expect(m, &spec, f->start, limit), found = {0};
    bool fits = replay_some(f, m, scan, limit, &found);
    ny_scan_close(scan);
    if (f->start < horizon) return "a window below the horizon was read";
    if (found.count != expected.count || found.sum != expected.sum) return "the changes are not the model's";
    if (!fits) return "a change does not fit the row it is of";
    return found.count < limit ? end_window(f, m, tablet, now) : NULL;
}

void model_follower_free(model_follower *follower) {
    ny_arena_free(&follower->arena);
    ny_buffer_free(&follower->cursor);
}
