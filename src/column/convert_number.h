/* The conversions of numbers that involve a float or text. Private to convert.c. */
#pragma once

#include "column/convert.h"

/* A float of that type gives back the digits of every decimal whose digits, as an integer, lie below this. */
static inline int64_t ny_float_digits_end(ny_type type) {
    return type.kind == NY_FLOAT ? INT64_C(1000000) : INT64_C(1000000000000000);
}

bool ny_literal_is_word(ny_slice text, const char *lower_case); /* In any case. */

/* Both are as ny_conversion_apply. */
bool ny_number_from_text(const ny_conversion *conversion, ny_slice text, ny_value *out);
bool ny_number_convert(const ny_conversion *conversion, ny_value *value);
