/* Holds write batches until a statement's or an import's whole input has been checked: in memory up to a bound, and
 * beyond it in a checksummed temporary file that has no name. One thread at a time. */
#pragma once

#include "client/client.h"

typedef struct ny_spool ny_spool;

/* The file goes in `directory`, and is made only when `memory_bytes` are full. `os` may be NULL for the real one. */
ny_spool *ny_spool_open(ny_os *os, const char *directory, size_t memory_bytes);
void ny_spool_close(ny_spool *spool); /* Accepts NULL. */

/* Copies the given rows (the first `count` when `rows` is NULL) as one batch; none is no batch. After a failure the
 * spool can only be closed. */
NY_MUST_USE ny_code ny_spool_append(ny_spool *spool, const ny_batch *batch, const uint32_t *rows, uint32_t count,
                                    ny_status *status);
size_t ny_spool_batch_count(const ny_spool *spool);
uint64_t ny_spool_row_count(const ny_spool *spool);

/* Batches are numbered in the order they came. *out is borrowed until the spool's next call. */
NY_MUST_USE ny_code ny_spool_read(ny_spool *spool, size_t number, ny_batch *out, ny_status *status);
/* The batch that holds the spool's row number `row`, and the row's place in it. For explaining row errors. */
size_t ny_spool_locate(const ny_spool *spool, uint64_t row, uint32_t *row_in_batch);

bool ny_spool_is_one_write(ny_spool *spool, const ny_client *client, const ny_table *table); /* See transaction.h. */

/* Sends every batch in order, without the final ny_writer_wait. Stops with NY_ABORTED once *interrupted is true;
 * that may be NULL. */
NY_MUST_USE ny_code ny_spool_send(ny_spool *spool, ny_writer *writer, const atomic_bool *interrupted,
                                  ny_status *status);
