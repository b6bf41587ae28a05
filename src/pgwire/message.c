#include "pgwire/message.h"

#include "column/utf8.h"

enum { VERSION = 3, CANCEL_CODE = 80877102, TLS_CODE = 80877103, GSS_CODE = 80877104, FORMAT_BYTES = 2 };

const char *ny_pg_read_text(ny_reader *reader) {
    const uint8_t *end = reader->rest.size ? memchr(reader->rest.data, 0, reader->rest.size) : NULL;
    reader->failed |= !end;
    if (reader->failed) return "";
    return (const char *)ny_read_bytes(reader, (size_t)(end - reader->rest.data) + 1).data;
}

ny_value ny_pg_read_cell(ny_reader *reader) {
    uint32_t size = ny_pg_read_u32(reader);
    return size == UINT32_MAX ? (ny_value){.is_null = true} : (ny_value){.bytes = ny_read_bytes(reader, size)};
}

void ny_pg_put_empty(ny_buffer *out, char type) {
    ny_pg_end(out, ny_pg_begin(out, type));
}

void ny_pg_put_complete(ny_buffer *out, const char *tag) {
    size_t start = ny_pg_begin(out, NY_PG_COMMAND_COMPLETE);
    ny_pg_put_text(out, tag);
    ny_pg_end(out, start);
}

/* A message may quote any bytes, or be cut inside a character, and drivers fail on text that is not UTF-8. */
static void put_field(ny_buffer *out, char code, const char *text) {
    ny_put_u8(out, (uint8_t)code);
    for (ny_reader reader = {.rest = ny_slice_of(text)}; reader.rest.size;) {
        size_t size = ny_utf8_char_bytes(reader.rest);
        ny_slice character = ny_read_bytes(&reader, NY_MAX(size, 1));
        ny_put_bytes(out, size ? (const void *)character.data : "?", character.size);
    }
    ny_put_u8(out, 0);
}

static void put_report(ny_buffer *out, char type, const char *severity, const char *state, const char *text,
                       const char *routine) {
    size_t start = ny_pg_begin(out, type);
    put_field(out, 'S', severity);
    put_field(out, 'V', severity);
    put_field(out, 'C', state);
    put_field(out, 'M', text);
    if (routine) put_field(out, 'R', routine);
    ny_put_u8(out, 0);
    ny_pg_end(out, start);
}

void ny_pg_put_error(ny_buffer *out, const ny_pg_error *error, bool is_fatal) {
    put_report(out, NY_PG_ERROR_RESPONSE, is_fatal ? "FATAL" : "ERROR", error->state, error->status.message,
               error->routine);
}

void ny_pg_put_warning(ny_buffer *out, const char *text) {
    put_report(out, NY_PG_NOTICE, "WARNING", NY_PG_WARNING, text, NULL);
}

bool ny_pg_frame_peek(ny_slice bytes, bool has_type, size_t size_max, ny_pg_frame *out, ny_pg_error *error) {
    ny_reader reader = {.rest = bytes};
    *out = (ny_pg_frame){.type = (char)(has_type ? ny_read_u8(&reader) : NY_PG_UNTYPED)};
    uint32_t size = ny_pg_read_u32(&reader);
    if (reader.failed) return true;
    if (size < sizeof size)
        return ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "a message cannot have a size of %u bytes", size);
    if (size > size_max)
        return ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "a message of %u bytes is over the limit of %zu%s", size,
                          size_max, has_type ? "" : "; this port speaks PostgreSQL's protocol");
    out->size = (size_t)size + has_type;
    out->body = ny_read_bytes(&reader, size - sizeof size);
    out->is_whole = !reader.failed;
    if (out->is_whole && reader.rest.size) out->next_type = (char)reader.rest.data[0];
    return true;
}

static ny_slice read_formats(ny_reader *reader) {
    ny_slice formats = ny_read_bytes(reader, (size_t)ny_pg_read_u16(reader) * FORMAT_BYTES);
    for (ny_reader codes = {.rest = formats}; codes.rest.size;) reader->failed |= ny_pg_read_u16(&codes) > 1;
    return formats;
}

bool ny_pg_formats_fit(ny_slice formats, uint32_t count) {
    return formats.size <= FORMAT_BYTES || formats.size == (size_t)count * FORMAT_BYTES;
}

bool ny_pg_is_binary(ny_slice formats, uint32_t index) {
    return formats.size && formats.data[(formats.size > FORMAT_BYTES ? (size_t)index * FORMAT_BYTES : 0) + 1];
}

static void read_bind(ny_reader *reader, ny_pg_request *out) {
    out->name = ny_pg_read_text(reader);
    out->statement = ny_pg_read_text(reader);
    out->value_formats = read_formats(reader);
    out->count = ny_pg_read_u16(reader);
    out->values = reader->rest;
    for (uint32_t i = 0; i < out->count && !reader->failed; i++) (void)ny_pg_read_cell(reader);
    out->values.size -= reader->rest.size;
    out->result_formats = read_formats(reader);
    reader->failed |= !ny_pg_formats_fit(out->value_formats, out->count);
}

static void read_parse(ny_reader *reader, ny_pg_request *out) {
    out->name = ny_pg_read_text(reader);
    out->sql = ny_pg_read_text(reader);
    out->count = ny_pg_read_u16(reader);
    out->types = ny_read_bytes(reader, out->count * sizeof(uint32_t));
}

static void read_target(ny_reader *reader, ny_pg_request *out) {
    uint8_t kind = ny_read_u8(reader);
    reader->failed |= kind != 'S' && kind != 'P';
    out->is_portal = kind == 'P';
    out->name = ny_pg_read_text(reader);
}

static void read_execute(ny_reader *reader, ny_pg_request *out) {
    out->name = ny_pg_read_text(reader);
    out->row_limit = ny_pg_read_u32(reader);
    if (out->row_limit > INT32_MAX) out->row_limit = 0;
}

bool ny_pg_request_decode(const ny_pg_frame *frame, ny_pg_request *out, ny_pg_error *error) {
    ny_reader reader = {.rest = frame->body};
    *out = (ny_pg_request){.name = "", .sql = "", .statement = ""};
    switch (frame->type) {
    case NY_PG_QUERY: out->sql = ny_pg_read_text(&reader); break;
    case NY_PG_PARSE: read_parse(&reader, out); break;
    case NY_PG_BIND: read_bind(&reader, out); break;
    case NY_PG_DESCRIBE:
    case NY_PG_CLOSE: read_target(&reader, out); break;
    case NY_PG_EXECUTE: read_execute(&reader, out); break;
    case NY_PG_SYNC:
    case NY_PG_FLUSH:
    case NY_PG_TERMINATE: break;
    case NY_PG_FUNCTION_CALL:
    case NY_PG_COPY_DATA:
    case NY_PG_COPY_DONE:
    case NY_PG_COPY_FAIL: return true;
    default: return ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "no message has the type 0x%02x", (uint8_t)frame->type);
    }
    if (!reader.failed && reader.rest.size == 0) return true;
    return ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "a message of type '%c' is malformed", frame->type);
}

static void read_parameters(ny_reader *reader, ny_pg_greeting *out) {
    out->parameters = reader->rest;
    while (*ny_pg_read_text(reader)) (void)ny_pg_read_text(reader);
    reader->failed |= !ny_utf8_is_valid(out->parameters);
}

bool ny_pg_greeting_decode(ny_slice body, ny_pg_greeting *out, ny_pg_error *error) {
    ny_reader reader = {.rest = body};
    uint32_t code = ny_pg_read_u32(&reader);
    *out = (ny_pg_greeting){.minor_version = (uint16_t)code};
    if (code == CANCEL_CODE) {
        out->kind = NY_PG_CANCELS;
        out->process = ny_pg_read_u32(&reader);
        out->secret = ny_pg_read_u32(&reader);
    } else if (code == TLS_CODE || code == GSS_CODE) {
        out->kind = code == TLS_CODE ? NY_PG_ASKS_FOR_TLS : NY_PG_ASKS_FOR_GSS_ENCRYPTION;
    } else if (code >> 16 == VERSION) {
        read_parameters(&reader, out);
    } else {
        return ny_pg_fail(error, NY_PG_NOT_SUPPORTED, "this server speaks version %d of the protocol, not %u.%u",
                          VERSION, code >> 16, out->minor_version);
    }
    if (!reader.failed && reader.rest.size == 0) return true;
    return ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "the first message is malformed, or not UTF-8");
}

const char *ny_pg_greeting_find(const ny_pg_greeting *greeting, const char *name) {
    ny_reader reader = {.rest = greeting->parameters};
    for (const char *key = ny_pg_read_text(&reader); *key; key = ny_pg_read_text(&reader)) {
        const char *value = ny_pg_read_text(&reader);
        if (strcmp(key, name) == 0) return value;
    }
    return "";
}
