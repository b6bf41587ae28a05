/* Numbers as people write them, held digit for digit until their type is known. */
#pragma once

#include "column/type.h"

enum { NY_NUMBER_DIGITS_MAX = 38 };

/* How a number was written. */
enum {
    NY_NUMBER_PUNCTUATED = 1 << 0,    /* With a point or a comma, so the decimal mark matters. */
    NY_NUMBER_EITHER_MARK = 1 << 1,   /* 1.234 or 1,234 */
    NY_NUMBER_HAS_MARK = 1 << 2,      /* The decimal mark itself appears. */
    NY_NUMBER_GROUPED = 1 << 3,       /* 1,234.5 */
    NY_NUMBER_LEADING_ZERO = 1 << 4,  /* 007 */
    NY_NUMBER_LIKE_PHONE = 1 << 5,    /* +4930123456 or 555 123 456 */
    NY_NUMBER_EXPONENT = 1 << 6,      /* 1.5e-3 */
    NY_NUMBER_BARE_EXPONENT = 1 << 7, /* 1e3: no mark, and no sign in the exponent. */
    NY_NUMBER_LIKE_CODE = 1 << 8,     /* 12E3 or 12e345 */
    NY_NUMBER_ACCOUNTING = 1 << 9,    /* (5) or 5- */
    NY_NUMBER_NAN = 1 << 10,
    NY_NUMBER_INFINITE = 1 << 11,
    NY_NUMBER_TRUNCATED = 1 << 12, /* Digits other than 0 did not fit in `digits`. */
};

/* The value is digits * 10^exponent. */
typedef struct {
    ny_uint128 digits;
    int32_t exponent;
    int32_t digit_count; /* Without leading zeros. */
    uint32_t traits;
    uint8_t first_dropped; /* The digit after the last one in `digits`. */
    bool negative;
    const char *unit; /* "%" or a currency sign, comparable by address; NULL for none. */
} ny_text_number;

/* `mark` is the decimal mark; the other of '.' and ',' may group thousands. The text is trimmed. */
bool ny_text_parse_number(ny_slice text, char mark, ny_text_number *out);

typedef enum { NY_NUMBER_FITS, NY_NUMBER_TOO_PRECISE, NY_NUMBER_OUT_OF_RANGE, NY_NUMBER_NOT_FINITE } ny_number_fit;

/* The number times 10^scale, with at most 38 digits. If too precise, *out is rounded, halves away from zero. */
ny_number_fit ny_text_number_scaled(const ny_text_number *number, int32_t scale, ny_int128 *out);
/* The nearest DOUBLE or FLOAT. It is too precise if printing that to as many digits would give other digits. */
ny_number_fit ny_text_number_real(const ny_text_number *number, bool is_float, double *out);

ny_uint128 ny_text_power_of_ten(int32_t exponent); /* 0 to 38. */
