#include "sql/spool.h"

#include <inttypes.h>

#include "base/hash.h"
#include "client/transaction.h"

/* Sizes and checksums stay in memory and the file dies with the process, so it holds nothing but the batches. */
typedef struct {
    uint8_t *memory; /* NULL when the batch is in the file. */
    uint64_t offset, checksum;
    size_t size;
    uint64_t first_row;
} stored_batch;

struct ny_spool {
    ny_os *os;
    char *directory;
    size_t memory_left_bytes;
    NY_ARRAY(stored_batch) batches;
    uint64_t row_count;
    ny_file *file;
    uint64_t file_bytes;
    ny_buffer scratch;
    ny_batch_column *lent_columns;
};

ny_spool *ny_spool_open(ny_os *os, const char *directory, size_t memory_bytes) {
    ny_spool *spool = NY_NEW(ny_spool);
    spool->os = os ? os : ny_os_real();
    spool->directory = ny_strdup(directory);
    spool->memory_left_bytes = memory_bytes;
    return spool;
}

void ny_spool_close(ny_spool *spool) {
    if (!spool) return;
    for (size_t i = 0; i < spool->batches.count; i++) free(spool->batches.items[i].memory);
    free(spool->batches.items);
    ny_file_close(spool->file);
    ny_buffer_free(&spool->scratch);
    free(spool->lent_columns);
    free(spool->directory);
    free(spool);
}

static ny_code create_file(ny_spool *spool, ny_status *status) {
    uint64_t nonce;
    ny_os_random_bytes(spool->os, &nonce, sizeof nonce);
    char *path = ny_format("%s/spool-%016" PRIx64, spool->directory, nonce);
    ny_code code = ny_file_open(spool->os, path, NY_FILE_CREATE, &spool->file, status);
    if (code == NY_OK) code = ny_path_remove(spool->os, path, status);
    free(path);
    return code;
}

static ny_code spill(ny_spool *spool, ny_slice bytes, stored_batch *stored, ny_status *status) {
    ny_code code = spool->file ? NY_OK : create_file(spool, status);
    if (code == NY_OK) code = ny_file_write(spool->file, spool->file_bytes, bytes, status);
    if (code != NY_OK) {
        ny_status_prefix(status, "cannot set rows aside in a temporary file");
        return code;
    }
    stored->offset = spool->file_bytes;
    stored->checksum = ny_checksum(bytes, stored->offset);
    spool->file_bytes += bytes.size;
    return NY_OK;
}

ny_code ny_spool_append(ny_spool *spool, const ny_batch *batch, const uint32_t *rows, uint32_t count,
                        ny_status *status) {
    if (count == 0) return NY_OK;
    spool->scratch.size = 0;
    ny_batch_encode(batch, rows, count, &spool->scratch);
    ny_slice bytes = ny_buffer_slice(&spool->scratch);
    stored_batch stored = {.size = bytes.size, .first_row = spool->row_count};
    if (bytes.size <= spool->memory_left_bytes) {
        stored.memory = ny_memdup(bytes.data, bytes.size);
        spool->memory_left_bytes -= bytes.size;
    } else {
        ny_code code = spill(spool, bytes, &stored, status);
        if (code != NY_OK) return code;
    }
    NY_PUSH(spool->batches, stored);
    spool->row_count += count;
    return NY_OK;
}

size_t ny_spool_batch_count(const ny_spool *spool) {
    return spool->batches.count;
}

uint64_t ny_spool_row_count(const ny_spool *spool) {
    return spool->row_count;
}

static ny_code read_back(ny_spool *spool, const stored_batch *stored, ny_status *status) {
    spool->scratch.size = 0;
    uint8_t *bytes = ny_buffer_extend(&spool->scratch, stored->size);
    ny_code code = ny_file_read(spool->file, stored->offset, bytes, stored->size, status);
    if (code == NY_OK && ny_checksum(ny_buffer_slice(&spool->scratch), stored->offset) != stored->checksum)
        return ny_fail(status, NY_CORRUPTION, "a temporary file in %s is damaged at byte %" PRIu64, spool->directory,
                       stored->offset);
    return code;
}

ny_code ny_spool_read(ny_spool *spool, size_t number, ny_batch *out, ny_status *status) {
    NY_ASSERT(number < spool->batches.count);
    const stored_batch *stored = &spool->batches.items[number];
    free(spool->lent_columns);
    spool->lent_columns = NULL;
    ny_code code = stored->memory ? NY_OK : read_back(spool, stored, status);
    if (code != NY_OK) return code;
    code =
        ny_batch_decode((ny_slice){stored->memory ? stored->memory : spool->scratch.data, stored->size}, out, status);
    if (code == NY_OK) spool->lent_columns = out->columns;
    return code;
}

size_t ny_spool_locate(const ny_spool *spool, uint64_t row, uint32_t *row_in_batch) {
    NY_ASSERT(row < spool->row_count);
    size_t low = 0, high = spool->batches.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (spool->batches.items[middle].first_row <= row) low = middle;
        else high = middle;
    }
    *row_in_batch = (uint32_t)(row - spool->batches.items[low].first_row);
    return low;
}

bool ny_spool_is_one_write(ny_spool *spool, const ny_client *client, const ny_table *table) {
    ny_batch batch;
    ny_status unread; /* Sending reads it again, and reports that. */
    if (spool->batches.count != 1 || ny_spool_read(spool, 0, &batch, &unread) != NY_OK) return false;
    return ny_client_takes_as_one_write(client, table, &batch);
}

ny_code ny_spool_send(ny_spool *spool, ny_writer *writer, const atomic_bool *interrupted, ny_status *status) {
    for (size_t i = 0; i < spool->batches.count; i++) {
        if (interrupted && atomic_load(interrupted)) return ny_fail(status, NY_ABORTED, "interrupted");
        ny_batch batch;
        ny_code code = ny_spool_read(spool, i, &batch, status);
        if (code == NY_OK) code = ny_writer_send(writer, &batch, status);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}
