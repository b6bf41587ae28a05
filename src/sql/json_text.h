/* Text as JSON. */
#pragma once

#include "base/bytes.h"

void ny_put_json_string(ny_buffer *out, ny_slice text); /* In quotes. `text` is UTF-8. */
