/* The edge's check of a batch. It works on masks of 64 rows, and looks at single cells only where a cheap test on a
 * whole block of them has failed. */
#include "column/batch.h"
#include "column/format.h"
#include "column/gather.h"
#include "column/key.h"
#include "column/retype.h"

typedef struct {
    const ny_column *column;
    const ny_batch_column *given; /* NULL if left out. */
    bool is_key;
    bool has_limits; /* Its type is narrower than its form. */
    ny_limits limits;
} column_check;

/* A bit per row of the block. */
typedef struct {
    uint64_t inserts, upserts, updates, strict_updates, deletes;
    uint64_t changing; /* Sets a column that an update would change. */
    uint64_t sound;    /* Neither skipped nor refused yet. */
} row_masks;

typedef struct {
    const column_check *columns; /* In schema order. */
    uint32_t column_count, key_count;
    uint32_t first, count;
    row_masks masks[NY_BLOCK_WORDS];
    ny_row_errors *errors;
} block;

static void refuse(block *rows, size_t word, uint64_t mask, ny_row_fault fault, const ny_column *column) {
    mask &= rows->masks[word].sound;
    rows->masks[word].sound &= ~mask;
    for (; mask; mask &= mask - 1) {
        uint32_t row = rows->first + (uint32_t)word * 64 + (uint32_t)__builtin_ctzll(mask);
        NY_PUSH(*rows->errors, (ny_row_error){row, fault, column ? (int32_t)column->id : -1});
    }
}

static void refuse_row(block *rows, uint32_t at, ny_row_fault fault, const ny_column *column) {
    refuse(rows, at / 64, (uint64_t)1 << at % 64, fault, column);
}

static ny_code classify_rows(block *rows, const uint8_t *ops, ny_status *status) {
    for (uint32_t at = 0; at < rows->count; at += 64) {
        const uint8_t *op = ops + rows->first + at;
        uint32_t count = NY_MIN(rows->count - at, 64);
        bool is_uniform = memcmp(op, op + 1, count - 1) == 0;
        uint64_t by_op[NY_OP_UPSERT_IGNORE + 1] = {0};
        for (uint32_t i = 0; i < (is_uniform ? 1 : count); i++) {
            if (!ny_op_is_known(op[i]))
                return ny_fail(status, NY_INVALID_ARGUMENT, "row %u has the unknown operation %d", rows->first + at + i,
                               op[i]);
            by_op[op[i]] |= is_uniform ? ny_low_bits(count) : (uint64_t)1 << i;
        }
        rows->masks[at / 64] = (row_masks){
            .inserts = by_op[NY_OP_INSERT] | by_op[NY_OP_INSERT_IGNORE],
            .upserts = by_op[NY_OP_UPSERT] | by_op[NY_OP_UPSERT_IGNORE],
            .updates = by_op[NY_OP_UPDATE] | by_op[NY_OP_UPDATE_IGNORE],
            .strict_updates = by_op[NY_OP_UPDATE],
            .deletes = by_op[NY_OP_DELETE] | by_op[NY_OP_DELETE_IGNORE],
            .sound = ny_low_bits(count) & ~by_op[NY_OP_SKIP],
        };
    }
    return NY_OK;
}

static uint64_t set_rows(const block *rows, const ny_batch_column *given, size_t word) {
    return !given ? 0 : given->set ? given->set[rows->first / 64 + word] : UINT64_MAX;
}

static ny_code check_auto_increment(const block *rows, const column_check *check, ny_status *status) {
    for (size_t word = 0; word < ny_bitmap_words(rows->count); word++) {
        uint64_t set = set_rows(rows, check->given, word);
        if (rows->masks[word].inserts & set)
            return ny_fail(status, NY_INVALID_ARGUMENT, "an INSERT must not set the auto-incrementing column %s",
                           NY_AUTO_INCREMENTING_NAME);
        if (rows->masks[word].upserts & ~set)
            return ny_fail(status, NY_INVALID_ARGUMENT, "an UPSERT must set the auto-incrementing column %s",
                           NY_AUTO_INCREMENTING_NAME);
    }
    return NY_OK;
}

static void check_presence(block *rows, const column_check *check) {
    const ny_column *column = check->column;
    const ny_batch_column *given = check->given;
    bool is_required = !column->nullable && !column->has_write_default && !column->auto_incrementing;
    for (size_t word = 0; word < ny_bitmap_words(rows->count); word++) {
        row_masks *masks = &rows->masks[word];
        uint64_t set = set_rows(rows, given, word);
        if (is_required) refuse(rows, word, (masks->inserts | masks->upserts) & ~set, NY_ROW_REQUIRED_MISSING, column);
        if (check->is_key) {
            refuse(rows, word, ~set & ~(column->auto_incrementing ? masks->inserts : 0), NY_ROW_KEY_MISSING, column);
        } else {
            if (!column->is_sequence) refuse(rows, word, masks->deletes & set, NY_ROW_DELETE_WITH_VALUE, column);
            if (column->immutable) refuse(rows, word, masks->strict_updates & set, NY_ROW_IMMUTABLE, column);
            else masks->changing |= set;
        }
        if (given && given->values.has_nulls && !column->nullable)
            refuse(rows, word, set & ~given->values.validity[rows->first / 64 + word], NY_ROW_NULL_IN_NOT_NULL, column);
    }
}

static bool gives_value(const ny_batch_column *given, uint32_t row) {
    return given && ny_batch_sets(given, row) && !ny_vector_is_null(&given->values, row);
}

/* Shifted by the minimum, a cell is inside exactly if neither it nor its distance to the maximum has its top bit set.
 * That takes no comparison, so it vectorises on every CPU. */
#define DEFINE_ALL_INSIDE(name, type)                                                                                  \
    static bool name(const void *cells, size_t count, ny_limits limits) {                                              \
        type min = (type)limits.min, max = (type)limits.max, bits = 0;                                                 \
        for (size_t i = 0; i < count; i++) {                                                                           \
            type cell = ((const type *)cells)[i];                                                                      \
            bits |= (type)((type)(cell - min) | (type)(max - cell));                                                   \
        }                                                                                                              \
        return bits >> (8 * sizeof bits - 1) == 0;                                                                     \
    }
DEFINE_ALL_INSIDE(all_inside_8, uint8_t)
DEFINE_ALL_INSIDE(all_inside_32, uint32_t)
DEFINE_ALL_INSIDE(all_inside_64, uint64_t)

static bool all_inside_128(const ny_int128 *cells, size_t count, ny_limits limits) {
    bool inside = true;
    for (size_t i = 0; i < count; i++) inside &= cells[i] >= limits.min && cells[i] <= limits.max;
    return inside;
}

static bool all_inside(const block *rows, const column_check *check) {
    const ny_vector *values = &check->given->values;
    const void *cells = (const uint8_t *)values->values + rows->first * ny_physical_width(values->physical);
    switch (values->physical) {
    case NY_I8: return all_inside_8(cells, rows->count, check->limits);
    case NY_I32: return all_inside_32(cells, rows->count, check->limits);
    case NY_I64: return all_inside_64(cells, rows->count, check->limits);
    default: return all_inside_128(cells, rows->count, check->limits);
    }
}

static void check_limits(block *rows, const column_check *check) {
    if (!check->given || !check->has_limits || all_inside(rows, check)) return;
    for (uint32_t at = 0; at < rows->count; at++) {
        if (!gives_value(check->given, rows->first + at)) continue;
        ny_int128 cell = ny_vector_get(&check->given->values, rows->first + at).integer;
        if (cell < check->limits.min || cell > check->limits.max)
            refuse_row(rows, at, NY_ROW_VALUE_OUT_OF_RANGE, check->column);
    }
}

static bool default_fits_guard(const ny_column *column) {
    ny_conversion conversion = ny_conversion_between(column->type, column->guard->type);
    ny_value value = ny_column_write_default(column);
    return value.is_null ? column->guard->nullable : ny_conversion_apply(&conversion, &value, &(ny_label){0});
}

static void check_guard(block *rows, const column_check *check) {
    const ny_column *column = check->column;
    if (!column->guard || NY_PLANTED("writes_pass_guards")) return;
    bool is_required = !default_fits_guard(column);
    for (size_t word = 0; is_required && word < ny_bitmap_words(rows->count); word++) {
        uint64_t inserting = rows->masks[word].inserts | rows->masks[word].upserts;
        refuse(rows, word, inserting & ~set_rows(rows, check->given, word), NY_ROW_MISFITS_GUARD, column);
    }
    for (uint32_t row = rows->first, end = row + rows->count; check->given && row < end; row++) {
        row = ny_cells_find_misfit(column, *column->guard, &check->given->values, row, end);
        if (row < end && ny_batch_sets(check->given, row))
            refuse_row(rows, row - rows->first, NY_ROW_MISFITS_GUARD, column);
    }
}

/* No cell of the block is larger than this. */
static size_t cell_bytes_bound(const block *rows, const column_check *check) {
    if (!check->given || check->given->values.physical != NY_BYTES)
        return ny_physical_width(ny_type_physical(check->column->type));
    const uint32_t *offsets = (const uint32_t *)check->given->values.values + rows->first;
    uint32_t bits = 0;
    for (size_t at = 0; at < rows->count; at++) bits |= offsets[at + 1] - offsets[at];
    return bits;
}

static ny_slice given_string(const column_check *check, uint32_t row) {
    return gives_value(check->given, row) ? ny_vector_bytes(&check->given->values, row) : (ny_slice){0};
}

static void check_row_size(block *rows, uint32_t at) {
    size_t key_bytes = 0, row_bytes = 0;
    for (uint32_t i = 0; i < rows->column_count; i++) {
        const column_check *check = &rows->columns[i];
        size_t width = ny_physical_width(ny_type_physical(check->column->type));
        ny_slice string = width ? (ny_slice){0} : given_string(check, rows->first + at);
        if (string.size > NY_CELL_BYTES_MAX) refuse_row(rows, at, NY_ROW_CELL_TOO_LARGE, check->column);
        if (check->is_key) key_bytes += width ? width : ny_key_string_bytes(string, i + 1 == rows->key_count);
        row_bytes += width + string.size;
    }
    if (key_bytes > NY_KEY_BYTES_MAX) refuse_row(rows, at, NY_ROW_KEY_TOO_LARGE, NULL);
    if (row_bytes > NY_ROW_BYTES_MAX) refuse_row(rows, at, NY_ROW_TOO_LARGE, NULL);
}

static void check_sizes(block *rows) {
    size_t cell_bound = 0, key_bound = 0, row_bound = 0;
    for (uint32_t i = 0; i < rows->column_count; i++) {
        size_t bound = cell_bytes_bound(rows, &rows->columns[i]);
        cell_bound = NY_MAX(cell_bound, bound);
        row_bound += bound;
        if (rows->columns[i].is_key) key_bound += 2 * bound + 2; /* If every byte needs an escape. */
    }
    if (cell_bound <= NY_CELL_BYTES_MAX && key_bound <= NY_KEY_BYTES_MAX && row_bound <= NY_ROW_BYTES_MAX) return;
    for (uint32_t at = 0; at < rows->count; at++) check_row_size(rows, at);
}

static ny_code check_block(block *rows, const uint8_t *ops, ny_status *status) {
    const column_check *last_key = &rows->columns[rows->key_count - 1];
    ny_code code = classify_rows(rows, ops, status);
    if (code == NY_OK && last_key->column->auto_incrementing) code = check_auto_increment(rows, last_key, status);
    if (code != NY_OK) return code;
    for (uint32_t i = 0; i < rows->column_count; i++) {
        check_presence(rows, &rows->columns[i]);
        check_limits(rows, &rows->columns[i]);
        check_guard(rows, &rows->columns[i]);
    }
    check_sizes(rows);
    for (size_t word = 0; word < ny_bitmap_words(rows->count); word++)
        refuse(rows, word, rows->masks[word].updates & ~rows->masks[word].changing, NY_ROW_NOTHING_UPDATED, NULL);
    return NY_OK;
}

static ny_code match_columns(const ny_batch *batch, const ny_schema *schema, column_check *checks, ny_status *status) {
    for (uint32_t i = 0; i < schema->column_count; i++) {
        ny_type type = schema->columns[i].type;
        checks[i] = (column_check){.column = &schema->columns[i], .is_key = i < schema->key_count};
        checks[i].has_limits = type.kind == NY_BOOL || type.kind == NY_DATE || ny_type_is_decimal(type);
        if (checks[i].has_limits) checks[i].limits = ny_type_limits(type);
    }
    for (uint32_t i = 0; i < batch->column_count; i++) {
        const ny_batch_column *given = &batch->columns[i];
        int index = ny_schema_find_id(schema, given->id);
        if (index < 0) return ny_fail(status, NY_INVALID_ARGUMENT, "the table has no column with id %u", given->id);
        const ny_column *column = &schema->columns[index];
        const char *problem = NULL;
        if (checks[index].given) problem = "is given twice";
        else if (given->values.physical != ny_type_physical(column->type)) problem = "has cells of another type";
        else if (given->values.dictionary) problem = "has a dictionary";
        else if (given->values.count != batch->row_count) problem = "does not have one cell for each row";
        if (problem)
            return ny_fail(status, NY_INVALID_ARGUMENT, "column %s %s", ny_quote_text(column->name).text, problem);
        checks[index].given = given;
    }
    return NY_OK;
}

static ny_code check_expiry(const ny_batch *batch, const ny_schema *schema, ny_status *status) {
    int index = ny_schema_find_id(schema, batch->expiry.column_id);
    bool is_sound = index >= 0 && ny_type_is_time(schema->columns[index].type);
    for (uint32_t row = 0; is_sound && row < batch->row_count; row++) is_sound = batch->ops[row] == NY_OP_DELETE_IGNORE;
    return is_sound ? NY_OK : ny_fail(status, NY_INVALID_ARGUMENT, "an expiry takes a column of times, and deletes");
}

static int order_by_row(const void *a, const void *b) {
    uint32_t left = ((const ny_row_error *)a)->row, right = ((const ny_row_error *)b)->row;
    return (left > right) - (left < right);
}

ny_code ny_batch_check(const ny_batch *batch, const ny_schema *schema, ny_row_errors *errors, ny_status *status) {
    column_check *checks = NY_NEW_ARRAY(column_check, schema->column_count);
    block rows = {
        .columns = checks, .column_count = schema->column_count, .key_count = schema->key_count, .errors = errors};
    size_t earlier = errors->count;
    ny_code code = match_columns(batch, schema, checks, status);
    if (code == NY_OK && batch->expiry.is_set) code = check_expiry(batch, schema, status);
    for (; code == NY_OK && rows.first < batch->row_count; rows.first += rows.count) {
        rows.count = NY_MIN(batch->row_count - rows.first, (uint32_t)NY_BLOCK_ROWS);
        code = check_block(&rows, batch->ops, status);
    }
    free(checks);
    if (code != NY_OK) errors->count = earlier;
    if (errors->count > earlier)
        qsort(errors->items + earlier, errors->count - earlier, sizeof(ny_row_error), order_by_row);
    return code;
}
