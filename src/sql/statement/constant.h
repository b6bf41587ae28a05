/* Expressions that do not depend on a row, as values of a column. A literal is read straight into the column's type, so
 * it never passes through another one; the rest is evaluated by DuckDB and then converted. */
#pragma once

#include "sql/statement/run.h"

typedef struct {
    ny_sql_span span;
    const ny_column *column;
    ny_value *value; /* Where the result goes. */
} ny_constant;

/* Sets *is_literal, and if so the value, with bytes in `arena`. DEFAULT is a literal. So is "text" if
 * `no_names`, as in Impala: that says no column is in scope which it could name. */
NY_MUST_USE ny_code ny_literal_read(ny_run *run, ny_constant constant, bool no_names, ny_arena *arena,
                                    bool *is_literal);
/* Evaluates expressions together, under the statement's WITH clause. */
NY_MUST_USE ny_code ny_constants_evaluate(ny_run *run, const ny_constant *constants, uint32_t count, ny_arena *arena);

/* One literal or expression, with bytes in the run's arena. */
NY_MUST_USE ny_code ny_constant_evaluate(ny_run *run, ny_sql_span span, const ny_column *column, ny_value *out);
/* The time of FOR SYSTEM_TIME AS OF, in microseconds. */
NY_MUST_USE ny_code ny_time_evaluate(ny_run *run, ny_sql_span span, ny_value *out);
