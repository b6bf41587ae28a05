/* Arrow's stream interface over any source of arrays. It lets any thread in, keeps the first failure, and outlives its
 * connection. */
#pragma once

#include "library/connection.h"

/* The first member of each kind of source. One thread at a time calls it, without the connection's turn. */
typedef struct ny_source ny_source;
struct ny_source {
    /* Leaves *out released at the end. It is not called again after that, or after a failure. */
    ny_code (*next)(ny_source *source, struct ArrowArray *out, ny_status *status);
    void (*close)(ny_source *source);
    struct ArrowSchema schema; /* The stream takes it. */
    ny_buffer *cursor;         /* Of a source of changes. The stream takes it too. */
};

/* Ends a call that has made `source`, which may be NULL or half built after a failure, and then is closed. */
nyala_code ny_call_end_with_stream(ny_call *call, ny_code code, ny_source *source, struct ArrowArrayStream *out,
                                   nyala_error *error);
/* Marks *out as released, or fails if there is no such place. */
NY_MUST_USE ny_code ny_call_begin_with_stream(ny_call *call, nyala_connection *connection,
                                              struct ArrowArrayStream *out);
/* Stops what they are doing, and closes their sources. */
void ny_handle_close_streams(nyala_connection *connection);
