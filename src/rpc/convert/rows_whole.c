/* A columnar reply whose rows are all at hand, as those of a read by key are. It is copied once, into one piece. */
#include "rpc/convert/rows.h"

typedef struct {
    uint8_t *next;
    ny_slice *sidecars;
    int32_t count;
} builder;

static int32_t end_sidecar(builder *out, size_t size) {
    out->sidecars[out->count] = (ny_slice){out->next, size};
    out->next += size;
    return out->count++;
}

static int32_t add_copy(builder *out, const uint8_t *bytes, size_t start, size_t size) {
    if (size) memcpy(out->next, bytes + start, size);
    return end_sidecar(out, size);
}

static int32_t add_offsets(builder *out, const uint32_t *offsets, uint32_t count) {
    for (size_t i = 0; i <= count; i++)
        memcpy(out->next + i * sizeof(uint32_t), &(uint32_t){offsets[i] - offsets[0]}, sizeof(uint32_t));
    return end_sidecar(out, ((size_t)count + 1) * sizeof(uint32_t));
}

static int32_t add_all_valid(builder *out, uint32_t count) {
    memset(out->next, 0xff, count / 8);
    if (count % 8) out->next[count / 8] = (uint8_t)((1U << count % 8) - 1);
    return end_sidecar(out, (count + 7) / 8);
}

static void add_column(builder *out, const ny_vector *vector, bool nullable, uint32_t first, uint32_t count,
                       Kudu__ColumnarRowBlockPB__Column *wire) {
    size_t width = ny_physical_width(vector->physical);
    if (width > 0) {
        NY_SET_FIELD(wire, data_sidecar, add_copy(out, vector->values, first * width, count * width));
    } else {
        const uint32_t *offsets = (const uint32_t *)vector->values + first;
        NY_SET_FIELD(wire, data_sidecar, add_offsets(out, offsets, count));
        NY_SET_FIELD(wire, varlen_data_sidecar, add_copy(out, vector->bytes, offsets[0], offsets[count] - offsets[0]));
    }
    if (nullable) NY_SET_FIELD(wire, non_null_bitmap_sidecar, add_all_valid(out, count));
}

bool ny_whole_block_make(const ny_reply_column *columns, uint32_t column_count, const ny_vector *vectors,
                         uint32_t first, uint32_t count, size_t bytes_max, ny_arena *arena, ny_whole_block *out) {
    size_t bytes = 0;
    for (uint32_t c = 0; c < column_count; c++) {
        const ny_vector *vector = &vectors[c];
        const uint32_t *offsets = vector->values;
        if (vector->has_nulls) return false;
        if (vector->physical != NY_BYTES) bytes += count * ny_physical_width(vector->physical);
        else bytes += ((size_t)count + 1) * sizeof(uint32_t) + (offsets[first + count] - offsets[first]);
        if (columns[c].nullable) bytes += (count + 7) / 8;
    }
    if (bytes == 0 || bytes > bytes_max) return false;
    Kudu__ColumnarRowBlockPB *wire = ny_message_new(arena, &kudu__columnar_row_block_pb__descriptor);
    NY_SET_FIELD(wire, num_rows, count);
    wire->n_columns = column_count;
    wire->columns = ny_message_new_list(arena, &kudu__columnar_row_block_pb__column__descriptor, column_count);
    builder made = {ny_arena_alloc(arena, bytes), ny_arena_alloc(arena, 3 * sizeof(ny_slice) * column_count), 0};
    for (uint32_t c = 0; c < column_count; c++)
        add_column(&made, &vectors[c], columns[c].nullable, first, count, wire->columns[c]);
    *out = (ny_whole_block){wire, made.sidecars, (size_t)made.count};
    return true;
}
