/* Reading rows. One pass finds where each row starts; then each column that is used is gathered in a loop of its own,
 * so the work follows the cells that were sent and not the width of the table. */
#include "rpc/convert/row_ops.h"

#include "rpc/message.h"

enum { STRING_CELL_BYTES = 16 }; /* An offset into the indirect data, and a size. */

static size_t wire_width(ny_physical physical) {
    return physical == NY_BYTES ? STRING_CELL_BYTES : ny_physical_width(physical);
}

static bool has_bit(const uint8_t *bitmap, uint32_t at) {
    return bitmap[at / 8] >> (at % 8) & 1;
}

typedef struct {
    uint32_t bitmaps, next_cell; /* Offsets into the rows. */
} row_place;

typedef struct {
    const ny_row_layout *layout;
    ny_slice rows, indirect;
    size_t bitmap_bytes;
    NY_ARRAY(row_place) places;
    uint8_t *set_by_any, *filled_by_all; /* Bitmaps of columns. A cell is filled if it is set and not NULL. */
    size_t bytes, bytes_max;             /* That the batch takes, and may. */
    ny_arena *arena;
} decoder;

static bool is_null(const decoder *self, const uint8_t *bitmaps, uint32_t column) {
    return self->layout->has_null_bitmap && has_bit(bitmaps + self->bitmap_bytes, column);
}

/* Notes which columns a row with these bitmaps uses, and returns the size of its cells. */
static size_t note_shape(decoder *self, const uint8_t *bitmaps) {
    const ny_row_layout *layout = self->layout;
    size_t size = 0;
    for (size_t at = 0; at < self->bitmap_bytes; at++) {
        unsigned set = bitmaps[at] & ((1U << NY_MIN(layout->column_count - at * 8, 8)) - 1);
        unsigned nulls = layout->has_null_bitmap ? bitmaps[self->bitmap_bytes + at] : 0;
        self->set_by_any[at] |= (uint8_t)set;
        self->filled_by_all[at] &= (uint8_t)(set & ~nulls);
        for (; set; set &= set - 1) {
            unsigned bit = (unsigned)__builtin_ctz(set);
            const ny_row_column *column = &layout->columns[at * 8 + bit];
            /* As in Kudu, a NULL in a column that allows none is followed by a cell all the same. */
            if (!(nulls >> bit & 1) || !column->nullable) size += wire_width(column->physical);
        }
    }
    return size;
}

/* At least `size` bytes can be read of both, and `readable` of the later. */
static bool is_same_shape(const uint8_t *earlier, const uint8_t *later, size_t size, size_t readable) {
    uint64_t a, b;
    if (size == 0 || size > sizeof a || readable < sizeof a) return memcmp(earlier, later, size) == 0;
    memcpy(&a, earlier, sizeof a);
    memcpy(&b, later, sizeof b);
    return (a ^ b) << (64 - 8 * size) == 0;
}

static ny_code find_rows(decoder *self, uint32_t count_max, ny_status *status) {
    size_t bitmaps_bytes = self->bitmap_bytes * (self->layout->has_null_bitmap ? 2 : 1), cells_bytes = 0;
    const uint8_t *shape = NULL;
    for (size_t at = 0; at < self->rows.size; at += 1 + bitmaps_bytes + cells_bytes) {
        const uint8_t *bitmaps = self->rows.data + at + 1;
        size_t left = self->rows.size - at - 1;
        if (left >= bitmaps_bytes && (!shape || !is_same_shape(shape, bitmaps, bitmaps_bytes, left)))
            cells_bytes = note_shape(self, shape = bitmaps);
        if (left < bitmaps_bytes + cells_bytes)
            return ny_fail(status, NY_CORRUPTION, "row %zu is cut short", self->places.count);
        if (self->places.count == count_max)
            return ny_fail(status, NY_INVALID_ARGUMENT, "a request may have at most %u rows", count_max);
        if (at == 0) NY_RESERVE(self->places, NY_MIN(self->rows.size / (1 + bitmaps_bytes + cells_bytes), count_max));
        NY_PUSH(self->places, (row_place){(uint32_t)at + 1, (uint32_t)(at + 1 + bitmaps_bytes)});
    }
    return NY_OK;
}

static void *filled_with(ny_arena *arena, int byte, size_t size) {
    return memset(ny_arena_alloc(arena, size), byte, size);
}

/* The caller frees self->places, also after a failure. */
static ny_code begin(decoder *self, const Kudu__RowOperationsPB *operations, uint32_t count_max, ny_status *status) {
    if (operations) {
        self->rows = ny_field_slice(operations->rows);
        self->indirect = ny_field_slice(operations->indirect_data);
    }
    if (self->rows.size > UINT32_MAX) return ny_fail(status, NY_INVALID_ARGUMENT, "the rows take over 4 GiB");
    self->bitmap_bytes = (self->layout->column_count + 7) / 8;
    self->set_by_any = filled_with(self->arena, 0, self->bitmap_bytes);
    self->filled_by_all = filled_with(self->arena, 0xff, self->bitmap_bytes);
    return find_rows(self, count_max, status);
}

static bool read_string(const decoder *self, const uint8_t *cell, ny_slice *out) {
    uint64_t place[2];
    memcpy(place, cell, sizeof place);
    if (place[0] > self->indirect.size || place[1] > self->indirect.size - place[0]) return false;
    *out = (ny_slice){place[1] ? self->indirect.data + place[0] : NULL, place[1]};
    return true;
}

static ny_code fail_string(const decoder *self, size_t row, ny_status *status) {
    return ny_fail(status, NY_CORRUPTION, "a string of row %zu lies outside the %zu bytes of indirect data", row,
                   self->indirect.size);
}

/* Strings may share their bytes and unset cells take room, so a batch can be far larger than its message. */
static ny_code claim(decoder *self, size_t bytes, ny_status *status) {
    if (bytes > self->bytes_max - self->bytes)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the rows would take over %zu bytes; send fewer at a time",
                       self->bytes_max);
    self->bytes += bytes;
    return NY_OK;
}

/* Gives the column its bitmaps, and returns the rows that have a cell for it. */
static const uint64_t *gather_bitmaps(const decoder *self, uint32_t index, ny_batch_column *column) {
    size_t count = self->places.count, words = ny_bitmap_words(count);
    uint64_t *set = filled_with(self->arena, 0, 3 * words * sizeof *set);
    uint64_t *validity = set + words, *filled = validity + words;
    for (size_t row = 0; row < count; row++) {
        const uint8_t *bitmaps = self->rows.data + self->places.items[row].bitmaps;
        set[row / 64] |= (uint64_t)has_bit(bitmaps, index) << row % 64;
        filled[row / 64] |= (uint64_t)!is_null(self, bitmaps, index) << row % 64;
    }
    for (size_t word = 0; word < words; word++) {
        filled[word] &= set[word];
        validity[word] = filled[word] | ~set[word];
        column->values.has_nulls |= filled[word] != set[word];
    }
    if (ny_bitmap_count(set, count) < count) column->set = set;
    if (column->values.has_nulls) column->values.validity = validity;
    return self->layout->columns[index].nullable ? filled : set;
}

/* `filled` is NULL if every row has a cell. Inlined, so that the width is a constant. */
static inline __attribute__((always_inline)) void gather_cells(const decoder *self, const uint64_t *filled,
                                                               size_t width, uint8_t *cells) {
    const uint8_t *rows = self->rows.data;
    row_place *places = self->places.items;
    for (size_t row = 0, count = self->places.count; row < count; row++) {
        if (filled && !ny_bit(filled, row)) {
            memset(cells + row * width, 0, width);
            continue;
        }
        uint32_t at = places[row].next_cell;
        places[row].next_cell = at + (uint32_t)width;
        memcpy(cells + row * width, rows + at, width);
    }
}

static void gather_numbers(const decoder *self, const uint64_t *filled, ny_vector *values) {
    size_t width = ny_physical_width(values->physical);
    values->values = ny_arena_alloc(self->arena, values->count * width);
    switch (width) {
    case 1: gather_cells(self, filled, 1, values->values); break;
    case 2: gather_cells(self, filled, 2, values->values); break;
    case 4: gather_cells(self, filled, 4, values->values); break;
    case 8: gather_cells(self, filled, 8, values->values); break;
    default: gather_cells(self, filled, 16, values->values); break;
    }
}

/* The strings have been checked, and there is slack after the vector's bytes. */
static void copy_strings(const decoder *self, const uint64_t *filled, ny_vector *values) {
    enum { SHORT_BYTES = 32 }; /* Copying this many, whatever the size, saves a call. */
    const uint32_t *offsets = values->values;
    row_place *places = self->places.items;
    const ny_slice indirect = self->indirect;
    for (size_t row = 0, count = values->count; row < count; row++) {
        if (filled && !ny_bit(filled, row)) continue;
        uint64_t from = 0;
        memcpy(&from, self->rows.data + places[row].next_cell, sizeof from);
        places[row].next_cell += STRING_CELL_BYTES;
        size_t size = offsets[row + 1] - offsets[row];
        uint8_t *to = values->bytes + offsets[row];
        if (size <= SHORT_BYTES && from + SHORT_BYTES <= indirect.size) memcpy(to, indirect.data + from, SHORT_BYTES);
        else if (size) memcpy(to, indirect.data + from, size);
    }
}

static ny_code gather_strings(decoder *self, const uint64_t *filled, ny_vector *values, ny_status *status) {
    uint32_t *offsets = values->values = ny_arena_alloc(self->arena, (values->count + 1) * sizeof *offsets);
    size_t end = offsets[0] = 0;
    for (size_t row = 0, count = values->count; row < count; row++) {
        ny_slice string = {0};
        const uint8_t *cell = self->rows.data + self->places.items[row].next_cell;
        if ((!filled || ny_bit(filled, row)) && !read_string(self, cell, &string))
            return fail_string(self, row, status);
        end += string.size;
        offsets[row + 1] = (uint32_t)end;
    }
    ny_code code = claim(self, end, status);
    if (code != NY_OK) return code;
    values->bytes = ny_arena_alloc(self->arena, end + NY_VECTOR_SLACK_BYTES);
    copy_strings(self, filled, values);
    return NY_OK;
}

static ny_code gather_column(decoder *self, uint32_t index, ny_batch_column *column, ny_status *status) {
    ny_row_column wire = self->layout->columns[index];
    *column = (ny_batch_column){wire.id, .values = {.physical = wire.physical, .count = (uint32_t)self->places.count}};
    size_t width = wire.physical == NY_BYTES ? sizeof(uint32_t) : ny_physical_width(wire.physical);
    ny_code code = claim(self, self->places.count * width, status);
    if (code != NY_OK) return code;
    const uint64_t *filled = has_bit(self->filled_by_all, index) ? NULL : gather_bitmaps(self, index, column);
    if (wire.physical == NY_BYTES) return gather_strings(self, filled, &column->values, status);
    gather_numbers(self, filled, &column->values);
    return NY_OK;
}

static uint8_t type_of(const decoder *self, size_t row) {
    return self->rows.data[self->places.items[row].bitmaps - 1];
}

static ny_code gather_batch(decoder *self, ny_batch *batch, ny_status *status) {
    uint8_t *ops = ny_arena_alloc(self->arena, self->places.count);
    for (size_t row = 0; row < self->places.count; row++) {
        ops[row] = type_of(self, row);
        if (ops[row] == NY_OP_SKIP || !ny_op_is_known(ops[row]))
            return ny_fail(status, NY_INVALID_ARGUMENT, "row %zu has operation %d, which is not a write", row,
                           ops[row]);
    }
    size_t used = 0;
    for (size_t at = 0; at < self->bitmap_bytes; at++) used += (size_t)__builtin_popcount(self->set_by_any[at]);
    *batch = (ny_batch){.row_count = (uint32_t)self->places.count,
                        .ops = ops,
                        .columns = ny_arena_alloc(self->arena, used * sizeof(ny_batch_column))};
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && batch->column_count < used; i++)
        if (has_bit(self->set_by_any, i)) code = gather_column(self, i, &batch->columns[batch->column_count++], status);
    return code;
}

ny_code ny_row_ops_decode(const Kudu__RowOperationsPB *operations, const ny_row_layout *layout, size_t bytes_max,
                          ny_arena *arena, ny_batch *out, ny_status *status) {
    decoder self = {.layout = layout, .bytes_max = bytes_max, .arena = arena};
    NY_RESERVE(self.places, 1);
    ny_code code = begin(&self, operations, NY_BATCH_ROWS_MAX, status);
    if (code == NY_OK) code = gather_batch(&self, out, status);
    if (code != NY_OK) *out = (ny_batch){0};
    free(self.places.items);
    return code;
}

static ny_code read_bound(decoder *self, size_t row, ny_bound_row *out, ny_status *status) {
    ny_code code = claim(self, self->layout->column_count * sizeof(ny_value), status);
    if (code != NY_OK) return code;
    ny_value *values = ny_arena_alloc(self->arena, self->layout->column_count * sizeof *values);
    *out = (ny_bound_row){(Kudu__RowOperationsPB__Type)type_of(self, row), values};
    const uint8_t *bitmaps = self->rows.data + self->places.items[row].bitmaps;
    const uint8_t *cell = self->rows.data + self->places.items[row].next_cell;
    for (uint32_t i = 0; i < self->layout->column_count; i++) {
        ny_physical physical = self->layout->columns[i].physical;
        values[i] = (ny_value){.is_null = !has_bit(bitmaps, i)};
        if (values[i].is_null) continue;
        if (is_null(self, bitmaps, i)) return ny_fail(status, NY_INVALID_ARGUMENT, "a range bound cannot hold NULL");
        if (physical != NY_BYTES) values[i] = ny_value_load(physical, cell);
        else if (!read_string(self, cell, &values[i].bytes)) return fail_string(self, row, status);
        cell += wire_width(physical);
    }
    return NY_OK;
}

ny_code ny_row_ops_decode_bounds(const Kudu__RowOperationsPB *operations, const ny_row_layout *layout,
                                 uint32_t count_max, ny_arena *arena, ny_bound_row **rows, uint32_t *count,
                                 ny_status *status) {
    decoder self = {.layout = layout, .bytes_max = NY_BATCH_BYTES_MAX, .arena = arena};
    ny_code code = begin(&self, operations, count_max, status);
    *rows = ny_arena_alloc(arena, self.places.count * sizeof **rows);
    for (size_t row = 0; code == NY_OK && row < self.places.count; row++)
        code = read_bound(&self, row, &(*rows)[row], status);
    *count = code == NY_OK ? (uint32_t)self.places.count : 0;
    free(self.places.items);
    return code;
}
