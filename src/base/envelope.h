/* The frame of every small file: a 4-byte magic, a u32 format version, the body, and a u64 checksum of all that. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

void ny_envelope_begin(ny_buffer *empty, const char magic[4], uint32_t version);
void ny_envelope_end(ny_buffer *buffer);
/* Accepts versions 1 to `newest_version`. *body borrows from `file`. */
NY_MUST_USE ny_code ny_envelope_open(ny_slice file, const char magic[4], uint32_t newest_version, uint32_t *version,
                                     ny_slice *body, ny_status *status);
