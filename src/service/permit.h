/* What a tablet server lets a call do, by the authorization token that came with it. All of it suits an event loop. */
#pragma once

#include "auth/access/view.h"
#include "column/batch.h"
#include "service/server.h"

/* All zeros allows everything, which is what a call gets where access control is off. */
typedef struct {
    bool is_limited; /* To what the rest says. */
    ny_id table_id;
    bool inserts, updates, deletes, reads_all;
    ny_slice view; /* Encoded, unless it reads all. */
} ny_permit;

/* These two return false after they have failed the call. */

/* `token` may be NULL. *out borrows from the call's arena. */
NY_MUST_USE bool ny_permit_obtain(const ny_server *server, ny_call *call, const Kudu__Security__SignedTokenPB *token,
                                  ny_permit *out);
/* For calls that take no token: under access control they are for administrators and servers. */
NY_MUST_USE bool ny_permit_demand_admin(const ny_server *server, ny_call *call);

/* These fail with NY_NOT_AUTHORIZED. */
NY_MUST_USE ny_code ny_permit_check_writer(const ny_permit *permit, const ny_table *table, ny_status *status);
NY_MUST_USE ny_code ny_permit_check_batch(const ny_permit *permit, const ny_batch *batch, ny_status *status);
/* *out is in the arena. Fails also as ny_table_view_decode does: after NY_ABORTED the client needs a new token. */
NY_MUST_USE ny_code ny_permit_view(const ny_permit *permit, const ny_table *table, ny_arena *arena, ny_table_view *out,
                                   ny_status *status);
/* Fails the call for a status of ny_permit_view or of the view's checks. `action` is the method's name. */
void ny_permit_refuse(ny_call *call, const char *action, const ny_status *status);
