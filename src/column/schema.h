/* A table's columns at one version. Immutable and reference-counted, so any thread may read one. */
#pragma once

#include "column/type.h"

enum {
    NY_COLUMNS_MAX = 2000,
    NY_NAME_BYTES_MAX = 256,
    NY_CELL_BYTES_MAX = 1 << 20,
    NY_KEY_BYTES_MAX = 16 << 10, /* Encoded. */
    NY_ROW_BYTES_MAX = 32 << 20,
    NY_DEFAULT_BYTES_MAX = 64 << 10,
    NY_COMMENT_BYTES_MAX = 4 << 10,
    NY_COLUMN_GENERATION_MAX = 255,
};
#define NY_AUTO_INCREMENTING_NAME "auto_incrementing_id"

/* Kudu's EncodingType and CompressionType numbers. They are stored and reported, and taken as hints. */
typedef enum {
    NY_ENCODING_AUTO = 0,
    NY_ENCODING_PLAIN = 1,
    NY_ENCODING_PREFIX = 2,
    NY_ENCODING_RLE = 4,
    NY_ENCODING_DICT = 5,
    NY_ENCODING_BIT_SHUFFLE = 6,
} ny_encoding_hint;
typedef enum {
    NY_COMPRESSION_DEFAULT = 0,
    NY_COMPRESSION_NONE = 1,
    NY_COMPRESSION_SNAPPY = 2,
    NY_COMPRESSION_LZ4 = 3,
    NY_COMPRESSION_ZLIB = 4,
} ny_compression_hint;

bool ny_encoding_suits(ny_encoding_hint encoding, ny_type type);

/* What a column was, or is to become. */
typedef struct {
    ny_type type;
    bool nullable;
    uint32_t version; /* Of the schema that ended an earlier shape, or that placed a guard. */
} ny_column_shape;

typedef struct {
    uint32_t id; /* Below 2^31, and never reused within a table. */
    const char *name;
    ny_type type;
    bool nullable, immutable, auto_incrementing;
    bool is_sequence;                         /* Of two writes to a key, the one with the lower value here loses. */
    bool has_read_default, has_write_default; /* A default is never NULL. */
    ny_value read_default;                    /* What rows older than the column read; never changes. */
    ny_value write_default;                   /* What a new row gets if it leaves the column unset. */
    ny_encoding_hint encoding;
    ny_compression_hint compression;
    int32_t block_size;
    const char *comment;            /* NULL for none. */
    uint32_t generation;            /* How often its type or nullability has changed: see retype.h. */
    const ny_column_shape *earlier; /* One for each of those times, oldest first. */
    const ny_column_shape *guard;   /* NULL, or a shape that every write must fit too, while a change is checked. */
} ny_column;

typedef struct {
    uint32_t version;
    uint32_t key_count; /* The key is the first columns, in order. */
    uint32_t column_count;
    const ny_column *columns;
} ny_schema;

/* Checks `draft` (names, ids, types, key, defaults, hints, limits) and returns a deep copy with one reference.
 * The functions below take only schemas made by this or by ny_schema_decode. */
NY_MUST_USE ny_code ny_schema_create(const ny_schema *draft, const ny_schema **out, ny_status *status);
const ny_schema *ny_schema_retain(const ny_schema *schema);
void ny_schema_release(const ny_schema *schema); /* Accepts NULL. */

int ny_schema_find_id(const ny_schema *schema, uint32_t id);        /* The index, or -1; not a linear search. */
int ny_schema_find_name(const ny_schema *schema, const char *name); /* Exact match. The index, or -1. */
const ny_column *ny_schema_sequence(const ny_schema *schema);       /* NULL if it has no sequence column. */

void ny_schema_encode(const ny_schema *schema, ny_buffer *out);
NY_MUST_USE ny_code ny_schema_decode(ny_reader *reader, const ny_schema **out, ny_status *status);

static inline ny_value ny_column_read_default(const ny_column *column) {
    return column->has_read_default ? column->read_default : (ny_value){.is_null = true};
}
static inline ny_value ny_column_write_default(const ny_column *column) {
    return column->has_write_default ? column->write_default : (ny_value){.is_null = true};
}
