/* The messages of PostgreSQL's protocol, version 3: decoding a client's, and building a server's. Integers are
 * big-endian. What is decoded borrows the message's bytes. */
#pragma once

#include "column/type.h"
#include "pgwire/error.h"

static inline uint16_t ny_pg_read_u16(ny_reader *reader) {
    return __builtin_bswap16(ny_read_u16(reader));
}
static inline uint32_t ny_pg_read_u32(ny_reader *reader) {
    return __builtin_bswap32(ny_read_u32(reader));
}
static inline uint64_t ny_pg_read_u64(ny_reader *reader) {
    return __builtin_bswap64(ny_read_u64(reader));
}
const char *ny_pg_read_text(ny_reader *reader); /* Up to a NUL. Empty once the reader has failed. */
ny_value ny_pg_read_cell(ny_reader *reader);    /* A size and the bytes, or -1 for NULL. */

static inline void ny_pg_put_u16(ny_buffer *out, uint16_t value) {
    ny_put_u16(out, __builtin_bswap16(value));
}
static inline void ny_pg_put_u32(ny_buffer *out, uint32_t value) {
    ny_put_u32(out, __builtin_bswap32(value));
}
static inline void ny_pg_put_u64(ny_buffer *out, uint64_t value) {
    ny_put_u64(out, __builtin_bswap64(value));
}
static inline void ny_pg_put_text(ny_buffer *out, const char *text) {
    ny_put_bytes(out, text, strlen(text) + 1);
}

/* A message, whose size counts itself, or a cell, whose size does not. Pass what the first returns to the second. */
static inline size_t ny_pg_begin_cell(ny_buffer *out) {
    (void)ny_buffer_extend(out, sizeof(uint32_t));
    return out->size;
}
static inline void ny_pg_set_size(ny_buffer *out, size_t start, size_t size) {
    uint32_t swapped = __builtin_bswap32((uint32_t)size);
    memcpy(out->data + start - sizeof swapped, &swapped, sizeof swapped);
}
static inline void ny_pg_end_cell(ny_buffer *out, size_t start) {
    ny_pg_set_size(out, start, out->size - start);
}
static inline size_t ny_pg_begin(ny_buffer *out, char type) {
    ny_put_u8(out, (uint8_t)type);
    return ny_pg_begin_cell(out);
}
static inline void ny_pg_end(ny_buffer *out, size_t start) {
    ny_pg_set_size(out, start, out->size - start + sizeof(uint32_t));
}

/* The server's. */
enum {
    NY_PG_PARSE_COMPLETE = '1',
    NY_PG_BIND_COMPLETE = '2',
    NY_PG_CLOSE_COMPLETE = '3',
    NY_PG_COMMAND_COMPLETE = 'C',
    NY_PG_DATA_ROW = 'D',
    NY_PG_ERROR_RESPONSE = 'E',
    NY_PG_COPY_IN = 'G',
    NY_PG_COPY_OUT = 'H',
    NY_PG_EMPTY_QUERY = 'I',
    NY_PG_BACKEND_KEY = 'K',
    NY_PG_NOTICE = 'N',
    NY_PG_AUTHENTICATION = 'R',
    NY_PG_PARAMETER_STATUS = 'S',
    NY_PG_ROW_DESCRIPTION = 'T',
    NY_PG_READY = 'Z',
    NY_PG_NO_DATA = 'n',
    NY_PG_PORTAL_SUSPENDED = 's',
    NY_PG_PARAMETER_DESCRIPTION = 't',
    NY_PG_NEGOTIATE_VERSION = 'v',
};
void ny_pg_put_empty(ny_buffer *out, char type);
void ny_pg_put_complete(ny_buffer *out, const char *tag);
void ny_pg_put_error(ny_buffer *out, const ny_pg_error *error, bool is_fatal);
void ny_pg_put_warning(ny_buffer *out, const char *text);

/* The client's. */
enum {
    NY_PG_UNTYPED = 0, /* The first messages have no type. */
    NY_PG_BIND = 'B',
    NY_PG_CLOSE = 'C',
    NY_PG_DESCRIBE = 'D',
    NY_PG_EXECUTE = 'E',
    NY_PG_FUNCTION_CALL = 'F',
    NY_PG_FLUSH = 'H',
    NY_PG_PARSE = 'P',
    NY_PG_QUERY = 'Q',
    NY_PG_SYNC = 'S',
    NY_PG_TERMINATE = 'X',
    NY_PG_COPY_DONE = 'c',
    NY_PG_COPY_DATA = 'd',
    NY_PG_COPY_FAIL = 'f',
    NY_PG_PASSWORD = 'p',
};

typedef struct {
    char type;
    size_t size;   /* Of all of it, or 0 until its header has come. */
    bool is_whole; /* If so, there is a body. */
    ny_slice body;
    char next_type; /* Of the message after it, if that has begun to arrive. */
} ny_pg_frame;
/* Looks at the message that `bytes` start with. A failure is the end of the connection. */
NY_MUST_USE bool ny_pg_frame_peek(ny_slice bytes, bool has_type, size_t size_max, ny_pg_frame *out, ny_pg_error *error);

typedef struct {
    const char *name; /* Of what it makes or concerns. Empty for the unnamed statement or portal. */
    const char *sql;  /* Query, Parse */
    const char *statement;
    bool is_portal;     /* Describe, Close */
    uint32_t row_limit; /* Execute. 0 for none. */
    uint32_t count;     /* Of types in Parse, and of values in Bind. */
    ny_slice types, values;
    ny_slice value_formats, result_formats;
} ny_pg_request;
/* Of a client that has logged in. Checks all sizes, counts and format codes. */
NY_MUST_USE bool ny_pg_request_decode(const ny_pg_frame *frame, ny_pg_request *out, ny_pg_error *error);
/* A list of formats is empty for text, has one for all, or has one for each. */
bool ny_pg_formats_fit(ny_slice formats, uint32_t count);
bool ny_pg_is_binary(ny_slice formats, uint32_t index);

typedef enum { NY_PG_STARTS, NY_PG_ASKS_FOR_TLS, NY_PG_ASKS_FOR_GSS_ENCRYPTION, NY_PG_CANCELS } ny_pg_greeting_kind;
typedef struct {
    ny_pg_greeting_kind kind;
    uint32_t process, secret; /* Of the connection to cancel. */
    uint16_t minor_version;
    ny_slice parameters; /* Names and values in turn, for ny_pg_read_text. They are UTF-8. */
} ny_pg_greeting;
NY_MUST_USE bool ny_pg_greeting_decode(ny_slice body, ny_pg_greeting *out, ny_pg_error *error);
const char *ny_pg_greeting_find(const ny_pg_greeting *greeting, const char *name); /* Empty if it is missing. */
