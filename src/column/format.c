#include "column/format.h"

#include <math.h>
#include <stdio.h>

#include "column/utf8.h"

#define MICROS_PER_SECOND INT64_C(1000000)
#define MICROS_PER_DAY (86400 * MICROS_PER_SECOND)

static const char *kind_name(ny_type_kind kind) {
    switch (kind) {
    case NY_INT8: return "TINYINT";
    case NY_INT16: return "SMALLINT";
    case NY_INT32: return "INT";
    case NY_INT64: return "BIGINT";
    case NY_STRING: return "STRING";
    case NY_BOOL: return "BOOLEAN";
    case NY_FLOAT: return "FLOAT";
    case NY_DOUBLE: return "DOUBLE";
    case NY_BINARY: return "BINARY";
    case NY_UNIXTIME_MICROS: return "TIMESTAMP";
    case NY_DECIMAL32:
    case NY_DECIMAL64:
    case NY_DECIMAL128: return "DECIMAL";
    case NY_VARCHAR: return "VARCHAR";
    case NY_DATE: return "DATE";
    }
    return "UNKNOWN";
}

ny_label ny_type_name(ny_type type) {
    ny_label label;
    const char *name = kind_name(type.kind);
    if (ny_type_is_decimal(type))
        (void)snprintf(label.text, sizeof label.text, "%s(%d,%d)", name, type.precision, type.scale);
    else if (type.kind == NY_VARCHAR) (void)snprintf(label.text, sizeof label.text, "%s(%d)", name, type.length);
    else (void)snprintf(label.text, sizeof label.text, "%s", name);
    return label;
}

const char *ny_encoding_name(ny_encoding_hint encoding) {
    switch (encoding) {
    case NY_ENCODING_AUTO: return "AUTO_ENCODING";
    case NY_ENCODING_PLAIN: return "PLAIN_ENCODING";
    case NY_ENCODING_PREFIX: return "PREFIX_ENCODING";
    case NY_ENCODING_RLE: return "RLE";
    case NY_ENCODING_DICT: return "DICT_ENCODING";
    case NY_ENCODING_BIT_SHUFFLE: return "BIT_SHUFFLE";
    }
    return NULL;
}

const char *ny_compression_name(ny_compression_hint compression) {
    static const char *const names[] = {"DEFAULT_COMPRESSION", "NO_COMPRESSION", "SNAPPY", "LZ4", "ZLIB"};
    return (size_t)compression < NY_COUNT(names) ? names[compression] : NULL;
}

/* The write_ functions return the end of what they wrote, and add no NUL. */
static char *write_text(char *out, const char *text) {
    while (*text) *out++ = *text++;
    return out;
}

static char *write_digits(char *out, ny_uint128 number, int digits_min) {
    char reversed[40];
    int count = 0;
    for (; number > UINT64_MAX; number /= 10) reversed[count++] = (char)('0' + (int)(number % 10));
    for (uint64_t rest = (uint64_t)number; rest || count < digits_min; rest /= 10)
        reversed[count++] = (char)('0' + rest % 10);
    while (count) *out++ = reversed[--count];
    return out;
}

static char *write_decimal(char *out, ny_int128 unscaled, int scale) {
    if (unscaled < 0) *out++ = '-';
    out = write_digits(out, unscaled < 0 ? -(ny_uint128)unscaled : (ny_uint128)unscaled, scale + 1);
    if (scale == 0) return out;
    memmove(out - scale + 1, out - scale, (size_t)scale);
    out[-scale] = '.';
    return out + 1;
}

static bool reads_back(const char *text, double number, bool is_single) {
    return is_single ? strtof(text, NULL) == (float)number : strtod(text, NULL) == number;
}

/* Writes "d.ddde+XX", and returns whether that reads back as `number`. */
static bool try_decimals(char text[NY_SCALAR_CHARS_MAX], int decimals, double number, bool is_single) {
    (void)snprintf(text, NY_SCALAR_CHARS_MAX, "%.*e", decimals, number);
    if (reads_back(text, number, is_single)) return true;
    /* Floats lie twice as far apart above a power of two, so the next decimal may do where the nearest does not. */
    char *last_digit = strchr(text, 'e') - 1;
    if (frexp(number, &(int){0}) != 0.5 || *last_digit == '9') return false;
    ++*last_digit;
    return reads_back(text, number, is_single);
}

/* Most doubles in tables were short decimals once, and these need no printf. NULL for the others. */
static char *write_short_double(char *out, double number) {
    if (number < 1e-4) return NULL;
    double power = 10;
    for (int scale = 1; number * power < 1e15; scale++) {
        int64_t unscaled = llround(number * power);
        if ((double)unscaled / power == number) return write_decimal(out, unscaled, scale);
        power *= 10;
    }
    return NULL;
}

/* Rewrites "d.ddde+XX" without an exponent. */
static char *write_positional(char *out, const char *scientific, int exponent) {
    if (exponent < 0) out = write_text(out, "0.");
    for (int place = -1; place > exponent; place--) *out++ = '0';
    for (int place = exponent; *scientific != 'e' || place >= -1; place--) {
        if (*scientific == '.') scientific++;
        *out++ = (char)(*scientific == 'e' ? '0' : *scientific++);
        if (place == 0) *out++ = '.';
    }
    return out;
}

static char *write_float(char *out, double number, bool is_single) {
    if (isnan(number)) return write_text(out, "nan");
    if (signbit(number)) *out++ = '-';
    number = fabs(number);
    if (isinf(number)) return write_text(out, "inf");
    char *end = is_single ? NULL : write_short_double(out, number);
    if (end) return end;

    char text[NY_SCALAR_CHARS_MAX];
    bool needs_many_digits = !is_single && number >= 1e-4 && number < 1e14; /* Else it would have been short. */
    int decimals = needs_many_digits ? 14 : 0;
    while (!try_decimals(text, decimals, number, is_single)) decimals++; /* 17 digits always do. */
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    return exponent < -4 || exponent >= 16 ? write_text(out, text) : write_positional(out, text, exponent);
}

static int64_t divide_down(int64_t number, int64_t divisor) {
    return number / divisor - (number % divisor < 0);
}

/* Counts in 400-year eras that start on 1 March, which puts the leap day last. */
static char *write_date(char *out, int64_t days) {
    days += 719468; /* From 0000-03-01. */
    int64_t era = divide_down(days, 146097);
    int64_t day_of_era = days - era * 146097;
    int64_t year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
    int64_t day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    int64_t months_from_march = (5 * day_of_year + 2) / 153;
    int64_t day = day_of_year - (153 * months_from_march + 2) / 5 + 1;
    int64_t month = (months_from_march + 2) % 12 + 1;
    int64_t year = era * 400 + year_of_era + (month <= 2);
    if (year < 0) *out++ = '-';
    out = write_digits(out, (uint64_t)llabs(year), 4);
    out = write_digits(write_text(out, "-"), (uint64_t)month, 2);
    return write_digits(write_text(out, "-"), (uint64_t)day, 2);
}

static char *write_instant(char *out, int64_t micros, const char *separator) {
    uint64_t of_day = (uint64_t)((micros % MICROS_PER_DAY + MICROS_PER_DAY) % MICROS_PER_DAY);
    uint64_t seconds = of_day / MICROS_PER_SECOND;
    out = write_date(out, divide_down(micros, MICROS_PER_DAY));
    out = write_digits(write_text(out, separator), seconds / 3600, 2);
    out = write_digits(write_text(out, ":"), seconds / 60 % 60, 2);
    out = write_digits(write_text(out, ":"), seconds % 60, 2);
    return write_digits(write_text(out, "."), of_day % MICROS_PER_SECOND, 6);
}

static char *write_timestamp(char *out, int64_t micros) {
    out = write_instant(out, micros, " ");
    while (out[-1] == '0') out--;
    return out[-1] == '.' ? out - 1 : out;
}

static char *write_scalar(char *out, ny_type type, ny_value value) {
    if (value.is_null) return write_text(out, "NULL");
    switch (type.kind) {
    case NY_BOOL: return write_text(out, value.integer ? "true" : "false");
    case NY_FLOAT: return write_float(out, value.f32, true);
    case NY_DOUBLE: return write_float(out, value.f64, false);
    case NY_DATE: return write_date(out, (int32_t)value.integer);
    case NY_UNIXTIME_MICROS: return write_timestamp(out, (int64_t)value.integer);
    default: return write_decimal(out, value.integer, type.scale);
    }
}

static char *write_escape(char *out, uint8_t byte) {
    static const char hex[] = "0123456789ABCDEF";
    return write_text(out, (char[]){'\\', 'x', hex[byte >> 4], hex[byte & 15], '\0'});
}

static void put_binary(ny_buffer *out, ny_slice bytes) {
    char *start = (char *)ny_buffer_reserve(out, 4 * bytes.size), *end = start;
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        if (byte < ' ' || byte > '~' || byte == '\\' || byte == '\'' || byte == '"') end = write_escape(end, byte);
        else *end++ = (char)byte;
    }
    out->size += (size_t)(end - start);
}

void ny_put_value(ny_buffer *out, ny_type type, ny_value value) {
    if (value.is_null || ny_type_physical(type) != NY_BYTES) {
        char *start = (char *)ny_buffer_reserve(out, NY_SCALAR_CHARS_MAX);
        out->size += (size_t)(write_scalar(start, type, value) - start);
    } else if (type.kind == NY_BINARY) {
        put_binary(out, value.bytes);
    } else {
        ny_put_bytes(out, value.bytes.data, value.bytes.size);
    }
}

ny_label ny_scalar_text(ny_type type, ny_value value) {
    ny_label label;
    *write_scalar(label.text, type, value) = '\0';
    return label;
}

ny_label ny_instant_name(int64_t micros) {
    ny_label label = {0};
    write_text(write_instant(label.text, micros, "T"), "Z");
    return label;
}

/* C0 and C1 controls, which a terminal would obey. */
static bool is_control(const uint8_t *character) {
    return character[0] < ' ' || character[0] == 0x7f || (character[0] == 0xc2 && character[1] < 0xa0);
}

ny_label ny_quote(ny_slice bytes) {
    ny_label label = {0};
    const char *limit = label.text + sizeof label.text - sizeof "\\xNN...'";
    char *out = write_text(label.text, "'");
    while (bytes.size && out <= limit) {
        size_t size = ny_utf8_char_bytes(bytes);
        uint8_t lead = bytes.data[0];
        if (size && !is_control(bytes.data)) {
            out = mempcpy(out, bytes.data, size);
        } else {
            const char *usual = lead == '\n' ? "\\n" : lead == '\r' ? "\\r" : lead == '\t' ? "\\t" : NULL;
            out = usual ? write_text(out, usual) : write_escape(out, lead);
            size = 1;
        }
        bytes = (ny_slice){bytes.data + size, bytes.size - size};
    }
    write_text(out, bytes.size ? "...'" : "'");
    return label;
}

ny_label ny_quote_text(const char *text) {
    return ny_quote(ny_slice_of(text));
}

ny_label ny_quote_value(ny_type type, ny_value value) {
    if (!value.is_null && ny_type_physical(type) == NY_BYTES) return ny_quote(value.bytes);
    ny_label label = ny_scalar_text(type, value);
    bool is_time = !value.is_null && (type.kind == NY_DATE || type.kind == NY_UNIXTIME_MICROS);
    return is_time ? ny_quote_text(label.text) : label;
}
