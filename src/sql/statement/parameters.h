/* A statement's parameters: finding their places, checking their values, and reading one as a column's cell. */
#pragma once

#include "sql/statement/constant.h"

/* Lists the places in `statement`, and numbers each `?`. */
void ny_find_parameters(ny_sql_cursor *cursor, ny_statement *statement);
/* The number of the parameter that is all of `span`, or 0. */
uint32_t ny_statement_parameter_at(const ny_statement *statement, ny_sql_span span);
/* The first of the statement's places that starts at `offset` or later, or NULL. */
const ny_parameter_place *ny_statement_place_from(const ny_statement *statement, size_t offset);

/* Whether they are well formed, and as many as the statement has; for a description, no more than that. */
NY_MUST_USE ny_code ny_run_check_parameters(ny_run *run);
/* As ny_literal_read, for a constant that is parameter `number`. Its bytes may be the parameter's own. */
NY_MUST_USE ny_code ny_parameter_read(ny_run *run, uint32_t number, ny_constant constant, ny_arena *arena,
                                      bool *is_literal);

/* For a description. A parameter keeps the first type that it is given. */
void ny_run_expect_type(ny_run *run, uint32_t number, ny_type type);
void ny_run_expect_types_of(ny_run *run, const ny_result *description);
