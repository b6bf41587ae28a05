/* The reply to a write that was applied. */
#pragma once

#include "proto/tserver.pb-c.h"
#include "replica/replies.h"

/* Later row errors carry only their code, which keeps any reply within what clients accept. */
enum { NY_WORDED_ROW_ERRORS_MAX = 100000 };

/* Builds in the arena, and borrows nothing. */
Kudu__Tserver__WriteResponsePB *ny_write_reply_to_wire(const ny_reply *reply, const ny_schema *schema, ny_arena *arena);
