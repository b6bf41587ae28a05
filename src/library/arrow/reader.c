#include "library/arrow/reader.h"

#include <math.h>

#include "column/format.h"
#include "library/arrow/text.h"
#include "sql/statement/convert.h"

enum { VIEW_BYTES = 16, INLINE_BYTES_MAX = 12 };
#define INLINED static inline __attribute__((always_inline))

/* The cells of one read. With a dictionary, `array` is the dictionary and `positions` leads into it. */
typedef struct {
    ny_arrow_reader *reader;
    const struct ArrowArray *array;
    size_t first; /* In the array's buffers. */
    const size_t *positions;
    uint32_t count;
    const uint64_t *validity; /* NULL if no cell is NULL. */
    ny_status *status;
} run;

INLINED size_t position_of(const run *cells, uint32_t row) {
    return cells->positions ? cells->positions[row] : cells->first + row;
}

INLINED bool is_null(const run *cells, uint32_t row) {
    return cells->validity && !ny_bit(cells->validity, row);
}

static void *scratch(ny_buffer *buffer, size_t size) {
    return ny_buffer_reserve(buffer, size + NY_VECTOR_SLACK_BYTES);
}

static ny_code stop_at(const run *cells, uint32_t row, ny_code code) {
    cells->reader->cells.count = row;
    return ny_status_recode(cells->status, code);
}

static ny_code malformed_at(const run *cells, uint32_t row, const char *problem) {
    return stop_at(cells, row,
                   ny_fail(cells->status, NY_INVALID_ARGUMENT, "the Arrow array is malformed: %s", problem));
}

/* Buffers need not be aligned. Of 256 bits, this gives the lower half. */
INLINED ny_int128 load_integer(const void *buffer, size_t position, ny_arrow_cells form) {
    const uint8_t *at = (const uint8_t *)buffer + position * form.width;
    ny_int128 wide;
    uint64_t bits = 0;
    switch (form.width) {
    case 0: return ny_arrow_bit(buffer, position);
    case 1: memcpy(&bits, at, 1); break;
    case 2: memcpy(&bits, at, 2); break;
    case 4: memcpy(&bits, at, 4); break;
    case 8: memcpy(&bits, at, 8); break;
    default: memcpy(&wide, at, sizeof wide); return wide;
    }
    unsigned spare = 64 - 8 * form.width;
    return form.layout == NY_ARROW_UNSIGNED ? (ny_int128)bits : (ny_int128)((int64_t)(bits << spare) >> spare);
}

INLINED void store_integer(uint8_t *values, size_t row, size_t width, ny_int128 value) {
    if (width == sizeof value) memcpy(values + row * width, &value, sizeof value);
    else memcpy(values + row * width, &(int64_t){(int64_t)value}, sizeof(int64_t)); /* The rest is overwritten. */
}

/* Arrow's bitmap may start within a byte, and end before a word does. */
static uint64_t *copy_validity(const run *cells, const void *bits) {
    size_t words = ny_bitmap_words(cells->count), shift = cells->first % 8;
    uint64_t *validity = scratch(&cells->reader->validity, (words + 1) * sizeof *validity);
    validity[words - 1] = validity[words] = 0;
    if (bits) memcpy(validity, (const uint8_t *)bits + cells->first / 8, (shift + cells->count + 7) / 8);
    else ny_bitmap_fill(validity, 0, cells->count, true);
    for (size_t i = 0; bits && shift && i < words; i++)
        validity[i] = validity[i] >> shift | validity[i + 1] << (64 - shift);
    ny_bitmap_fill(validity, cells->count, words * 64 - cells->count, false);
    return validity;
}

static ny_code follow_codes(run *cells, uint64_t *validity) {
    const struct ArrowArray *entries = cells->array->dictionary;
    const ny_arrow_field *field = &cells->reader->field;
    const void *entry_validity = entries->length ? ny_arrow_validity(entries) : NULL;
    size_t *positions = scratch(&cells->reader->positions, cells->count * sizeof *positions);
    for (uint32_t row = 0; row < cells->count; row++) {
        if (!ny_bit(validity, row)) continue;
        ny_int128 code = load_integer(cells->array->buffers[1], cells->first + row, field->codes);
        if (code < 0 || code >= entries->length) return malformed_at(cells, row, "a code is not in its dictionary");
        positions[row] = (size_t)(code + entries->offset);
        if (entry_validity && !ny_arrow_bit(entry_validity, positions[row])) ny_bit_clear(validity, row);
    }
    cells->array = entries;
    cells->positions = positions;
    return NY_OK;
}

static ny_code find_nulls(run *cells, bool *are_all_null) {
    const ny_arrow_field *field = &cells->reader->field;
    *are_all_null = field->cells.layout == NY_ARROW_NULLS;
    if (*are_all_null || (!ny_arrow_validity(cells->array) && !field->has_dictionary)) return NY_OK;
    uint64_t *validity = copy_validity(cells, ny_arrow_validity(cells->array));
    if (field->has_dictionary && follow_codes(cells, validity) != NY_OK) return cells->status->code;
    size_t valid_count = ny_bitmap_count(validity, cells->count);
    if (valid_count < cells->count) cells->validity = validity;
    *are_all_null = valid_count == 0;
    return NY_OK;
}

static void give(const run *cells, ny_physical physical, const void *values, const void *bytes) {
    cells->reader->cells = (ny_vector){physical,
                                       cells->count,
                                       cells->validity != NULL,
                                       (uint64_t *)cells->validity,
                                       (void *)values,
                                       .bytes = (uint8_t *)bytes};
}

/* For cells that already are as the column holds them. Those that are NULL have to be zero. */
static void take_as_they_are(const run *cells, ny_physical physical) {
    size_t width = ny_physical_width(physical);
    const uint8_t *source = cells->array->buffers[1], *start = source + cells->first * width;
    if (!cells->positions && !cells->validity && (uintptr_t)start % NY_MIN(width, sizeof(uint64_t)) == 0) {
        give(cells, physical, start, NULL);
        return;
    }
    uint8_t *values = scratch(&cells->reader->values, cells->count * width);
    if (!cells->positions) memcpy(values, start, cells->count * width);
    for (uint32_t row = 0; row < cells->count; row++) {
        if (is_null(cells, row)) memset(values + row * width, 0, width);
        else if (cells->positions) memcpy(values + row * width, source + cells->positions[row] * width, width);
    }
    give(cells, physical, values, NULL);
}

static bool fits_128_bits(const uint8_t *cell) {
    ny_int128 halves[2];
    memcpy(halves, cell, sizeof halves);
    return halves[1] == (halves[0] < 0 ? -1 : 0);
}

static ny_code refuse_integer(const run *cells, uint32_t row, ny_int128 cell, ny_type type) {
    const ny_arrow_field *field = &cells->reader->field;
    ny_type shown = field->divisor == 1 && field->multiplier == 1 && field->type.kind != NY_DATE
                        ? field->type
                        : ny_type_decimal(38, 0);
    ny_label value = ny_quote_value(shown, (ny_value){.integer = cell});
    if (cell % field->divisor == 0)
        ny_status_set(cells->status, NY_BAD_VALUE, "%s is out of range for %s", value.text, ny_type_name(type).text);
    else if (type.kind == NY_DATE)
        ny_status_set(cells->status, NY_BAD_VALUE, "%s milliseconds are not a whole number of days", value.text);
    else
        ny_status_set(cells->status, NY_BAD_VALUE,
                      "the time after %s has nanoseconds, and a TIMESTAMP holds microseconds; round it first",
                      ny_instant_name((int64_t)(cell / field->divisor - (cell < 0))).text);
    return stop_at(cells, row, NY_BAD_VALUE);
}

/* `type` has the scale of the field's. */
static ny_code read_integers(const run *cells, ny_type type) {
    const ny_arrow_field *field = &cells->reader->field;
    ny_physical physical = ny_type_physical(type);
    ny_limits limits = ny_type_limits(type), all = ny_physical_limits(physical);
    size_t width = ny_physical_width(physical);
    bool is_scaled = field->multiplier != 1 || field->divisor != 1;
    if (field->cells.layout == NY_ARROW_SIGNED && field->cells.width == width && !is_scaled && limits.max == all.max) {
        take_as_they_are(cells, physical);
        return NY_OK;
    }
    const uint8_t *source = cells->array->buffers[1];
    const ny_arrow_cells form = field->cells;
    uint8_t *values = scratch(&cells->reader->values, cells->count * width);
    for (uint32_t row = 0; row < cells->count; row++) {
        ny_int128 value = 0;
        if (!is_null(cells, row)) {
            size_t position = position_of(cells, row);
            if (form.width > sizeof value && !fits_128_bits(source + position * form.width))
                return stop_at(cells, row, ny_fail(cells->status, NY_BAD_VALUE, "a decimal has more than 38 digits"));
            ny_int128 cell = value = load_integer(source, position, form);
            bool is_lost = false;
            if (field->divisor != 1) is_lost = (value = (int64_t)cell / field->divisor) * field->divisor != cell;
            else if (is_scaled) is_lost = __builtin_mul_overflow(cell, (ny_int128)field->multiplier, &value);
            if (is_lost || value < limits.min || value > limits.max) return refuse_integer(cells, row, cell, type);
        }
        store_integer(values, row, width, value);
    }
    give(cells, physical, values, NULL);
    return NY_OK;
}

static float float_of_half(unsigned half) {
    unsigned exponent = half >> 10 & 31, fraction = half & 1023;
    float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                 : exponent == 0 ? ldexpf((float)fraction, -24)
                                 : ldexpf((float)(fraction + 1024), (int)exponent - 25);
    return half >> 15 ? -size : size;
}

static void read_halves(const run *cells) {
    float *values = scratch(&cells->reader->values, cells->count * sizeof *values);
    const ny_arrow_cells form = {NY_ARROW_UNSIGNED, 2};
    for (uint32_t row = 0; row < cells->count; row++)
        values[row] =
            is_null(cells, row)
                ? 0
                : float_of_half((unsigned)load_integer(cells->array->buffers[1], position_of(cells, row), form));
    give(cells, NY_F32, values, NULL);
}

INLINED int64_t load_offset(const void *buffer, size_t position, uint32_t width) {
    return width == 4 ? (int64_t)load_integer(buffer, position, (ny_arrow_cells){NY_ARROW_SIGNED, 4})
                      : (int64_t)load_integer(buffer, position, (ny_arrow_cells){NY_ARROW_SIGNED, 8});
}

/* The last offset is all that tells how many bytes there are. */
INLINED int64_t bytes_end(const struct ArrowArray *array, uint32_t width) {
    return array->buffers[2] ? load_offset(array->buffers[1], (size_t)(array->offset + array->length), width) : 0;
}

INLINED bool find_by_offsets(const struct ArrowArray *array, size_t position, uint32_t width, ny_slice *out) {
    int64_t start = load_offset(array->buffers[1], position, width);
    int64_t end = load_offset(array->buffers[1], position + 1, width);
    if (start == end) return true;
    if (start < 0 || start > end || end > bytes_end(array, width)) return false;
    *out = (ny_slice){(const uint8_t *)array->buffers[2] + start, (size_t)(end - start)};
    return true;
}

/* After the views come buffers of bytes, and last their sizes. */
INLINED bool find_by_view(const struct ArrowArray *array, size_t position, ny_slice *out) {
    const uint8_t *at = (const uint8_t *)array->buffers[1] + position * VIEW_BYTES;
    struct {
        int32_t size, prefix, buffer, offset;
    } view;
    memcpy(&view, at, sizeof view);
    if (view.size <= INLINE_BYTES_MAX) {
        *out = (ny_slice){at + sizeof view.size, (size_t)view.size};
        return view.size >= 0;
    }
    if (view.buffer < 0 || view.buffer >= array->n_buffers - 3 || view.offset < 0) return false;
    const uint8_t *bytes = array->buffers[2 + view.buffer];
    int64_t size = load_offset(array->buffers[array->n_buffers - 1], (size_t)view.buffer, sizeof size);
    if (!bytes || (int64_t)view.offset + view.size > size) return false;
    *out = (ny_slice){bytes + view.offset, (size_t)view.size};
    return true;
}

INLINED bool find_bytes(const struct ArrowArray *array, size_t position, ny_arrow_cells form, ny_slice *out) {
    if (form.layout == NY_ARROW_OFFSETS) return find_by_offsets(array, position, form.width, out);
    if (form.layout == NY_ARROW_VIEWS) return find_by_view(array, position, out);
    if (form.width) *out = (ny_slice){(const uint8_t *)array->buffers[1] + position * form.width, form.width};
    return true;
}

/* Points at bytes that lie one after another. False if they do not, or if anything is amiss. */
static bool lend_bytes(run *cells, size_t bytes_max) {
    uint32_t width = cells->reader->field.cells.width;
    if (cells->positions || cells->reader->field.cells.layout != NY_ARROW_OFFSETS) return false;
    const void *source = cells->array->buffers[1];
    int64_t start = load_offset(source, cells->first, width), end = start, limit = bytes_end(cells->array, width);
    if (start < 0 || start >= limit) return false;
    uint32_t *offsets = scratch(&cells->reader->values, ((size_t)cells->count + 1) * sizeof *offsets), row = 0;
    for (offsets[0] = 0; row < cells->count && (size_t)(end - start) < bytes_max; row++) {
        int64_t next = load_offset(source, cells->first + row + 1, width);
        if (next < end || next > limit || next - end > (is_null(cells, row) ? 0 : NY_CELL_BYTES_MAX)) return false;
        end = next;
        offsets[row + 1] = (uint32_t)(end - start);
    }
    cells->count = row;
    give(cells, NY_BYTES, offsets, (const uint8_t *)cells->array->buffers[2] + start);
    return true;
}

static ny_code gather_bytes(run *cells, size_t bytes_max) {
    const ny_arrow_cells form = cells->reader->field.cells;
    ny_buffer *bytes = &cells->reader->bytes;
    uint32_t *offsets = scratch(&cells->reader->values, ((size_t)cells->count + 1) * sizeof *offsets), row = 0;
    bytes->size = 0;
    for (offsets[0] = 0; row < cells->count && bytes->size < bytes_max; row++) {
        ny_slice cell = {0};
        if (!is_null(cells, row) && !find_bytes(cells->array, position_of(cells, row), form, &cell))
            return malformed_at(cells, row, "a string lies outside its buffer");
        if (cell.size > NY_CELL_BYTES_MAX)
            return stop_at(cells, row,
                           ny_fail(cells->status, NY_BAD_VALUE, "the value has %zu bytes, and a cell holds at most %d",
                                   cell.size, NY_CELL_BYTES_MAX));
        ny_put_bytes(bytes, cell.data, cell.size);
        offsets[row + 1] = (uint32_t)bytes->size;
    }
    cells->count = row;
    (void)scratch(bytes, 0);
    give(cells, NY_BYTES, offsets, bytes->data);
    return NY_OK;
}

static ny_code read_bytes(run *cells, ny_type type, size_t bytes_max) {
    if (!lend_bytes(cells, bytes_max) && gather_bytes(cells, bytes_max) != NY_OK) return cells->status->code;
    const ny_vector *strings = &cells->reader->cells;
    uint32_t row = type.kind == NY_BINARY ? strings->count : ny_strings_find_broken(strings);
    if (row == strings->count) return NY_OK;
    ny_status_set(cells->status, NY_BAD_VALUE, "%s is not UTF-8", ny_quote(ny_vector_bytes(strings, row)).text);
    return stop_at(cells, row, NY_BAD_VALUE);
}

static bool is_exact_number(ny_type type) {
    return ny_type_is_number(type) && ny_physical_is_integer(ny_type_physical(type));
}

/* The column's own type where reading into it is all the conversion that is needed. A string goes into BINARY as its
 * bytes, without the escapes of a literal. */
static ny_type type_to_read(ny_type field, ny_type column) {
    if (is_exact_number(field) && is_exact_number(column) && field.scale == column.scale) return column;
    return field.kind == NY_STRING && column.kind == NY_BINARY ? column : field;
}

static ny_code read_as(run *cells, ny_type type, size_t bytes_max) {
    ny_physical physical = ny_type_physical(type);
    if (physical == NY_BYTES) return read_bytes(cells, type, bytes_max);
    if (ny_physical_is_integer(physical)) return read_integers(cells, type);
    if (cells->reader->field.cells.width == 2) read_halves(cells);
    else take_as_they_are(cells, physical);
    return NY_OK;
}

ny_code ny_arrow_read(ny_arrow_reader *reader, const struct ArrowArray *array, size_t first, uint32_t count,
                      size_t bytes_max, ny_status *status) {
    NY_ASSERT(count > 0 && bytes_max > 0 && bytes_max <= INT32_MAX);
    run cells = {reader, array, (size_t)array->offset + first, .count = count, .status = status};
    ny_vector *converted = &reader->converted;
    converted->physical = ny_type_physical(reader->type);
    ny_vector_clear(converted);
    bool are_all_null = false;
    ny_code code = find_nulls(&cells, &are_all_null);
    if (code != NY_OK) return code;
    if (are_all_null) {
        ny_vector_append_repeated(converted, (ny_value){.is_null = true}, count);
    } else {
        ny_type type = type_to_read(reader->field.type, reader->type);
        code = read_as(&cells, type, bytes_max);
        if (code != NY_OK || ny_type_equal(type, reader->type)) return code;
        code = ny_convert_cells(type, &reader->cells, 0, reader->cells.count, reader->type, converted, status);
    }
    reader->cells = ny_vector_view(converted, 0, converted->count);
    return code == NY_OK ? NY_OK : ny_status_recode(status, NY_BAD_VALUE);
}

void ny_arrow_reader_free(ny_arrow_reader *reader) {
    ny_buffer_free(&reader->validity);
    ny_buffer_free(&reader->positions);
    ny_buffer_free(&reader->values);
    ny_buffer_free(&reader->bytes);
    ny_vector_free(&reader->converted);
}
