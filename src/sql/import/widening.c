#include "sql/import/widening.h"

enum { DECIMAL_DIGITS_MAX = 38 };

static bool is_float(ny_type type) {
    return type.kind == NY_FLOAT || type.kind == NY_DOUBLE;
}

/* Digits before the point in an exact number's largest value; -1 for other types. */
static int whole_digits(ny_type type) {
    switch (type.kind) {
    case NY_INT8: return 3;
    case NY_INT16: return 5;
    case NY_INT32: return 10;
    case NY_INT64: return 19;
    default: return ny_type_is_decimal(type) ? type.precision - type.scale : -1;
    }
}

bool ny_type_holds(ny_type wide, ny_type narrow) {
    if (ny_type_equal(wide, narrow)) return true;
    int digits = whole_digits(narrow);
    bool is_whole = digits >= 0 && narrow.scale == 0;
    if (ny_type_is_decimal(wide)) return digits >= 0 && wide.scale >= narrow.scale && whole_digits(wide) >= digits;
    if (whole_digits(wide) >= 0) return is_whole && whole_digits(wide) > digits;
    if (wide.kind == NY_DOUBLE) return narrow.kind == NY_FLOAT || (is_whole && digits <= 15);
    if (wide.kind == NY_FLOAT) return is_whole && digits <= 7;
    return wide.kind == NY_UNIXTIME_MICROS && narrow.kind == NY_DATE;
}

ny_type ny_type_holding_both(ny_type a, ny_type b) {
    if (ny_type_holds(a, b)) return a;
    if (ny_type_holds(b, a)) return b;
    if (whole_digits(a) >= 0 && whole_digits(b) >= 0) {
        int scale = NY_MAX(a.scale, b.scale);
        int precision = NY_MAX(whole_digits(a), whole_digits(b)) + scale;
        if (precision <= DECIMAL_DIGITS_MAX) return ny_type_decimal((unsigned)precision, (unsigned)scale);
    }
    if ((is_float(a) && whole_digits(b) >= 0) || (is_float(b) && whole_digits(a) >= 0))
        return (ny_type){.kind = NY_DOUBLE};
    return (ny_type){.kind = a.kind == NY_BINARY || b.kind == NY_BINARY ? NY_BINARY : NY_STRING};
}
