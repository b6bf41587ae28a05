/* Protobuf messages: decoding within limits, building in an arena, and statuses. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"
#include "proto/wire_protocol.pb-c.h"

/* *out lives in the arena, and its large `bytes` fields point into `bytes`, which must outlive it. Never call
 * free_unpacked. Fails with NY_INVALID_ARGUMENT, also when the decoded form would be out of all proportion.
 * Enum fields may hold any number, and fields that the type lacks may be dropped. */
NY_MUST_USE ny_code ny_message_decode(const ProtobufCMessageDescriptor *type, ny_slice bytes, ny_arena *arena,
                                      ProtobufCMessage **out, ny_status *status);
void ny_message_encode(const ProtobufCMessage *message, ny_buffer *out); /* Appends. */

/* A message with its defaults. */
NY_RETURNS_MEMORY void *ny_message_new(ny_arena *arena, const ProtobufCMessageDescriptor *type);
/* For a repeated field: `count` pointers, each to a new message. */
NY_RETURNS_MEMORY void *ny_message_new_list(ny_arena *arena, const ProtobufCMessageDescriptor *type, size_t count);

/* Sets an optional scalar or `bytes` field, which without its has_ flag would not be sent. */
#define NY_SET_FIELD(message, field, value) ((message)->has_##field = true, (void)((message)->field = (value)))

/* These three borrow. */
static inline ny_slice ny_field_slice(ProtobufCBinaryData field) {
    return (ny_slice){field.data, field.len};
}
static inline ProtobufCBinaryData ny_field_bytes(ny_slice bytes) {
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}
static inline ProtobufCBinaryData ny_field_text(const char *text) {
    return ny_field_bytes(ny_slice_of(text));
}

NY_RETURNS_MEMORY Kudu__AppStatusPB *ny_status_to_wire(const ny_status *status, ny_arena *arena);
/* For a status that stands for a failure, so it never returns NY_OK: a code without a match is NY_RUNTIME_ERROR. */
ny_code ny_status_from_wire(const Kudu__AppStatusPB *wire, ny_status *status);
