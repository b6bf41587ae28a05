#include "cells.h"

typedef enum {
    UNKNOWN,
    NOTHING,
    BITS,
    SIGNED,
    UNSIGNED,
    REAL,
    TEXT,
    BYTES,
    TEXT_VIEW,
    BYTES_VIEW,
    FIXED_BYTES,
    LIST,
    LIST_VIEW,
    FIXED_LIST,
    STRUCT,
    SPARSE_UNION,
} shape;

typedef struct {
    shape shape;
    int64_t width; /* Of a value or an offset in bytes, or of a fixed list in items. */
} layout;

/* The first whose prefix a format has. */
static const struct {
    const char *prefix;
    layout layout;
} layouts[] = {
    {"l", {SIGNED, 8}},      {"u", {TEXT, 4}},           {"g", {REAL, 8}},           {"i", {SIGNED, 4}},
    {"s", {SIGNED, 2}},      {"c", {SIGNED, 1}},         {"b", {BITS, 0}},           {"f", {REAL, 4}},
    {"L", {UNSIGNED, 8}},    {"I", {UNSIGNED, 4}},       {"S", {UNSIGNED, 2}},       {"C", {UNSIGNED, 1}},
    {"U", {TEXT, 8}},        {"z", {BYTES, 4}},          {"Z", {BYTES, 8}},          {"n", {NOTHING, 0}},
    {"vu", {TEXT_VIEW, 0}},  {"vz", {BYTES_VIEW, 0}},    {"tdD", {SIGNED, 4}},       {"tts", {SIGNED, 4}},
    {"ttm", {SIGNED, 4}},    {"tin", {FIXED_BYTES, 16}}, {"ti", {UNKNOWN, 0}},       {"t", {SIGNED, 8}},
    {"+l", {LIST, 4}},       {"+m", {LIST, 4}},          {"+L", {LIST, 8}},          {"+vl", {LIST_VIEW, 4}},
    {"+vL", {LIST_VIEW, 8}}, {"+s", {STRUCT, 0}},        {"+us", {SPARSE_UNION, 0}},
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static layout decimal_layout(const char *format) {
    const char *scale = strchr(format, ',');
    const char *bits = scale ? strchr(scale + 1, ',') : NULL;
    int64_t width = bits ? strtol(bits + 1, NULL, 10) / 8 : 16;
    return (layout){width == 4 || width == 8 || width == 16 ? SIGNED : UNKNOWN, width};
}

static layout layout_of(const char *format) {
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (starts_with(format, layouts[i].prefix)) return layouts[i].layout;
    if (starts_with(format, "d:")) return decimal_layout(format);
    if (starts_with(format, "w:")) return (layout){FIXED_BYTES, strtol(format + 2, NULL, 10)};
    if (starts_with(format, "+w:")) return (layout){FIXED_LIST, strtol(format + 3, NULL, 10)};
    return (layout){UNKNOWN, 0};
}

static bool bit_at(const uint8_t *bits, int64_t index) {
    return bits[index / 8] >> (index % 8) & 1;
}

static int64_t signed_at(const void *values, int64_t width, int64_t index) {
    switch (width) {
    case 1: return ((const int8_t *)values)[index];
    case 2: return ((const int16_t *)values)[index];
    case 4: return ((const int32_t *)values)[index];
    default: return ((const int64_t *)values)[index];
    }
}

static PyObject *wide_integer(int64_t low, int64_t high) {
    if (high == (low < 0 ? -1 : 0)) return PyLong_FromLongLong(low);
    int64_t halves[] = {low, high};
    unsigned __int128 bits;
    memcpy(&bits, halves, sizeof bits);
    if (high < 0) bits = -bits;
    char digits[40];
    (void)snprintf(digits, sizeof digits, "%s%llx%016llx", high < 0 ? "-" : "", (unsigned long long)(bits >> 64),
                   (unsigned long long)bits);
    return PyLong_FromString(digits, NULL, 16);
}

static PyObject *string_of(bool is_text, const char *data, int64_t size) {
    if (size == 0) data = "";
    return is_text ? PyUnicode_DecodeUTF8(data, size, NULL) : PyBytes_FromStringAndSize(data, size);
}

static PyObject *string_at(const struct ArrowArray *array, layout form, int64_t row) {
    int64_t start = signed_at(array->buffers[1], form.width, row);
    int64_t size = signed_at(array->buffers[1], form.width, row + 1) - start;
    return string_of(form.shape == TEXT, size ? (const char *)array->buffers[2] + start : NULL, size);
}

/* A view is four 32-bit words: the size, and then up to 12 bytes or else a prefix, a buffer and an offset. */
static PyObject *view_at(const struct ArrowArray *array, layout form, int64_t row) {
    const int32_t *view = (const int32_t *)array->buffers[1] + 4 * row;
    const char *data = view[0] <= 12 ? (const char *)(view + 1) : (const char *)array->buffers[2 + view[2]] + view[3];
    return string_of(form.shape == TEXT_VIEW, data, view[0]);
}

static PyObject *slice_of(int64_t start, int64_t end) {
    return PyObject_CallFunction((PyObject *)&PySlice_Type, "LL", (long long)start, (long long)end);
}

static PyObject *cell_at(const struct ArrowArray *array, layout form, int64_t row) {
    const void *values = array->n_buffers > 1 ? array->buffers[1] : NULL;
    int64_t width = form.width;
    if (form.shape == STRUCT) return PyLong_FromLongLong(row);
    if (form.shape == FIXED_LIST) return slice_of(row * width, (row + 1) * width);
    if (form.shape == SPARSE_UNION)
        return Py_BuildValue("LL", (long long)row, (long long)signed_at(array->buffers[0], 1, row));
    if (!values) return Py_NewRef(Py_None);
    switch (form.shape) {
    case BITS: return PyBool_FromLong(bit_at(values, row));
    case SIGNED:
        if (width == 16) return wide_integer(signed_at(values, 8, 2 * row), signed_at(values, 8, 2 * row + 1));
        return PyLong_FromLongLong(signed_at(values, width, row));
    case UNSIGNED:
        return PyLong_FromUnsignedLongLong((uint64_t)signed_at(values, width, row) & UINT64_MAX >> (64 - 8 * width));
    case REAL: return PyFloat_FromDouble(width == 4 ? ((const float *)values)[row] : ((const double *)values)[row]);
    case TEXT:
    case BYTES: return string_at(array, form, row);
    case TEXT_VIEW:
    case BYTES_VIEW: return view_at(array, form, row);
    case FIXED_BYTES: return string_of(false, (const char *)values + row * width, width);
    case LIST: return slice_of(signed_at(values, width, row), signed_at(values, width, row + 1));
    case LIST_VIEW: {
        int64_t start = signed_at(values, width, row);
        return slice_of(start, start + signed_at(array->buffers[2], width, row));
    }
    default: return Py_NewRef(Py_None);
    }
}

static PyObject *cells_of(const char *format, const struct ArrowArray *array) {
    layout form = layout_of(format);
    if (form.shape == UNKNOWN) {
        nyala_error error = {.code = NYALA_NOT_SUPPORTED};
        (void)snprintf(error.message, sizeof error.message,
                       "values of Arrow's format '%s' cannot be read as Python's: use to_arrow()", format);
        return raise_failure(&error, NULL);
    }
    bool has_validity = form.shape != SPARSE_UNION && array->null_count != 0 && array->n_buffers > 0;
    const uint8_t *validity = has_validity ? array->buffers[0] : NULL;
    PyObject *cells = PyList_New(array->length);
    for (int64_t i = 0; cells && i < array->length; i++) {
        int64_t row = array->offset + i;
        set_or_clear(&cells, i, validity && !bit_at(validity, row) ? Py_NewRef(Py_None) : cell_at(array, form, row));
    }
    return cells;
}

static const char *name_of(const struct ArrowSchema *schema) {
    return schema->name ? schema->name : "";
}

static PyObject *column_of(const struct ArrowSchema *schema, const struct ArrowArray *array) {
    PyObject *cells = cells_of(schema->format, array);
    PyObject *children = cells ? cells_of_children(schema, array) : NULL;
    PyObject *dictionary = NULL, *column = NULL;
    if (children)
        dictionary = schema->dictionary ? column_of(schema->dictionary, array->dictionary) : Py_NewRef(Py_None);
    if (dictionary) column = Py_BuildValue("ssOOO", name_of(schema), schema->format, cells, children, dictionary);
    Py_XDECREF(cells);
    Py_XDECREF(children);
    Py_XDECREF(dictionary);
    return column;
}

PyObject *cells_of_children(const struct ArrowSchema *schema, const struct ArrowArray *array) {
    PyObject *columns = PyList_New(schema->n_children);
    for (int64_t i = 0; columns && i < schema->n_children; i++)
        set_or_clear(&columns, i, column_of(schema->children[i], array->children[i]));
    return columns;
}

PyObject *fields_of(const struct ArrowSchema *schema) {
    PyObject *fields = PyList_New(schema->n_children);
    for (int64_t i = 0; fields && i < schema->n_children; i++) {
        const struct ArrowSchema *field = schema->children[i];
        const char *format = (field->dictionary ? field->dictionary : field)->format;
        PyObject *is_nullable = field->flags & ARROW_FLAG_NULLABLE ? Py_True : Py_False;
        set_or_clear(&fields, i, Py_BuildValue("ssO", name_of(field), format, is_nullable));
    }
    return fields;
}
