#include "files.h"

#include "os/simulated.h"

machine machine_create(size_t cache_bytes) {
    return (machine){ny_sim_create(1), ny_cache_create(cache_bytes)};
}

void machine_free(machine *host) {
    NY_ASSERT(ny_cache_used_bytes(host->cache) == 0);
    ny_cache_free(host->cache);
    ny_sim_free(host->os);
}

ny_segment_identity write_segment(machine *host, const char *path, const ny_vector *streams, size_t stream_count,
                                  ny_stream_hints hints, ny_slice blob) {
    ny_status status;
    ny_segment_writer *writer;
    ny_segment_identity identity;
    NY_ASSERT(ny_segment_writer_create(host->os, path, &writer, &status) == NY_OK);
    if (blob.data) NY_ASSERT(ny_segment_writer_add_blob(writer, 0, blob, &status) == NY_OK);
    for (size_t id = stream_count; id > 0; id--)
        NY_ASSERT(ny_segment_writer_add_stream(writer, id - 1, &streams[id - 1], hints, &status) == NY_OK);
    NY_ASSERT(ny_segment_writer_finish(writer, &identity, &status) == NY_OK);
    ny_segment_writer_free(writer);
    return identity;
}

void write_bytes(machine *host, const char *path, ny_slice bytes) {
    ny_status status;
    ny_file *file;
    NY_ASSERT(ny_file_open(host->os, path, NY_FILE_CREATE, &file, &status) == NY_OK);
    NY_ASSERT(ny_file_write(file, 0, bytes, &status) == NY_OK);
    ny_file_close(file);
}

ny_buffer read_bytes(machine *host, const char *path) {
    ny_status status;
    ny_buffer bytes = {0};
    NY_ASSERT(ny_path_read_all(host->os, path, 64 * NY_MIB, &bytes, &status) == NY_OK);
    return bytes;
}

ny_cursor *open_cursor(ny_segment *segment, uint64_t id) {
    ny_status status;
    ny_cursor *cursor;
    NY_ASSERT(ny_cursor_open(segment, id, &cursor, &status) == NY_OK && cursor);
    return cursor;
}

void expect_block(ny_cursor *cursor, uint32_t block, const ny_vector *values) {
    ny_status status;
    ny_vector found = {.physical = values->physical};
    uint32_t count = rows_in_block(values, block);
    NY_ASSERT(ny_cursor_read(cursor, block, NULL, count, block % 2, &found, &status) == NY_OK);
    NY_ASSERT(found.count == count && ny_vector_size_bytes(&found) == ny_cursor_decoded_bytes(cursor, block));
    for (uint32_t row = 0; row < count; row++) expect_same_cell(&found, row, values, block * NY_BLOCK_ROWS + row);
    ny_vector_free(&found);
}
