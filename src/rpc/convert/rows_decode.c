/* Reads a columnar block that a server sent. */
#include "rpc/convert/rows.h"

typedef struct {
    const ny_slice *items;
    size_t count;
    bool is_missing; /* Sticks. */
} sidecar_list;

static ny_slice take_sidecar(sidecar_list *sidecars, bool is_named, int32_t index) {
    if (is_named && index >= 0 && (size_t)index < sidecars->count) return sidecars->items[index];
    sidecars->is_missing = true;
    return (ny_slice){0};
}

/* A column's parts, where they lie in the reply. */
typedef struct {
    ny_slice cells, text, bits;
} column_parts;

static column_parts parts_of(const Kudu__ColumnarRowBlockPB__Column *wire, ny_reply_column column,
                             sidecar_list *sidecars) {
    column_parts parts = {.cells = take_sidecar(sidecars, wire->has_data_sidecar, wire->data_sidecar)};
    if (ny_type_physical(column.type) == NY_BYTES)
        parts.text = take_sidecar(sidecars, wire->has_varlen_data_sidecar, wire->varlen_data_sidecar);
    if (column.nullable)
        parts.bits = take_sidecar(sidecars, wire->has_non_null_bitmap_sidecar, wire->non_null_bitmap_sidecar);
    return parts;
}

/* This and the next return what is wrong with the column, or NULL. */
static const char *check_sizes(column_parts parts, ny_reply_column column, uint32_t count, size_t *bytes_left) {
    size_t width = ny_physical_width(ny_type_physical(column.type));
    uint32_t text_bytes = 0;
    if (width > 0 && parts.cells.size != count * width) return "its cells have the wrong size";
    if (width == 0) {
        if (parts.cells.size != ((size_t)count + 1) * sizeof(uint32_t)) return "its offsets have the wrong size";
        memcpy(&text_bytes, parts.cells.data + parts.cells.size - sizeof text_bytes, sizeof text_bytes);
        if (text_bytes > parts.text.size) return "its strings are cut short";
    }
    if (column.nullable && parts.bits.size < ((size_t)count + 7) / 8) return "its bitmap is too short";
    /* Columns that shared a sidecar could make a small reply take any amount of memory. */
    if (parts.cells.size + text_bytes > *bytes_left) return "it shares a sidecar";
    *bytes_left -= parts.cells.size + text_bytes;
    return NULL;
}

static size_t in_words(size_t bytes) {
    return (bytes + 7) / 8 * 8;
}

/* The room has been reserved, so what is in it stays where it is. */
static void *copy_aligned(ny_buffer *room, const uint8_t *bytes, size_t size) {
    uint8_t *copy = ny_buffer_extend(room, in_words(size));
    memset(copy + in_words(size) - 8, 0, 8);
    return memcpy(copy, bytes, size);
}

static const char *read_column(column_parts parts, ny_reply_column column, uint32_t count, ny_buffer *room,
                               ny_vector *out) {
    *out = (ny_vector){.physical = ny_type_physical(column.type),
                       .count = count,
                       .values = copy_aligned(room, parts.cells.data, parts.cells.size),
                       .bytes = (uint8_t *)parts.text.data};
    if (column.nullable) {
        out->validity = copy_aligned(room, parts.bits.data, ((size_t)count + 7) / 8);
        out->has_nulls = ny_bitmap_count(out->validity, count) < count;
    }
    if (out->physical != NY_BYTES) return NULL;
    if (!out->bytes) out->bytes = out->values;
    const uint32_t *ends = out->values;
    bool are_sound = ends[0] == 0;
    for (uint32_t i = 0; i < count; i++) are_sound &= ends[i] <= ends[i + 1];
    return are_sound ? NULL : "its offsets are out of order";
}

static ny_code refuse(uint32_t column, const char *fault, ny_status *status) {
    return ny_fail(status, NY_CORRUPTION, "the server sent a bad block: column %u: %s", column, fault);
}

ny_code ny_columns_from_wire(const Kudu__ColumnarRowBlockPB *wire, const ny_slice *sidecars, size_t sidecar_count,
                             const ny_reply_column *columns, uint32_t column_count, ny_buffer *room, ny_vector *views,
                             uint32_t *row_count, ny_status *status) {
    *row_count = 0;
    for (uint32_t c = 0; c < column_count; c++) views[c] = (ny_vector){.physical = ny_type_physical(columns[c].type)};
    if (wire->num_rows == 0) return NY_OK;
    if (wire->num_rows < 0 || wire->num_rows > INT32_MAX)
        return ny_fail(status, NY_CORRUPTION, "the server sent an impossible number of rows");
    if (wire->n_columns != column_count)
        return ny_fail(status, NY_CORRUPTION, "the server sent %zu columns for %u", wire->n_columns, column_count);

    uint32_t count = (uint32_t)wire->num_rows;
    size_t bytes_left = 0, room_bytes = NY_VECTOR_SLACK_BYTES;
    for (size_t i = 0; i < sidecar_count; i++) bytes_left += sidecars[i].size;
    sidecar_list list = {.items = sidecars, .count = sidecar_count};
    for (uint32_t c = 0; c < column_count; c++) {
        column_parts parts = parts_of(wire->columns[c], columns[c], &list);
        const char *fault =
            list.is_missing ? "a sidecar is missing" : check_sizes(parts, columns[c], count, &bytes_left);
        if (fault) return refuse(c, fault, status);
        room_bytes += in_words(parts.cells.size) + (columns[c].nullable ? ny_bitmap_words(count) * 8 : 0);
    }
    room->size = 0;
    (void)ny_buffer_reserve(room, room_bytes);
    for (uint32_t c = 0; c < column_count; c++) {
        const char *fault =
            read_column(parts_of(wire->columns[c], columns[c], &list), columns[c], count, room, &views[c]);
        if (fault) return refuse(c, fault, status);
    }
    *row_count = count;
    return NY_OK;
}
