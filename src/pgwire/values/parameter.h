/* The values of Bind as the engine's parameters. */
#pragma once

#include "pgwire/error.h"
#include "pgwire/values/type.h"

/* Text of a type that is 0 or unknown here stays untyped. *out lives in the arena, and borrows nothing. */
NY_MUST_USE bool ny_pg_parameter_decode(uint32_t oid, bool is_binary, ny_value cell, ny_arena *arena, ny_parameter *out,
                                        ny_pg_error *error);
/* Whether PostgreSQL and the engine might read this text differently, so that it must not stay untyped. */
bool ny_pg_text_needs_type(ny_slice text);
