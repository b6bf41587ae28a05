#include "library/arrow/field.h"

#include <inttypes.h>

#include "base/ascii.h"
#include "column/format.h"
#include "library/arrow/schema.h"

enum { DECIMAL_DIGITS_MAX = 38, NEGATIVE_SCALE_MAX = 18, NUMBER_DIGITS_MAX = 9 };
/* Of an array's offset and length, so that no position in bytes overflows. */
#define CELLS_MAX (INT64_C(1) << 40)

/* A format that ends in a colon is followed by a zone, or by nothing. */
static const struct {
    const char *format;
    ny_arrow_cells cells;
    ny_type type;
    int64_t multiplier, divisor;
} formats[] = {
    {"n", {NY_ARROW_NULLS, 0}, {.kind = NY_STRING}, 1, 1},
    {"b", {NY_ARROW_BITS, 0}, {.kind = NY_BOOL}, 1, 1},
    {"c", {NY_ARROW_SIGNED, 1}, {.kind = NY_INT8}, 1, 1},
    {"s", {NY_ARROW_SIGNED, 2}, {.kind = NY_INT16}, 1, 1},
    {"i", {NY_ARROW_SIGNED, 4}, {.kind = NY_INT32}, 1, 1},
    {"l", {NY_ARROW_SIGNED, 8}, {.kind = NY_INT64}, 1, 1},
    {"C", {NY_ARROW_UNSIGNED, 1}, {.kind = NY_INT16}, 1, 1},
    {"S", {NY_ARROW_UNSIGNED, 2}, {.kind = NY_INT32}, 1, 1},
    {"I", {NY_ARROW_UNSIGNED, 4}, {.kind = NY_INT64}, 1, 1},
    {"L", {NY_ARROW_UNSIGNED, 8}, {.kind = NY_DECIMAL128, .precision = 20}, 1, 1},
    {"e", {NY_ARROW_FLOATING, 2}, {.kind = NY_FLOAT}, 1, 1},
    {"f", {NY_ARROW_FLOATING, 4}, {.kind = NY_FLOAT}, 1, 1},
    {"g", {NY_ARROW_FLOATING, 8}, {.kind = NY_DOUBLE}, 1, 1},
    {"u", {NY_ARROW_OFFSETS, 4}, {.kind = NY_STRING}, 1, 1},
    {"U", {NY_ARROW_OFFSETS, 8}, {.kind = NY_STRING}, 1, 1},
    {"vu", {NY_ARROW_VIEWS, 16}, {.kind = NY_STRING}, 1, 1},
    {"z", {NY_ARROW_OFFSETS, 4}, {.kind = NY_BINARY}, 1, 1},
    {"Z", {NY_ARROW_OFFSETS, 8}, {.kind = NY_BINARY}, 1, 1},
    {"vz", {NY_ARROW_VIEWS, 16}, {.kind = NY_BINARY}, 1, 1},
    {"tdD", {NY_ARROW_SIGNED, 4}, {.kind = NY_DATE}, 1, 1},
    {"tdm", {NY_ARROW_SIGNED, 8}, {.kind = NY_DATE}, 1, 86400000},
    {"tss:", {NY_ARROW_SIGNED, 8}, {.kind = NY_UNIXTIME_MICROS}, 1000000, 1},
    {"tsm:", {NY_ARROW_SIGNED, 8}, {.kind = NY_UNIXTIME_MICROS}, 1000, 1},
    {"tsu:", {NY_ARROW_SIGNED, 8}, {.kind = NY_UNIXTIME_MICROS}, 1, 1},
    {"tsn:", {NY_ARROW_SIGNED, 8}, {.kind = NY_UNIXTIME_MICROS}, 1, 1000},
};

static bool parse_listed(const char *format, ny_arrow_field *field) {
    for (size_t i = 0; i < NY_COUNT(formats); i++) {
        size_t size = strlen(formats[i].format);
        if (strncmp(format, formats[i].format, size) != 0 || (format[size] && format[size - 1] != ':')) continue;
        field->cells = formats[i].cells;
        field->type = formats[i].type;
        field->multiplier = formats[i].multiplier;
        field->divisor = formats[i].divisor;
        field->zone = format[size] ? format + size : NULL;
        return true;
    }
    return false;
}

static bool take_number(ny_slice *text, int *out) {
    bool is_negative = ny_text_take(text, "-");
    size_t size = 0;
    for (*out = 0; size < NY_MIN(text->size, NUMBER_DIGITS_MAX) && ny_text_is_digit(text->data[size]); size++)
        *out = *out * 10 + (text->data[size] - '0');
    if (is_negative) *out = -*out;
    *text = ny_text_after(*text, size);
    return size > 0;
}

/* "d:precision,scale[,bits]". Past 38 digits, each value has to fit. */
static bool parse_decimal(ny_slice text, ny_arrow_field *field) {
    int precision, scale, bits = 128;
    if (!ny_text_take(&text, "d:") || !take_number(&text, &precision) || !ny_text_take(&text, ",") ||
        !take_number(&text, &scale) || (ny_text_take(&text, ",") && !take_number(&text, &bits)) || text.size)
        return false;
    if (precision < 1 || scale < -NEGATIVE_SCALE_MAX || scale > DECIMAL_DIGITS_MAX ||
        (bits != 32 && bits != 64 && bits != 128 && bits != 256))
        return false;
    for (; scale < 0; scale++, precision++) field->multiplier *= 10;
    field->type = ny_type_decimal((unsigned)NY_MIN(NY_MAX(precision, scale), DECIMAL_DIGITS_MAX), (unsigned)scale);
    field->cells = (ny_arrow_cells){NY_ARROW_SIGNED, (uint32_t)bits / 8};
    return true;
}

static bool parse_fixed_bytes(ny_slice text, ny_arrow_field *field) {
    int width;
    if (!ny_text_take(&text, "w:") || !take_number(&text, &width) || text.size || width < 0 ||
        width > NY_CELL_BYTES_MAX)
        return false;
    field->type = (ny_type){.kind = NY_BINARY};
    field->cells = (ny_arrow_cells){NY_ARROW_FIXED_BYTES, (uint32_t)width};
    return true;
}

static const char *describe_format(const char *format) {
    static const char *const kinds[][2] = {{"tt", "a time of day"},   {"tD", "a duration"}, {"ti", "an interval"},
                                           {"+s", "a struct"},        {"+m", "a map"},      {"+u", "a union"},
                                           {"+r", "run-end encoded"}, {"+", "a list"}};
    for (size_t i = 0; i < NY_COUNT(kinds); i++)
        if (strncmp(format, kinds[i][0], strlen(kinds[i][0])) == 0) return kinds[i][1];
    return "of a type that no column has";
}

/* An extension over numbers, such as pandas' periods, would be stored as numbers that mean something else. */
static ny_code parse_values(const struct ArrowSchema *schema, ny_arrow_field *field, ny_status *status) {
    if (!schema->format) return ny_fail(status, NY_INVALID_ARGUMENT, "it has no format");
    ny_slice format = ny_slice_of(schema->format);
    if (schema->dictionary ||
        !(parse_listed(schema->format, field) || parse_decimal(format, field) || parse_fixed_bytes(format, field)))
        return ny_fail(status, NY_NOT_SUPPORTED, "it is %s (Arrow's format %s); convert it first",
                       describe_format(schema->format), ny_quote(format).text);
    ny_slice extension = ny_arrow_metadata_find(schema->metadata, "ARROW:extension:name");
    if (extension.size && ny_type_physical(field->type) != NY_BYTES)
        return ny_fail(status, NY_NOT_SUPPORTED, "it is of the extension type %s; convert it first",
                       ny_quote(extension).text);
    return NY_OK;
}

static ny_code parse_codes(const struct ArrowSchema *schema, ny_arrow_field *field, ny_status *status) {
    ny_arrow_field codes = {0};
    if (!schema->format || !parse_listed(schema->format, &codes) || !strchr("csilCSIL", schema->format[0]))
        return ny_fail(status, NY_INVALID_ARGUMENT, "it has a dictionary, but its codes are not integers");
    field->has_dictionary = true;
    field->codes = codes.cells;
    return parse_values(schema->dictionary, field, status);
}

ny_code ny_arrow_field_parse(const struct ArrowSchema *schema, ny_arrow_field *out, ny_status *status) {
    *out = (ny_arrow_field){schema->name, (schema->flags & ARROW_FLAG_NULLABLE) != 0, .multiplier = 1, .divisor = 1};
    ny_code code = schema->dictionary ? parse_codes(schema, out, status) : parse_values(schema, out, status);
    if (code != NY_OK) ny_status_prefix(status, "field %s", ny_quote_text(schema->name).text);
    return code;
}

ny_code ny_arrow_check_struct(const struct ArrowSchema *schema, ny_status *status) {
    if (!schema || !schema->release) return ny_fail(status, NY_INVALID_ARGUMENT, "the schema is missing or released");
    if (!schema->format || strcmp(schema->format, "+s") != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the schema must be a struct, with a field for each column");
    if (schema->n_children < 1 || schema->n_children > NY_COLUMNS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the schema has %" PRId64 " fields, and must have from 1 to %d",
                       schema->n_children, NY_COLUMNS_MAX);
    for (int64_t i = 0; i < schema->n_children; i++)
        if (!schema->children || !schema->children[i] || !schema->children[i]->name)
            return ny_fail(status, NY_INVALID_ARGUMENT, "field %" PRId64 " of the schema has no name", i + 1);
    return NY_OK;
}

static ny_code malformed(ny_status *status, const char *problem) {
    return ny_fail(status, NY_INVALID_ARGUMENT, "the Arrow array is malformed: %s", problem);
}

static ny_code check_extent(const struct ArrowArray *array, ny_status *status) {
    if (!array || !array->release) return malformed(status, "it is missing or released");
    if (array->length < 0 || array->length > CELLS_MAX || array->offset < 0 || array->offset > CELLS_MAX)
        return malformed(status, "its length or offset is out of range");
    return NY_OK;
}

static ny_code check_buffers(const struct ArrowArray *array, ny_arrow_cells cells, ny_status *status) {
    if (check_extent(array, status) != NY_OK) return status->code;
    if (array->length == 0 || cells.layout == NY_ARROW_NULLS) return NY_OK;
    bool has_its_buffers = cells.layout == NY_ARROW_VIEWS
                               ? array->n_buffers >= 3 && array->n_buffers <= INT32_MAX
                               : array->n_buffers == (cells.layout == NY_ARROW_OFFSETS ? 3 : 2);
    if (!has_its_buffers || !array->buffers) return malformed(status, "it has not the buffers of its type");
    if (array->null_count > 0 && !array->buffers[0]) return malformed(status, "it has NULLs, but no bitmap of them");
    bool is_empty = cells.layout == NY_ARROW_FIXED_BYTES && cells.width == 0;
    if ((!array->buffers[1] && !is_empty) ||
        (cells.layout == NY_ARROW_VIEWS && array->n_buffers > 3 && !array->buffers[array->n_buffers - 1]))
        return malformed(status, "one of its buffers is missing");
    return NY_OK;
}

ny_code ny_arrow_check_rows(const struct ArrowArray *rows, int64_t field_count, ny_status *status) {
    if (check_extent(rows, status) != NY_OK) return status->code;
    if (rows->n_children != field_count || !rows->children)
        return malformed(status, "it has not a child for each field of its schema");
    if (rows->n_buffers != 1 || !rows->buffers) return malformed(status, "it has not the buffers of a struct");
    const void *validity = ny_arrow_validity(rows);
    bool has_nulls = rows->null_count > 0 && !validity;
    for (int64_t i = 0; validity && !has_nulls && i < rows->length; i++)
        has_nulls = !ny_arrow_bit(validity, (size_t)(rows->offset + i));
    return has_nulls ? ny_fail(status, NY_INVALID_ARGUMENT, "a whole row is NULL") : NY_OK;
}

ny_code ny_arrow_check_child(const struct ArrowArray *rows, int64_t index, const ny_arrow_field *field,
                             ny_status *status) {
    const struct ArrowArray *array = rows->children[index];
    ny_code code = check_buffers(array, field->has_dictionary ? field->codes : field->cells, status);
    if (code == NY_OK && array->length < rows->offset + rows->length) code = malformed(status, "it has too few cells");
    if (code == NY_OK && field->has_dictionary) code = check_buffers(array->dictionary, field->cells, status);
    if (code != NY_OK) ny_status_prefix(status, "field %s", ny_quote_text(field->name).text);
    return code;
}
