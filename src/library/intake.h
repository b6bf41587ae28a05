/* Reads a caller's stream to its end as write batches, checks them and holds them back, so that a bad value anywhere
 * leaves the table untouched. */
#pragma once

#include "client/client.h"
#include "library/error.h"

typedef struct ny_intake ny_intake;

/* Borrows all its arguments. */
ny_intake *ny_intake_open(ny_client *client, const ny_schema *schema, ny_op op, const atomic_bool *interrupted);
void ny_intake_close(ny_intake *intake); /* Releases what it has of the stream, but not the stream. Accepts NULL. */

NY_MUST_USE ny_code ny_intake_read(ny_intake *intake, struct ArrowArrayStream *rows, ny_status *status);
/* Sends all rows in the stream's order, without the final ny_writer_wait. */
NY_MUST_USE ny_code ny_intake_send(ny_intake *intake, ny_writer *writer, ny_status *status);
uint64_t ny_intake_row_count(const ny_intake *intake);
bool ny_intake_is_one_write(ny_intake *intake, const ny_client *client, const ny_table *table);

/* Says why the stream's row number `row`, counted from 0, is refused. Returns the status's code. */
ny_code ny_intake_explain(ny_intake *intake, uint64_t row, ny_row_error error, ny_status *status);
