#include "tablet/model.h"

#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "column/key.h"
#include "column/retype.h"
#include "testing.h"

/* The first seven can be keys. */
static const ny_type types[] = {{.kind = NY_INT16},  {.kind = NY_INT32},  {.kind = NY_INT64}, {NY_DECIMAL128, 38, 2, 0},
                                {.kind = NY_STRING}, {.kind = NY_BINARY}, {.kind = NY_DATE},  {.kind = NY_INT8},
                                {.kind = NY_BOOL},   {.kind = NY_FLOAT},  {.kind = NY_DOUBLE}};
enum { KEY_TYPES = 7 };

static uint32_t below(model *m, uint32_t bound) {
    return ny_random_below(&m->random, bound);
}

/* The n-th value of a type, for n below 20,000. Values of key types rise with n. */
static ny_value nth_value(model *m, ny_type type, uint32_t n) {
    static const double odd[] = {0.0, -0.0, NAN, INFINITY, -INFINITY, 1e-300};
    double real = n < NY_COUNT(odd) ? odd[n] : n / 4.0 - 10;
    switch (type.kind) {
    case NY_BOOL: return (ny_value){.integer = n % 2};
    case NY_INT8: return (ny_value){.integer = (int)(n % 256) - 128};
    case NY_INT64: return (ny_value){.integer = ((ny_int128)n - 50) * 400000000000000};
    case NY_DECIMAL128: return (ny_value){.integer = ((ny_int128)n - 50) * ((ny_int128)1 << 100)};
    case NY_FLOAT: return (ny_value){.f32 = (float)real};
    case NY_DOUBLE: return (ny_value){.f64 = real};
    case NY_STRING:
    case NY_BINARY: {
        /* In pairs that differ by a trailing zero byte, after a long common prefix; the first is empty. */
        char text[40] = {0};
        size_t size = n ? (size_t)snprintf(text, sizeof text, "a common prefix %05u", n / 2) + n % 2 : 0;
        return (ny_value){.bytes = {ny_arena_copy(&m->arena, text, size), size}};
    }
    default: return (ny_value){.integer = (int)n - 50};
    }
}

static ny_value random_value(model *m, const ny_column *column) {
    return nth_value(m, column->type, below(m, column->id % 2 ? 12 : 3000));
}

static ny_column random_column(model *m, bool is_key, bool is_added) {
    ny_column column = {.id = m->next_column_id++, .type = types[below(m, is_key ? KEY_TYPES : NY_COUNT(types))]};
    char name[16];
    column.name = ny_arena_text(&m->arena, name, (size_t)snprintf(name, sizeof name, "c%u", column.id));
    if (is_key) return column;
    column.nullable = below(m, 3) != 0;
    column.immutable = below(m, 16) == 0;
    column.has_read_default = column.has_write_default = below(m, 2) || (is_added && !column.nullable);
    if (column.has_read_default) column.read_default = column.write_default = random_value(m, &column);
    return column;
}

static void set_schema(model *m, const ny_column *columns, uint32_t count, uint32_t key_count) {
    ny_status status;
    const ny_schema *old = m->schema;
    assert_ok(
        ny_schema_create(&(ny_schema){old ? old->version + 1 : 0, key_count, count, columns}, &m->schema, &status));
    ny_schema_release(old);
}

void model_init(model *m, uint64_t seed, uint32_t key_count) {
    *m = (model){.random = ny_random_seeded(seed), .key_count = key_count, .keys = NY_NEW_ARRAY(model_key, key_count)};
    ny_column columns[MODEL_COLUMN_IDS] = {0};
    uint32_t key_columns = 1 + below(m, MODEL_KEY_COLUMNS_MAX), count = key_columns + below(m, 5);
    for (uint32_t c = 0; c < count; c++) columns[c] = random_column(m, c < key_columns, false);
    set_schema(m, columns, count, key_columns);
    uint32_t radix = below(m, 4) ? 2 + below(m, 30) : 1500;
    for (uint32_t k = 0; k < key_count; k++)
        for (uint32_t c = key_columns, rest = k; c-- > 0; rest /= radix)
            m->keys[k].cells[c] = nth_value(m, columns[c].type, c ? rest % radix : rest);
    ny_buffer key = {0};
    for (uint32_t k = 0; k < key_count; k++, key.size = 0) {
        for (uint32_t c = 0; c < key_columns; c++)
            ny_key_append_value(&key, ny_type_physical(columns[c].type), m->keys[k].cells[c], c + 1 == key_columns);
        m->keys[k].encoded = (ny_slice){ny_arena_copy(&m->arena, key.data, key.size), key.size};
    }
    ny_buffer_free(&key);
}

void model_free(model *m) {
    for (uint32_t k = 0; k < m->key_count; k++) {
        free(m->keys[k].versions.items);
        free(m->keys[k].deletes.items);
    }
    free(m->keys);
    ny_schema_release(m->schema);
    ny_arena_free(&m->arena);
}

void model_alter(model *m) {
    ny_column columns[MODEL_COLUMN_IDS];
    uint32_t count = m->schema->column_count, key_count = m->schema->key_count;
    memcpy(columns, m->schema->columns, count * sizeof *columns);
    uint32_t choice = below(m, 4), c = key_count + below(m, count - key_count);
    if (choice < 2 && m->next_column_id < MODEL_COLUMN_IDS) {
        columns[count++] = random_column(m, false, true);
    } else if (choice == 2 && c < count && !columns[c].is_sequence) {
        memmove(columns + c, columns + c + 1, (--count - c) * sizeof *columns);
    } else if (c < count) {
        columns[c].has_write_default = true;
        columns[c].write_default = random_value(m, &columns[c]);
    }
    set_schema(m, columns, count, key_count);
}

static void convert_cells(model *m, uint32_t column_id, ny_conversion conversion) {
    for (model_key *key = m->keys; key < m->keys + m->key_count; key++) {
        for (model_version *v = key->versions.items; v && v < key->versions.items + key->versions.count; v++) {
            if (!v->cells || column_id >= v->id_end) continue;
            ny_value *cell = (ny_value *)&v->cells[column_id];
            ny_label room;
            (void)ny_conversion_apply(&conversion, cell, &room);
            *cell = ny_value_copy(conversion.to_physical, *cell, &m->arena);
        }
    }
}

void model_retype(model *m) {
    static const ny_type more_types[] = {
        {NY_DECIMAL32, 5, 0, 0}, {NY_DECIMAL32, 9, 2, 0}, {NY_DECIMAL64, 18, 4, 0}, {.kind = NY_UNIXTIME_MICROS}};
    ny_column columns[MODEL_COLUMN_IDS];
    uint32_t count = m->schema->column_count, key_count = m->schema->key_count;
    memcpy(columns, m->schema->columns, count * sizeof *columns);
    ny_column *column = &columns[key_count + below(m, count - key_count)];
    ny_status status;
    for (bool is_changed = count == key_count; !is_changed;) {
        ny_type before = column->type;
        ny_type type = below(m, 4) ? types[below(m, NY_COUNT(types))] : more_types[below(m, NY_COUNT(more_types))];
        ny_column_shape shape = {type, column->nullable || below(m, 4) == 0, m->schema->version + 1};
        if (ny_column_check_change(column, false, shape, &status) != NY_OK) continue;
        is_changed = ny_column_change(column, shape, &m->arena, &status) == NY_OK;
        if (is_changed) convert_cells(m, column->id, ny_conversion_between(before, type));
        else column->has_write_default = false;
    }
    set_schema(m, columns, count, key_count);
}

void model_forget_deletes(model *m, ny_timestamp before) {
    for (model_key *key = m->keys; key < m->keys + m->key_count; key++) {
        size_t kept = 0;
        for (size_t i = 0; i < key->deletes.count; i++)
            if (key->deletes.items[i].timestamp >= before) key->deletes.items[kept++] = key->deletes.items[i];
        key->deletes.count = kept;
    }
}

static bool can_be_sequence(const ny_column *column) {
    return ny_physical_is_integer(ny_type_physical(column->type)) && column->type.kind != NY_BOOL && !column->immutable;
}

void model_choose_sequence(model *m) {
    ny_column columns[MODEL_COLUMN_IDS];
    uint32_t count = m->schema->column_count, key_count = m->schema->key_count, chosen = UINT32_MAX;
    memcpy(columns, m->schema->columns, count * sizeof *columns);
    bool takes_none = ny_schema_sequence(m->schema) && below(m, 4) == 0;
    for (uint32_t c = key_count; c < count; c++) {
        if (!takes_none && !columns[c].is_sequence && can_be_sequence(&columns[c])) chosen = c;
        columns[c].is_sequence = false;
    }
    while (!takes_none && chosen == UINT32_MAX && m->next_column_id < MODEL_COLUMN_IDS) {
        columns[count] = random_column(m, false, true);
        if (can_be_sequence(&columns[count])) chosen = count++;
        else m->next_column_id--;
    }
    if (chosen != UINT32_MAX) columns[chosen].is_sequence = true;
    set_schema(m, columns, count, key_count);
    model_forget_deletes(m, NY_TIMESTAMP_MAX);
}

static const model_version *version_at(const model_key *key, ny_timestamp snapshot) {
    for (size_t i = key->versions.count; i-- > 0;)
        if (key->versions.items[i].timestamp < snapshot)
            return key->versions.items[i].cells ? &key->versions.items[i] : NULL;
    return NULL;
}

ny_value model_version_cell(const model_version *version, const ny_column *column) {
    return column->id < version->id_end ? version->cells[column->id] : ny_column_read_default(column);
}

bool model_cell(const model *m, uint32_t key, ny_timestamp snapshot, const ny_column *column, ny_value *cell) {
    const model_version *version = version_at(&m->keys[key], snapshot);
    if (version) *cell = model_version_cell(version, column);
    return version;
}

static void add_version(model *m, model_key *key, ny_timestamp timestamp, const ny_batch *batch, uint32_t row) {
    const model_version *old = version_at(key, NY_TIMESTAMP_MAX);
    ny_value *cells = ny_arena_alloc(&m->arena, m->next_column_id * sizeof *cells);
    uint32_t patched_ids = 0, patched_count = 0;
    for (uint32_t c = 0; c < m->schema->column_count; c++) {
        const ny_column *column = &m->schema->columns[c];
        ny_value value = old ? model_version_cell(old, column) : ny_column_write_default(column);
        for (uint32_t i = 0; i < batch->column_count; i++) {
            const ny_batch_column *given = &batch->columns[i];
            if (given->id != column->id || !ny_batch_sets(given, row) || (old && column->immutable)) continue;
            value = ny_vector_get(&given->values, row);
            patched_count++;
            if (c >= m->schema->key_count) patched_ids |= 1U << column->id;
        }
        cells[column->id] = ny_value_copy(ny_type_physical(column->type), value, &m->arena);
    }
    if (!old || (patched_ids && patched_count == m->schema->column_count)) patched_ids = UINT32_MAX;
    NY_PUSH(key->versions, (model_version){timestamp, cells, patched_ids, m->next_column_id});
}

static int32_t immutable_column_set(const model *m, const ny_batch *batch, uint32_t row) {
    for (uint32_t i = 0; i < batch->column_count; i++)
        if (m->schema->columns[ny_schema_find_id(m->schema, batch->columns[i].id)].immutable &&
            ny_batch_sets(&batch->columns[i], row))
            return (int32_t)batch->columns[i].id;
    return -1;
}

static void apply_row(model *m, model_key *key, ny_timestamp timestamp, const ny_batch *batch, uint32_t row,
                      ny_row_errors *errors, ny_write_counts *counts) {
    ny_op op = batch->ops[row];
    bool exists = version_at(key, NY_TIMESTAMP_MAX), ignores = op >= NY_OP_INSERT_IGNORE;
    bool inserts = op == NY_OP_INSERT || op == NY_OP_INSERT_IGNORE,
         upserts = op == NY_OP_UPSERT || op == NY_OP_UPSERT_IGNORE;
    ny_op_kind kind = ny_op_kind_of(op);
    if (!upserts && exists == inserts) {
        counts->by_kind[kind].errors_ignored += ignores;
        if (ignores) counts->ignored++;
        else NY_PUSH(*errors, (ny_row_error){row, exists ? NY_ROW_ALREADY_PRESENT : NY_ROW_NOT_FOUND, -1});
    } else if (op == NY_OP_DELETE || op == NY_OP_DELETE_IGNORE) {
        NY_PUSH(key->versions, (model_version){.timestamp = timestamp});
        counts->deleted++;
        counts->by_kind[kind].succeeded++;
    } else if (exists && !ignores && immutable_column_set(m, batch, row) >= 0) {
        NY_PUSH(*errors, (ny_row_error){row, NY_ROW_IMMUTABLE, immutable_column_set(m, batch, row)});
    } else {
        add_version(m, key, timestamp, batch, row);
        *(exists ? &counts->updated : &counts->inserted) += 1;
        counts->by_kind[kind].succeeded++;
        counts->by_kind[kind].errors_ignored += exists && immutable_column_set(m, batch, row) >= 0;
    }
}

static bool is_lower(ny_value a, ny_value b) {
    return !b.is_null && (a.is_null || a.integer < b.integer);
}

/* A write must not be below the row nor below any delete, though a tablet looks at only one of them. */
static void apply_row_in_sequence(model *m, model_key *key, ny_timestamp timestamp, const ny_batch *batch, uint32_t row,
                                  ny_row_errors *errors, ny_write_counts *counts) {
    const ny_column *column = ny_schema_sequence(m->schema);
    const ny_batch_column *given = ny_batch_find(batch, column->id);
    const model_version *stored = version_at(key, NY_TIMESTAMP_MAX);
    bool deletes = ny_op_kind_of(batch->ops[row]) == NY_DELETES, is_given = given && ny_batch_sets(given, row);
    if (!is_given && !stored && !ny_op_may_insert(batch->ops[row])) {
        apply_row(m, key, timestamp, batch, row, errors, counts);
        return;
    }
    ny_value sequence = is_given ? ny_vector_get(&given->values, row)
                        : stored ? model_version_cell(stored, column)
                                 : ny_column_write_default(column);
    bool is_late = stored && is_lower(sequence, model_version_cell(stored, column));
    for (size_t i = 0; i < key->deletes.count; i++)
        is_late |= is_lower(sequence, (ny_value){.integer = key->deletes.items[i].sequence});
    counts->late += is_late;
    if (is_late) return;
    if (deletes && !sequence.is_null) NY_PUSH(key->deletes, (model_delete){timestamp, sequence.integer});
    if (deletes && !stored) {
        counts->ignored++;
        counts->by_kind[NY_DELETES].errors_ignored++;
    } else {
        apply_row(m, key, timestamp, batch, row, errors, counts);
    }
}

/* Sequences rise slowly, so that writes go on winning, tying and losing. */
static ny_value random_cell(model *m, const ny_column *column) {
    return column->is_sequence ? nth_value(m, column->type, m->write_count / 2 + below(m, 50))
                               : random_value(m, column);
}

static void fill_column(model *m, uint32_t c, const uint8_t *ops, const uint32_t *keys, uint32_t count, bool dense,
                        ny_batch_column *out) {
    const ny_column *column = &m->schema->columns[c];
    uint64_t *set = ny_arena_alloc(&m->arena, ny_bitmap_words(count) * sizeof *set);
    memset(set, 0, ny_bitmap_words(count) * sizeof *set);
    *out = (ny_batch_column){.id = column->id, .values.physical = ny_type_physical(column->type)};
    for (uint32_t row = 0; row < count; row++) {
        bool is_key = c < m->schema->key_count, deletes = ops[row] == NY_OP_DELETE || ops[row] == NY_OP_DELETE_IGNORE;
        bool sets = is_key || ((!deletes || column->is_sequence) && (dense || below(m, 3)));
        ny_value value = is_key ? m->keys[keys[row]].cells[c] : random_cell(m, column);
        ny_vector_append_value(&out->values,
                               column->nullable && below(m, 6) == 0 ? (ny_value){.is_null = true} : value);
        ny_bit_put(set, row, sets);
        if (!sets) out->set = set;
    }
}

uint32_t *model_make_batch(model *m, ny_buffer *encoded) {
    static const uint8_t all_ops[] = {NY_OP_INSERT, NY_OP_UPSERT,        NY_OP_UPSERT,        NY_OP_UPDATE,
                                      NY_OP_UPDATE, NY_OP_INSERT_IGNORE, NY_OP_UPDATE_IGNORE, NY_OP_UPSERT_IGNORE,
                                      NY_OP_DELETE, NY_OP_DELETE_IGNORE};
    uint32_t count = 1 + below(m, below(m, 3) ? 30 : m->key_count);
    /* Keys come in order, from all over, or from a few, so that they repeat. */
    uint32_t style = below(m, 3), first = below(m, m->key_count), spread = style == 1 ? m->key_count : 1 + below(m, 40);
    bool one_op = below(m, 2), dense = below(m, 2);
    bool is_import = m->inserts_in_order && below(m, 8);
    uint8_t *ops = ny_alloc(count);
    uint32_t *keys = ny_alloc(count * sizeof *keys);
    for (uint32_t row = 0; row < count; row++) {
        ops[row] = row && one_op ? ops[0] : all_ops[below(m, NY_COUNT(all_ops))];
        keys[row] = (first + (style == 0 ? row : below(m, spread))) % m->key_count;
        if (is_import) {
            ops[row] = style ? NY_OP_UPSERT : NY_OP_INSERT_IGNORE;
            keys[row] = (first + row) % m->key_count;
        }
    }
    ny_batch_column columns[MODEL_COLUMN_IDS];
    ny_batch batch = {m->schema->version, count, ops, 0, columns, {0}};
    bool every_column = below(m, 2) || is_import;
    for (uint32_t c = 0; c < m->schema->column_count; c++)
        if (c < m->schema->key_count || every_column || below(m, 2))
            fill_column(m, c, ops, keys, count, dense || is_import, &columns[batch.column_count++]);

    ny_status status;
    ny_row_errors refused = {0};
    assert_ok(ny_batch_check(&batch, m->schema, &refused, &status));
    for (size_t i = 0; i < refused.count; i++) ops[refused.items[i].row] = NY_OP_SKIP;
    for (uint32_t row = 0; m->is_spared && row < count; row++)
        if (m->is_spared[keys[row]]) ops[row] = NY_OP_SKIP;
    m->write_count++;
    ny_batch_encode(&batch, NULL, count, encoded);
    for (uint32_t i = 0; i < batch.column_count; i++) ny_vector_free(&columns[i].values);
    free(refused.items);
    free(ops);
    return keys;
}

void model_apply_row(model *m, model_key *key, ny_timestamp timestamp, const ny_batch *batch, uint32_t row,
                     ny_row_errors *errors, ny_write_counts *counts) {
    if (ny_schema_sequence(m->schema)) apply_row_in_sequence(m, key, timestamp, batch, row, errors, counts);
    else apply_row(m, key, timestamp, batch, row, errors, counts);
}

void model_write(model *m, ny_timestamp timestamp, ny_buffer *encoded, ny_row_errors *errors, ny_write_counts *counts) {
    ny_status status;
    ny_batch batch;
    uint32_t *keys = model_make_batch(m, encoded);
    assert_ok(ny_batch_decode(ny_buffer_slice(encoded), &batch, &status));
    *counts = (ny_write_counts){0};
    for (uint32_t row = 0; row < batch.row_count; row++)
        if (batch.ops[row] != NY_OP_SKIP)
            model_apply_row(m, &m->keys[keys[row]], timestamp, &batch, row, errors, counts);
    m->live_rows += counts->inserted - counts->deleted;
    free(batch.columns);
    free(keys);
}

static ny_value likely_value(model *m, uint32_t c) {
    return c < m->schema->key_count ? m->keys[below(m, m->key_count)].cells[c]
                                    : random_value(m, &m->schema->columns[c]);
}

static ny_predicate random_predicate(model *m) {
    uint32_t c = below(m, m->schema->column_count);
    ny_predicate predicate = {.column_id = m->schema->columns[c].id};
    predicate.kind = below(m, 2) ? NY_IN_RANGE : (ny_predicate_kind)below(m, NY_IS_NOT_NULL + 1);
    predicate.lower = (ny_bound){(ny_bound_kind)below(m, 3), likely_value(m, c)};
    predicate.upper = (ny_bound){(ny_bound_kind)below(m, 3), likely_value(m, c)};
    predicate.value_count = 1 + below(m, 6);
    ny_value *values = ny_arena_alloc(&m->arena, predicate.value_count * sizeof *values);
    for (uint32_t i = 0; i < predicate.value_count; i++) values[i] = likely_value(m, c);
    predicate.values = values;
    return predicate;
}

ny_scan_spec model_scan(model *m, ny_timestamp horizon, ny_timestamp snapshot) {
    uint32_t *ids = ny_arena_alloc(&m->arena, MODEL_COLUMN_IDS * sizeof *ids);
    ny_predicate *predicates = ny_arena_alloc(&m->arena, (MODEL_KEY_COLUMNS_MAX + 2) * sizeof *predicates);
    ny_scan_spec spec = {.snapshot = snapshot, .column_ids = ids, .predicates = predicates};
    spec.allow_dictionaries = below(m, 2);
    if (below(m, 4) == 0) spec.start_key = m->keys[below(m, m->key_count)].encoded;
    if (below(m, 4) == 0) spec.stop_key = m->keys[below(m, m->key_count)].encoded;
    spec.ordered = below(m, 2);
    spec.is_diff = spec.ordered && below(m, 2);
    uint32_t reach = below(m, 2) ? 5 : 1000;
    spec.diff_start = snapshot - below(m, (uint32_t)NY_MIN(snapshot - horizon + 1, reach));
    bool every_column = below(m, 2);
    for (uint32_t c = m->schema->column_count; c-- > 0;)
        if (every_column || below(m, 2)) ids[spec.column_count++] = m->schema->columns[c].id;
    const model_key *key = &m->keys[below(m, m->key_count)];
    spec.rows_wanted = (uint64_t)(key - m->keys) % 2 * (1 + spec.diff_start % 9); /* A tablet gives all rows even so. */
    for (uint32_t c = 0, prefix = below(m, 3) ? 0 : 1 + below(m, 4); c < prefix && c < m->schema->key_count; c++)
        predicates[spec.predicate_count++] = (ny_predicate){
            .column_id = c, .lower = {NY_INCLUSIVE, key->cells[c]}, .upper = {NY_INCLUSIVE, key->cells[c]}};
    for (uint32_t left = below(m, 2) ? 0 : 1 + below(m, 2); left; left--)
        predicates[spec.predicate_count++] = random_predicate(m);
    return spec;
}

static bool within(ny_physical physical, ny_value value, ny_bound bound, int side) {
    if (bound.kind == NY_UNBOUNDED) return true;
    int order = ny_value_compare(physical, value, bound.value);
    return order == 0 ? bound.kind == NY_INCLUSIVE : (order > 0) == (side > 0);
}

bool model_passes(const ny_predicate *predicate, ny_physical physical, ny_value value) {
    if (value.is_null || predicate->kind == NY_IS_NULL) return value.is_null && predicate->kind == NY_IS_NULL;
    if (predicate->kind == NY_IS_NOT_NULL) return true;
    if (predicate->kind == NY_IN_RANGE)
        return within(physical, value, predicate->lower, 1) && within(physical, value, predicate->upper, -1);
    bool listed = false;
    for (uint32_t i = 0; i < predicate->value_count; i++)
        listed |= ny_value_compare(physical, value, predicate->values[i]) == 0;
    return listed == (predicate->kind == NY_IN_LIST);
}

uint64_t model_mix(uint64_t hash, ny_physical physical, ny_value value) {
    if (value.is_null) return hash * 31 + 1;
    if (physical == NY_BYTES) return ny_checksum(value.bytes, hash);
    return ny_checksum((ny_slice){(const uint8_t *)&value.integer, ny_physical_width(physical)}, hash);
}

static const ny_column *column_by_id(const model *m, uint32_t id) {
    return &m->schema->columns[ny_schema_find_id(m->schema, id)];
}

/* The version that a scan gives for a key, if any. */
static const model_version *version_for(const model *m, const model_key *key, const ny_scan_spec *spec,
                                        bool *is_deleted) {
    if (ny_slice_compare(key->encoded, spec->start_key) < 0) return NULL;
    if (spec->stop_key.size && ny_slice_compare(key->encoded, spec->stop_key) >= 0) return NULL;
    const model_version *version = version_at(key, spec->snapshot);
    *is_deleted = !version;
    if (!spec->is_diff) return version;
    if (!version) return version_at(key, spec->diff_start);
    uint32_t patched_ids = 0;
    for (const model_version *v = key->versions.items; v <= version; v++)
        if (v->timestamp >= spec->diff_start) patched_ids |= v->patched_ids;
    for (uint32_t c = 0; c < m->schema->column_count; c++)
        if (patched_ids >> m->schema->columns[c].id & 1) return version;
    return NULL;
}

model_digest model_expect(const model *m, const ny_scan_spec *spec) {
    model_digest digest = {0};
    for (uint32_t k = 0; k < m->key_count; k++) {
        bool is_deleted = false;
        const model_version *version = version_for(m, &m->keys[k], spec, &is_deleted);
        bool matches = version;
        for (uint32_t i = 0; i < spec->predicate_count && matches; i++) {
            const ny_column *column = column_by_id(m, spec->predicates[i].column_id);
            matches =
                model_passes(&spec->predicates[i], ny_type_physical(column->type), model_version_cell(version, column));
        }
        if (!matches) continue;
        uint64_t hash = spec->ordered ? ny_checksum(m->keys[k].encoded, 2 * digest.count + is_deleted) : 0;
        for (uint32_t i = 0; i < spec->column_count; i++) {
            const ny_column *column = column_by_id(m, spec->column_ids[i]);
            hash = model_mix(hash, ny_type_physical(column->type), model_version_cell(version, column));
        }
        digest.count++;
        digest.sum += hash;
    }
    return digest;
}

void model_digest_rows(model_digest *digest, const ny_rows *rows, uint32_t column_count) {
    for (uint32_t c = 0; c < column_count; c++) NY_ASSERT(rows->columns[c].count == rows->count);
    for (uint32_t row = 0; row < rows->count; row++) {
        bool is_deleted = rows->is_deleted && ny_vector_get(rows->is_deleted, row).integer;
        uint64_t hash =
            rows->keys ? ny_checksum(ny_vector_bytes(rows->keys, row), 2 * (digest->count + row) + is_deleted) : 0;
        for (uint32_t c = 0; c < column_count; c++)
            hash = model_mix(hash, rows->columns[c].physical, ny_vector_get(&rows->columns[c], row));
        digest->sum += hash;
    }
    digest->count += rows->count;
}
