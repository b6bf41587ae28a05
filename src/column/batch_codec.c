/* A batch as the log stores it: see docs/formats/catalog.md. Every part starts at a multiple of 8 bytes. */
#include "column/batch.h"
#include "column/gather.h"

enum { FORMAT_PLAIN = 1, FORMAT_WITH_EXPIRY = 2, ALIGNMENT = 8, HEADER_BYTES = 16, COLUMN_HEADER_BYTES = 8 };
enum { COLUMN_OVERHEAD_BYTES_MAX = 48 }; /* Its header, its first offset, and the padding of its four parts. */
enum { HAS_SET = 1, HAS_NULLS = 2, KNOWN_FLAGS = 3 };

static size_t padded(size_t size) {
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Writes nothing and returns false if every bit is set. */
NY_KERNEL bool put_bitmap(ny_buffer *out, const uint64_t *bitmap, ny_picks picks) {
    size_t size = ny_bitmap_words(picks.count) * sizeof(uint64_t);
    uint64_t *words = (uint64_t *)ny_buffer_reserve(out, size);
    bool has_gap = false;
    for (size_t at = 0; at < picks.count; at += 64) {
        words[at / 64] = ny_gather_word(bitmap, picks, at);
        has_gap |= words[at / 64] != ny_low_bits(picks.count - at);
    }
    if (has_gap) out->size += size;
    return has_gap;
}

NY_KERNEL void put_cells(ny_buffer *out, const ny_vector *values, ny_picks picks) {
    if (values->physical == NY_BYTES) {
        uint32_t *offsets = (uint32_t *)ny_buffer_extend(out, ((size_t)picks.count + 1) * sizeof *offsets);
        offsets[0] = 0;
        size_t size = picks.count ? ny_gather_ends(offsets + 1, 0, values, NULL, picks) : 0;
        NY_ASSERT(size <= UINT32_MAX);
        ny_put_padding(out, ALIGNMENT);
        if (size) ny_gather_bytes(ny_buffer_reserve(out, size + NY_VECTOR_SLACK_BYTES), values, NULL, picks);
        out->size += size;
    } else if (picks.count) {
        ny_gather_cells(ny_buffer_extend(out, picks.count * ny_physical_width(values->physical)), values, picks);
    }
    ny_put_padding(out, ALIGNMENT);
}

NY_KERNEL void put_rows(ny_buffer *out, const ny_batch *batch, ny_picks picks) {
    put_cells(out, &(ny_vector){.physical = NY_I8, .values = (void *)batch->ops}, picks);
    for (uint32_t i = 0; i < batch->column_count; i++) {
        const ny_batch_column *column = &batch->columns[i];
        NY_ASSERT(!column->values.dictionary);
        ny_put_u32(out, column->id);
        ny_put_u16(out, (uint16_t)column->values.physical);
        size_t flags_at = out->size;
        ny_put_u16(out, 0);
        uint8_t flags = 0;
        if (column->set && put_bitmap(out, column->set, picks)) flags |= HAS_SET;
        if (column->values.has_nulls && put_bitmap(out, column->values.validity, picks)) flags |= HAS_NULLS;
        out->data[flags_at] = flags;
        put_cells(out, &column->values, picks);
    }
}

/* Close enough that the buffer seldom grows, which would copy all that is in it. */
static size_t likely_bytes(const ny_batch *batch, uint32_t count) {
    size_t cells = batch->row_count, frames = HEADER_BYTES + ALIGNMENT;
    for (uint32_t i = 0; i < batch->column_count; i++) {
        const ny_batch_column *column = &batch->columns[i];
        cells += ny_vector_size_bytes(&column->values);
        frames += COLUMN_OVERHEAD_BYTES_MAX + (size_t)((column->set != NULL) + column->values.has_nulls) * (count / 8);
    }
    if (count != batch->row_count) cells = (cells / NY_MAX(batch->row_count, 1) + 1) * count * 17 / 16;
    return cells + frames + NY_VECTOR_SLACK_BYTES;
}

void ny_batch_encode(const ny_batch *batch, const uint32_t *rows, uint32_t count, ny_buffer *out) {
    NY_ASSERT(out->size % ALIGNMENT == 0 && (rows || count <= batch->row_count));
    ny_buffer_reserve(out, likely_bytes(batch, count));
    ny_put_u32(out, batch->expiry.is_set ? FORMAT_WITH_EXPIRY : FORMAT_PLAIN);
    ny_put_u32(out, batch->schema_version);
    ny_put_u32(out, count);
    ny_put_u32(out, batch->column_count);
    if (batch->expiry.is_set) {
        ny_put_u64(out, batch->expiry.column_id);
        ny_put_u64(out, (uint64_t)batch->expiry.below);
    }
    if (rows) put_rows(out, batch, (ny_picks){NY_PICK_ROWS32, 0, count, rows});
    else put_rows(out, batch, (ny_picks){NY_PICK_RANGE, 0, count, NULL});
}

static void *read_part(ny_reader *reader, size_t size) {
    return (void *)ny_read_bytes(reader, padded(size)).data;
}

static bool offsets_ascend(const uint32_t *offsets, size_t count) {
    uint32_t descents = offsets[0];
    for (size_t i = 0; i < count; i++) descents |= offsets[i] > offsets[i + 1];
    return descents == 0;
}

static bool ops_are_known(const uint8_t *ops, size_t count) {
    if (count == 0) return true;
    if (memcmp(ops, ops + 1, count - 1) == 0) count = 1;
    for (size_t i = 0; i < count; i++)
        if (!ny_op_is_known(ops[i])) return false;
    return true;
}

/* Returns what is wrong, or NULL. The caller reports a reader that has failed. */
static const char *read_column(ny_reader *reader, uint32_t count, ny_batch_column *column) {
    column->id = ny_read_u32(reader);
    uint16_t physical = ny_read_u16(reader), flags = ny_read_u16(reader);
    if (reader->failed) return NULL;
    if (physical < NY_I8 || physical > NY_BYTES || flags & ~KNOWN_FLAGS) return "a column has an unknown form";
    ny_vector *values = &column->values;
    *values = (ny_vector){.physical = (ny_physical)physical, .count = count, .has_nulls = flags & HAS_NULLS};
    if (flags & HAS_SET) column->set = read_part(reader, ny_bitmap_words(count) * sizeof(uint64_t));
    if (flags & HAS_NULLS) values->validity = read_part(reader, ny_bitmap_words(count) * sizeof(uint64_t));
    if (physical != NY_BYTES) {
        values->values = read_part(reader, count * ny_physical_width(values->physical));
        return NULL;
    }
    values->values = read_part(reader, ((size_t)count + 1) * sizeof(uint32_t));
    if (!values->values) return NULL;
    if (!offsets_ascend(values->values, count)) return "string offsets are out of order";
    values->bytes = read_part(reader, ny_vector_bytes_end(values));
    return NULL;
}

static const char *read_batch(ny_reader *reader, ny_batch *batch) {
    batch->schema_version = ny_read_u32(reader);
    batch->row_count = ny_read_u32(reader);
    batch->column_count = ny_read_count(reader, COLUMN_HEADER_BYTES);
    if (batch->row_count > NY_BATCH_ROWS_MAX || batch->column_count > NY_COLUMNS_MAX) return "too many rows or columns";
    if (batch->expiry.is_set) {
        uint64_t column_id = ny_read_u64(reader);
        if (column_id > INT32_MAX) return "its expiry names no column";
        batch->expiry = (ny_batch_expiry){true, (uint32_t)column_id, (int64_t)ny_read_u64(reader)};
    }
    batch->ops = read_part(reader, batch->row_count);
    if (batch->ops && !ops_are_known(batch->ops, batch->row_count)) return "a row has an unknown operation";
    batch->columns = NY_NEW_ARRAY(ny_batch_column, batch->column_count);
    for (uint32_t i = 0; i < batch->column_count; i++) {
        const char *problem = read_column(reader, batch->row_count, &batch->columns[i]);
        if (problem) return problem;
    }
    return reader->failed ? "it is cut short" : reader->rest.size ? "bytes follow its end" : NULL;
}

ny_code ny_batch_decode(ny_slice bytes, ny_batch *out, ny_status *status) {
    NY_ASSERT((uintptr_t)bytes.data % ALIGNMENT == 0);
    *out = (ny_batch){0};
    ny_reader reader = {.rest = bytes};
    uint32_t format = ny_read_u32(&reader);
    if (!reader.failed && format != FORMAT_PLAIN && format != FORMAT_WITH_EXPIRY)
        return ny_fail(status, NY_NOT_SUPPORTED, "batch format %u; this build reads 1 to %d", format,
                       FORMAT_WITH_EXPIRY);
    out->expiry.is_set = format == FORMAT_WITH_EXPIRY;
    const char *problem = read_batch(&reader, out);
    if (!problem) return NY_OK;
    free(out->columns);
    *out = (ny_batch){0};
    return ny_fail(status, NY_CORRUPTION, "damaged write batch: %s", problem);
}
