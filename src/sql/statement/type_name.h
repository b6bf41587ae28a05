/* The names of column types in CREATE TABLE. ny_type_name prints them. */
#pragma once

#include "column/type.h"

/* Reads a whole text such as "bigint" or "decimal(10,2)". */
NY_MUST_USE ny_code ny_type_name_parse(const char *text, ny_type *out, ny_status *status);
