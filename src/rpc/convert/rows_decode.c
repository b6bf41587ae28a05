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

static const char *read_strings(ny_slice offsets, ny_slice bytes, uint32_t count, ny_vector *out) {
    if (offsets.size != ((size_t)count + 1) * sizeof(uint32_t)) return "its offsets have the wrong size";
    uint32_t end = 0;
    memcpy(&end, offsets.data + offsets.size - sizeof end, sizeof end);
    if (end > bytes.size) return "its strings are cut short";
    ny_vector_reserve(out, count, end);
    uint32_t *ends = memcpy(out->values, offsets.data, offsets.size);
    bool are_sound = ends[0] == 0;
    for (uint32_t i = 0; i < count; i++) are_sound &= ends[i] <= ends[i + 1];
    if (end > 0) memcpy(out->bytes, bytes.data, end);
    ends[0] = 0;
    return are_sound ? NULL : "its offsets are out of order";
}

static const char *read_cells(ny_slice cells, uint32_t count, ny_vector *out) {
    if (cells.size != count * ny_physical_width(out->physical)) return "its cells have the wrong size";
    ny_vector_reserve(out, count, 0);
    memcpy(out->values, cells.data, cells.size);
    return NULL;
}

static const char *read_validity(ny_slice bits, ny_vector *out) {
    size_t size = ((size_t)out->count + 7) / 8;
    if (bits.size < size) return "its bitmap is too short";
    uint64_t *validity = memcpy(ny_vector_track_nulls(out), bits.data, size);
    out->has_nulls = ny_bitmap_count(validity, out->count) < out->count;
    return NULL;
}

/* Returns what is wrong with it, or NULL. */
static const char *read_column(const Kudu__ColumnarRowBlockPB__Column *wire, sidecar_list *sidecars, bool nullable,
                               uint32_t count, ny_vector *out) {
    ny_slice cells = take_sidecar(sidecars, wire->has_data_sidecar, wire->data_sidecar), bytes = {0}, bits = {0};
    if (out->physical == NY_BYTES)
        bytes = take_sidecar(sidecars, wire->has_varlen_data_sidecar, wire->varlen_data_sidecar);
    if (nullable) bits = take_sidecar(sidecars, wire->has_non_null_bitmap_sidecar, wire->non_null_bitmap_sidecar);
    if (sidecars->is_missing) return "a sidecar is missing";
    const char *fault =
        out->physical == NY_BYTES ? read_strings(cells, bytes, count, out) : read_cells(cells, count, out);
    if (fault) return fault;
    out->count = count;
    return nullable ? read_validity(bits, out) : NULL;
}

ny_code ny_columns_from_wire(const Kudu__ColumnarRowBlockPB *wire, const ny_slice *sidecars, size_t sidecar_count,
                             const ny_reply_column *columns, uint32_t column_count, ny_vector *vectors,
                             uint32_t *row_count, ny_status *status) {
    *row_count = 0;
    for (uint32_t c = 0; c < column_count; c++) ny_vector_clear(&vectors[c]);
    if (wire->num_rows == 0) return NY_OK;
    if (wire->num_rows < 0 || wire->num_rows > INT32_MAX)
        return ny_fail(status, NY_CORRUPTION, "the server sent an impossible number of rows");
    if (wire->n_columns != column_count)
        return ny_fail(status, NY_CORRUPTION, "the server sent %zu columns for %u", wire->n_columns, column_count);

    /* Columns that shared a sidecar could make a small reply take any amount of memory. */
    size_t bytes_left = 0;
    for (size_t i = 0; i < sidecar_count; i++) bytes_left += sidecars[i].size;
    sidecar_list list = {.items = sidecars, .count = sidecar_count};
    for (uint32_t c = 0; c < column_count; c++) {
        ny_vector *vector = &vectors[c];
        const char *fault = read_column(wire->columns[c], &list, columns[c].nullable, (uint32_t)wire->num_rows, vector);
        size_t bytes = vector->physical == NY_BYTES ? vector->count * sizeof(uint32_t) + ny_vector_bytes_end(vector)
                                                    : vector->count * ny_physical_width(vector->physical);
        if (!fault && bytes > bytes_left) fault = "it shares a sidecar";
        if (fault) return ny_fail(status, NY_CORRUPTION, "the server sent a bad block: column %u: %s", c, fault);
        bytes_left -= bytes;
    }
    *row_count = (uint32_t)wire->num_rows;
    return NY_OK;
}
