/* Where a statement's rows go. It checks them and holds them back, and writes none until all have been seen. */
#pragma once

#include "sql/statement/run.h"

typedef struct ny_sink ny_sink;

/* One of the columns that the statement gives. */
typedef struct {
    uint32_t index;   /* In the schema. */
    bool is_constant; /* Otherwise its cells are the next of each row's inputs. */
    ny_value constant;
} ny_sink_column;

/* Borrows the schema and the columns. */
ny_sink *ny_sink_open(ny_run *run, const ny_schema *schema, ny_op op, const ny_sink_column *columns,
                      uint32_t column_count);
void ny_sink_close(ny_sink *sink); /* Accepts NULL. */

NY_MUST_USE ny_code ny_sink_add_row(ny_sink *sink, const ny_value *inputs); /* Of the columns' own types. */
/* Converts and adds all rows of a result that has a column for each input. */
NY_MUST_USE ny_code ny_sink_add_result(ny_sink *sink, ny_result *result);
NY_MUST_USE ny_code ny_sink_end_input(ny_sink *sink);

/* Writes the rows to a table of the sink's schema, and gives the run its summary and a warning for each reason that
 * rows were skipped for. */
NY_MUST_USE ny_code ny_sink_write(ny_sink *sink, const ny_table *table);
