/* Any format, and any contents in buffers of the sizes that it implies, give an error or cells that fit the column. */
#include "column/utf8.h"
#include "library/arrays.h"
#include "library/arrow/reader.h"

typedef struct {
    struct ArrowArray array;
    const void *buffers[4];
    int64_t bytes_size;
} sample;

/* What the input lacks is zeros. */
static uint8_t *take(ny_reader *input, size_t size) {
    uint8_t *buffer = ny_alloc_zeroed(size);
    ny_slice bytes = ny_read_bytes(input, NY_MIN(size, input->rest.size));
    if (bytes.size) memcpy(buffer, bytes.data, bytes.size);
    return buffer;
}

static void make_sample(ny_reader *input, ny_arrow_cells form, sample *out) {
    size_t offset = ny_read_u8(input) % 16, length = ny_read_u8(input) % 80, cells = offset + length;
    bool has_offsets = form.layout == NY_ARROW_OFFSETS;
    out->bytes_size = ny_read_u8(input);
    if (ny_read_u8(input) & 1) out->buffers[0] = take(input, (cells + 7) / 8);
    uint8_t *values = take(input, form.layout == NY_ARROW_BITS ? (cells + 7) / 8 : (cells + has_offsets) * form.width);
    if (has_offsets) memcpy(values + cells * form.width, &out->bytes_size, form.width);
    out->buffers[1] = values;
    out->buffers[2] = take(input, (size_t)out->bytes_size);
    out->buffers[3] = &out->bytes_size;
    out->array = array_of((int64_t)length, form.layout == NY_ARROW_VIEWS ? 4 : has_offsets ? 3 : 2, out->buffers);
    out->array.offset = (int64_t)offset;
}

static void check_cells(const ny_vector *cells, ny_type type) {
    NY_ASSERT(cells->count > 0 && cells->physical == ny_type_physical(type));
    for (uint32_t row = 0; row < cells->count; row++) {
        ny_value value = ny_vector_get(cells, row);
        if (value.is_null) continue;
        if (type.kind == NY_STRING || type.kind == NY_VARCHAR) NY_ASSERT(ny_utf8_is_valid(value.bytes));
        if (!ny_physical_is_integer(cells->physical)) continue;
        NY_ASSERT(value.integer >= ny_type_limits(type).min && value.integer <= ny_type_limits(type).max);
    }
}

static void read_sample(ny_reader *input, ny_arrow_reader *reader) {
    sample given = {0}, entries = {0};
    const ny_arrow_field *field = &reader->field;
    make_sample(input, field->has_dictionary ? field->codes : field->cells, &given);
    if (field->has_dictionary) make_sample(input, field->cells, &entries);
    given.array.dictionary = &entries.array;
    struct ArrowArray *child = &given.array, rows = array_of(child->length, 1, NULL);
    rows.children = &child;
    ny_status status;
    ny_code code = ny_arrow_check_child(&rows, 0, field, &status);
    for (int64_t first = 0; code == NY_OK && first < child->length; first += reader->cells.count) {
        code = ny_arrow_read(reader, child, (size_t)first, (uint32_t)(child->length - first), 100, &status);
        if (code == NY_OK) check_cells(&reader->cells, reader->type);
    }
    for (size_t i = 0; i < 3; i++) {
        free((void *)given.buffers[i]);
        free((void *)entries.buffers[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const starts[] = {
        "",   "b", "c", "C",  "s",   "I",   "l",    "L",    "e",  "f",  "g",       "n",         "u",          "U",
        "vu", "z", "Z", "vz", "tdD", "tdm", "tss:", "tsn:", "w:", "d:", "d:38,10", "d:9,-9,32", "d:76,38,256"};
    static const ny_type types[] = {{.kind = NY_BOOL},     {.kind = NY_INT8},       {.kind = NY_INT64},
                                    {.kind = NY_FLOAT},    {.kind = NY_DOUBLE},     {.kind = NY_STRING},
                                    {.kind = NY_BINARY},   {.kind = NY_DATE},       {.kind = NY_UNIXTIME_MICROS},
                                    {NY_VARCHAR, 0, 0, 3}, {NY_DECIMAL32, 9, 0, 0}, {NY_DECIMAL128, 38, 10, 0}};
    ny_reader input = {.rest = {data, size}};
    ny_buffer format = {0};
    ny_put_text(&format, starts[ny_read_u8(&input) % NY_COUNT(starts)]);
    ny_slice ending = ny_read_bytes(&input, ny_read_u8(&input) % 16);
    ny_put_bytes(&format, ending.data, ending.size);
    struct ArrowSchema plain = field_of("f", ny_buffer_text(&format));
    struct ArrowSchema coded = field_of("f", starts[ny_read_u8(&input) % 8]);
    coded.dictionary = &plain;
    ny_arrow_reader reader = {.type = types[ny_read_u8(&input) % NY_COUNT(types)]};
    ny_status status;
    if (ny_arrow_field_parse(ny_read_u8(&input) & 1 ? &coded : &plain, &reader.field, &status) == NY_OK &&
        reader.field.cells.width <= NY_KIB) {
        NY_ASSERT(ny_type_check(reader.field.type, &status) == NY_OK);
        read_sample(&input, &reader);
    }
    ny_arrow_reader_free(&reader);
    ny_buffer_free(&format);
    return 0;
}
