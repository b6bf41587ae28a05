/* The names of column types in CREATE TABLE. */
#pragma once

#include "column/type.h"

/* Reads a whole text such as "bigint" or "decimal(10,2)". */
NY_MUST_USE ny_code ny_type_name_parse(const char *text, ny_type *out, ny_status *status);
/* Appends Impala's spelling, in capitals: INT, STRING, DECIMAL(10,2). */
void ny_type_name_put(ny_buffer *out, ny_type type);
