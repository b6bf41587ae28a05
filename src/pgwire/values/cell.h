/* One value of a result, in PostgreSQL's text or binary form. */
#pragma once

#include "pgwire/values/type.h"

typedef struct {
    ny_buffer element, digits;
} ny_pg_scratch;
void ny_pg_scratch_free(ny_pg_scratch *scratch);

/* These append a value that is not NULL, without its size. The first takes one of Nyala's type `stored`, and the second
 * one as the engine prints it, which may be a list. The second fails for a value that has no binary form. */
void ny_pg_put_value(ny_buffer *out, ny_pg_kind kind, bool is_binary, ny_type stored, ny_value value,
                     ny_pg_scratch *scratch);
NY_MUST_USE bool ny_pg_put_printed(ny_buffer *out, ny_pg_type type, bool is_binary, ny_slice text,
                                   ny_pg_scratch *scratch);
