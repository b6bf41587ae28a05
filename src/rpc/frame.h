/* Kudu's frame: a big-endian u32 with the size of the rest, then a header and a body, each after its size as a varint.
 * The body is a message followed by its sidecars. No I/O. */
#pragma once

#include "proto/rpc_header.pb-c.h"
#include "rpc/error.h"
#include "rpc/message.h"

enum { NY_CALL_ID_NONE = -2, NY_CALL_ID_CONTEXT = -3, NY_CALL_ID_NEGOTIATION = -33 };
enum { NY_REPLY_BYTES_MAX = 256 << 20, NY_SIDECARS_MAX = 10000 };

/* Appends all of a frame but its sidecars. */
void ny_put_frame(ny_buffer *out, const ProtobufCMessage *header, const ProtobufCMessage *message,
                  size_t sidecar_bytes);
/* The same, for a caller that has measured the message. */
void ny_put_frame_head(ny_buffer *out, const ProtobufCMessage *header, const ProtobufCMessage *message,
                       size_t message_bytes, size_t sidecar_bytes);
void ny_put_reply_frame(ny_buffer *out, int32_t call_id, const ProtobufCMessage *message);
void ny_put_error_frame(ny_buffer *out, int32_t call_id, const Kudu__Rpc__ErrorStatusPB *error);
Kudu__Rpc__ErrorStatusPB ny_error_message(ny_rpc_error error, const char *text); /* Borrows the text. */

/* These read a frame that has lost its leading size, in turn, and fail with NY_INVALID_ARGUMENT. */
NY_MUST_USE ny_code ny_read_frame_header(ny_reader *frame, const ProtobufCMessageDescriptor *type, ny_arena *arena,
                                         ProtobufCMessage **header, ny_status *status);
typedef struct {
    ny_slice message;
    ny_slice *sidecars; /* One for each offset. */
} ny_frame_body;
NY_MUST_USE ny_code ny_read_frame_body(ny_reader *frame, const uint32_t *sidecar_offsets, size_t sidecar_count,
                                       ny_arena *arena, ny_frame_body *body, ny_status *status);
