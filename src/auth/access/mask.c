#include "auth/access/mask.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "column/calendar.h"
#include "column/utf8.h"

enum { SHOWN_COUNT = 4 };
#define DAY_MICROS (INT64_C(1000000) * NY_TEXT_DAY_SECONDS)

/* How much of a text or a number stays as it is. */
typedef enum { SHOW_FIRST, SHOW_LAST, SHOW_NOTHING, SHOW_CLASSES } shown_part;

static void begin_like(const ny_vector *cells, size_t bytes, ny_vector *out) {
    ny_vector_clear(out);
    ny_vector_reserve(out, cells->count, bytes);
    if (cells->has_nulls)
        memcpy(ny_vector_track_nulls(out), cells->validity, ny_bitmap_words(cells->count) * sizeof(uint64_t));
    out->count = cells->count;
}

static void mask_to_null(const ny_vector *cells, ny_type type, ny_vector *out) {
    (void)type;
    ny_vector_clear(out);
    ny_vector_append_repeated(out, (ny_value){.is_null = true}, cells->count);
}

static size_t char_bytes(ny_slice text, size_t at) {
    if (text.data[at] < 0x80) return 1;
    size_t size = ny_utf8_char_bytes((ny_slice){text.data + at, text.size - at});
    return size ? size : 1;
}

/* All of Unicode beyond ASCII counts as letters, since whole names are written in scripts that have no case. */
static uint8_t hide_char(uint8_t first_byte, bool shows_class) {
    if (first_byte >= 'A' && first_byte <= 'Z') return shows_class ? 'X' : 'x';
    if (first_byte >= '0' && first_byte <= '9') return shows_class ? 'n' : 'x';
    return (first_byte >= 'a' && first_byte <= 'z') || first_byte >= 0x80 ? 'x' : first_byte;
}

/* Returns the size that it wrote, which is at most the text's. */
static size_t hide_text(ny_slice text, shown_part part, uint8_t *out) {
    size_t char_count = 0, size = 0;
    for (size_t at = 0; part == SHOW_LAST && at < text.size; at += char_bytes(text, at)) char_count++;
    for (size_t at = 0, number = 0; at < text.size; number++) {
        size_t width = char_bytes(text, at);
        if ((part == SHOW_FIRST && number < SHOWN_COUNT) || (part == SHOW_LAST && number + SHOWN_COUNT >= char_count)) {
            memcpy(out + size, text.data + at, width);
            size += width;
        } else {
            out[size++] = hide_char(text.data[at], part == SHOW_CLASSES);
        }
        at += width;
    }
    return size;
}

static void hide_texts(const ny_vector *cells, shown_part part, ny_vector *out) {
    begin_like(cells, ny_vector_size_bytes(cells), out);
    uint32_t *offsets = out->values;
    for (uint32_t row = 0; row < cells->count; row++) {
        ny_slice text = ny_vector_is_null(cells, row) ? (ny_slice){0} : ny_vector_bytes(cells, row);
        offsets[row + 1] = offsets[row] + (uint32_t)hide_text(text, part, out->bytes + offsets[row]);
    }
}

/* Hidden digits become ones, which takes no number out of its width. */
static int64_t hide_digits(int64_t number, shown_part part) {
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number, hidden = 0;
    unsigned count = 1;
    for (uint64_t left = rest; left >= 10; left /= 10) count++;
    for (uint64_t place = 0, unit = 1; place < count; place++, unit *= 10, rest /= 10) {
        bool is_shown =
            (part == SHOW_LAST && place < SHOWN_COUNT) || (part == SHOW_FIRST && place + SHOWN_COUNT >= count);
        hidden += (is_shown ? rest % 10 : 1) * unit;
    }
    return number < 0 ? -(int64_t)hidden : (int64_t)hidden;
}

static void hide_integers(const ny_vector *cells, shown_part part, ny_vector *out) {
    begin_like(cells, 0, out);
    size_t width = ny_physical_width(cells->physical);
    for (uint32_t row = 0; row < cells->count; row++) {
        ny_value value = ny_vector_get(cells, row);
        if (!value.is_null) value.integer = hide_digits((int64_t)value.integer, part);
        ny_value_store(cells->physical, value, (uint8_t *)out->values + row * width);
    }
}

static void hide(const ny_vector *cells, shown_part part, ny_vector *out) {
    if (cells->physical == NY_BYTES) hide_texts(cells, part, out);
    else hide_integers(cells, part, out);
}

static void mask_to_classes(const ny_vector *cells, ny_type type, ny_vector *out) {
    (void)type;
    hide(cells, SHOW_CLASSES, out);
}

static void mask_wholly(const ny_vector *cells, ny_type type, ny_vector *out) {
    (void)type;
    hide(cells, SHOW_NOTHING, out);
}

static void mask_but_first(const ny_vector *cells, ny_type type, ny_vector *out) {
    (void)type;
    hide(cells, SHOW_FIRST, out);
}

static void mask_but_last(const ny_vector *cells, ny_type type, ny_vector *out) {
    (void)type;
    hide(cells, SHOW_LAST, out);
}

/* Only a lack of memory makes OpenSSL fail here. */
static void mask_to_hash(const ny_vector *cells, ny_type type, ny_vector *out) {
    uint32_t size = 2 * SHA256_DIGEST_LENGTH;
    if (type.kind == NY_VARCHAR) size = NY_MIN(size, type.length);
    begin_like(cells, (size_t)cells->count * size, out);
    uint32_t *offsets = out->values;
    EVP_MD *method = EVP_MD_fetch(NULL, "SHA256", NULL);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    NY_ASSERT(method && context);
    for (uint32_t row = 0; row < cells->count; row++) {
        offsets[row + 1] = offsets[row];
        if (ny_vector_is_null(cells, row)) continue;
        ny_slice text = ny_vector_bytes(cells, row);
        uint8_t digest[SHA256_DIGEST_LENGTH];
        NY_ASSERT(EVP_DigestInit_ex(context, method, NULL) && EVP_DigestUpdate(context, text.data, text.size) &&
                  EVP_DigestFinal_ex(context, digest, NULL));
        for (uint32_t i = 0; i < size; i++)
            out->bytes[offsets[row + 1]++] = (uint8_t) "0123456789abcdef"[digest[i / 2] >> (i % 2 ? 0 : 4) & 15];
    }
    EVP_MD_CTX_free(context);
    EVP_MD_free(method);
}

/* Outside the years 1 to 9999, which only a TIMESTAMP can be, that of the nearer of them. */
static int32_t new_year_before(int64_t day) {
    day = NY_MIN(NY_MAX(day, NY_DATE_MIN), NY_DATE_MAX);
    int32_t year = (int32_t)((day - NY_DATE_MIN) / 366) + 1;
    while (year < 9999 && ny_text_days(year + 1, 1, 1) <= day) year++;
    return ny_text_days(year, 1, 1);
}

static void mask_to_year(const ny_vector *cells, ny_type type, ny_vector *out) {
    begin_like(cells, 0, out);
    for (uint32_t row = 0; row < cells->count; row++) {
        if (type.kind == NY_DATE) {
            ((int32_t *)out->values)[row] = new_year_before(((const int32_t *)cells->values)[row]);
        } else {
            int64_t micros = ((const int64_t *)cells->values)[row];
            ((int64_t *)out->values)[row] =
                new_year_before(micros / DAY_MICROS - (micros % DAY_MICROS < 0)) * DAY_MICROS;
        }
    }
}

ny_mask_fn *ny_mask_for(ny_mask_kind kind, ny_type type) {
    bool is_text = type.kind == NY_STRING || type.kind == NY_VARCHAR;
    bool is_spelled =
        is_text || type.kind == NY_INT8 || type.kind == NY_INT16 || type.kind == NY_INT32 || type.kind == NY_INT64;
    switch (kind) {
    case NY_MASK_NONE: return NULL;
    case NY_MASK_REDACT: return is_spelled ? mask_to_classes : mask_to_null;
    case NY_MASK_SHOW_LAST_4: return is_spelled ? mask_but_last : mask_to_null;
    case NY_MASK_SHOW_FIRST_4: return is_spelled ? mask_but_first : mask_to_null;
    case NY_MASK_HASH: return is_text ? mask_to_hash : mask_to_null;
    case NY_MASK_DATE_SHOW_YEAR:
        if (type.kind == NY_DATE || type.kind == NY_UNIXTIME_MICROS) return mask_to_year;
        return is_spelled ? mask_wholly : mask_to_null;
    default: return mask_to_null;
    }
}

bool ny_mask_fits(ny_mask_kind kind, const ny_column *column) {
    return column->nullable || ny_mask_for(kind, column->type) != mask_to_null;
}
