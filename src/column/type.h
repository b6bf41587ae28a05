/* Column types, the forms their cells take in memory, and single values. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

/* The numbers are Kudu's DataType values, and files store them. */
typedef enum {
    NY_INT8 = 1,
    NY_INT16 = 3,
    NY_INT32 = 5,
    NY_INT64 = 7,
    NY_STRING = 8,
    NY_BOOL = 9,
    NY_FLOAT = 10,
    NY_DOUBLE = 11,
    NY_BINARY = 12,
    NY_UNIXTIME_MICROS = 13,
    NY_DECIMAL32 = 15,
    NY_DECIMAL64 = 16,
    NY_DECIMAL128 = 17,
    NY_VARCHAR = 19,
    NY_DATE = 20,
} ny_type_kind;

typedef struct {
    ny_type_kind kind;
    uint8_t precision, scale; /* Decimals. */
    uint16_t length;          /* VARCHAR, in characters. */
} ny_type;

/* How a cell is held. Files store these numbers. BOOL is NY_I8; dates, times and decimals are integers. */
typedef enum { NY_I8 = 1, NY_I16, NY_I32, NY_I64, NY_I128, NY_F32, NY_F64, NY_BYTES } ny_physical;

enum { NY_DATE_MIN = -719162, NY_DATE_MAX = 2932896 };

ny_physical ny_type_physical(ny_type type);
ny_type ny_type_decimal(unsigned precision, unsigned scale); /* The narrowest kind that holds `precision` digits. */
bool ny_type_equal(ny_type a, ny_type b);
bool ny_type_can_be_key(ny_type type);
static inline bool ny_type_is_decimal(ny_type type) {
    return type.kind == NY_DECIMAL32 || type.kind == NY_DECIMAL64 || type.kind == NY_DECIMAL128;
}
static inline bool ny_type_is_time(ny_type type) {
    return type.kind == NY_UNIXTIME_MICROS || type.kind == NY_DATE;
}
NY_MUST_USE ny_code ny_type_check(ny_type type, ny_status *status); /* A known kind with attributes in range. */

/* Bytes in a cell; 0 for NY_BYTES. */
static inline size_t ny_physical_width(ny_physical physical) {
    static const uint8_t widths[] = {0, 1, 2, 4, 8, 16, 4, 8, 0};
    return widths[physical];
}
static inline bool ny_physical_is_integer(ny_physical physical) {
    return physical <= NY_I128;
}

/* Both ends are inclusive. These take integer forms only. */
typedef struct {
    ny_int128 min, max;
} ny_limits;
ny_limits ny_physical_limits(ny_physical physical);
ny_limits ny_type_limits(ny_type type); /* Narrower than its form's for BOOL, DATE and decimals. */

/* One cell, whose physical form the context gives. Bytes are borrowed. */
typedef struct {
    bool is_null;
    union {
        ny_int128 integer; /* Every integer width, sign-extended. */
        float f32;
        double f64;
        ny_slice bytes;
    };
} ny_value;

/* Orders two values that are not NULL. -0.0 equals 0.0; NaN equals itself and lies above infinity. */
int ny_value_compare(ny_physical physical, ny_value a, ny_value b);
bool ny_value_identical(ny_physical physical, ny_value a, ny_value b); /* Both NULL, or the same bits. */
ny_value ny_value_lowest(ny_physical physical);
ny_value ny_value_load(ny_physical physical, const void *cell);        /* Fixed widths; any alignment. */
void ny_value_store(ny_physical physical, ny_value value, void *cell); /* Likewise. NULL is stored as zero. */
ny_value ny_value_copy(ny_physical physical, ny_value value, ny_arena *arena);
void ny_value_encode(ny_physical physical, ny_value value, ny_buffer *out);
ny_value ny_value_decode(ny_physical physical, ny_reader *reader); /* Borrows from the reader. */
