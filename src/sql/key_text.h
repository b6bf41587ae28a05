/* Names a row in a message. */
#pragma once

#include "column/batch.h"

/* Appends "id = 1", or "(a, b) = (1, 'x')". Nothing if the batch has none of the key. */
void ny_batch_put_key(ny_buffer *out, const ny_batch *batch, const ny_schema *schema, uint32_t row);
