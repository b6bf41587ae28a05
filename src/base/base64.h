/* Base 64, as in RFC 4648. */
#pragma once

#include "base/bytes.h"

void ny_put_base64(ny_buffer *out, ny_slice bytes); /* The standard alphabet, with padding. */
/* Appends the bytes of a text in the standard or the URL alphabet, padded or not. False for any other text. */
NY_MUST_USE bool ny_read_base64(ny_slice text, ny_buffer *out);
