/* Typed reads of Ranger's JSON, where null and absent are the same. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/status.h"

typedef struct {
    ny_arena *arena; /* For all that is read. */
    ny_status *status;
    bool failed;     /* Sticks, and the first cause stays: later reads give their fallbacks or anything else. */
    ny_buffer notes; /* Lines for the operator, about what was understood only in part. */
} ny_json_reader;

void ny_json_fail(ny_json_reader *reader, const char *format, ...) NY_PRINTF(2, 3);
void ny_json_note(ny_json_reader *reader, const char *format, ...) NY_PRINTF(2, 3);

/* `object` may be NULL. A member of another type fails the reader. */
json_t *ny_json_member(ny_json_reader *reader, const json_t *object, const char *key, json_type type);
json_t *ny_json_objects(ny_json_reader *reader, const json_t *object, const char *key);    /* An array of them. */
const char *ny_json_string(ny_json_reader *reader, const json_t *object, const char *key); /* Borrowed; "" if absent. */
bool ny_json_flag(ny_json_reader *reader, const json_t *object, const char *key, bool fallback);
int64_t ny_json_integer(ny_json_reader *reader, const json_t *object, const char *key, int64_t fallback);

static inline char *ny_json_keep(ny_json_reader *reader, const char *text) {
    return ny_arena_text(reader->arena, text, strlen(text));
}
static inline void *ny_json_alloc(ny_json_reader *reader, size_t count, size_t item_bytes) {
    size_t size = NY_MAX(count, 1) * item_bytes;
    return memset(ny_arena_alloc(reader->arena, size), 0, size);
}
