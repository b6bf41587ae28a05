#pragma once

#include "column/schema.h"

/* What a writer knows of a stream besides its values. */
typedef struct {
    ny_encoding_hint encoding;
    ny_compression_hint compression;
    bool searched; /* A key column: ny_cursor_narrow must be cheap, so no LZ4 or zstd. */
} ny_stream_hints;
