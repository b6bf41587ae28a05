/* What a master lets its callers do. Without Ranger that is everything. A companion goes by the policies of its table.
 * With Ranger, none of this is for an event loop. */
#pragma once

#include "auth/access/rights.h"
#include "service/master/state.h"

/* One call's questions. */
typedef struct {
    const ny_server *server;
    ny_call *call;
    ny_inquiry *inquiry; /* NULL without Ranger. */
} ny_asker;
ny_asker ny_asker_begin(const ny_master_state *self, ny_call *call);
void ny_asker_end(ny_asker *asker);
bool ny_asker_is_admin(const ny_asker *asker); /* Or a server. That gives no right to any table's rows. */
const char *ny_asker_policy_name(const ny_asker *asker, const ny_table *table); /* By which policies go. */

/* These fail with NY_NOT_AUTHORIZED. `options` are ny_ask_option; whether the caller owns `table` is added. */
NY_MUST_USE ny_code ny_asker_check_master(const ny_asker *asker, ny_status *status); /* Whether it can judge at all. */
NY_MUST_USE ny_code ny_asker_check_name(const ny_asker *asker, ny_access access, const char *name, unsigned options,
                                        ny_status *status);
NY_MUST_USE ny_code ny_asker_check(const ny_asker *asker, ny_access access, const ny_table *table, unsigned options,
                                   ny_status *status);
/* Whether it may know how many rows and bytes the table has, or the bounds of a column's values. */
NY_MUST_USE ny_code ny_asker_check_counts(const ny_asker *asker, const ny_table *table, unsigned options,
                                          ny_status *status);
NY_MUST_USE ny_code ny_asker_check_values(const ny_asker *asker, const ny_table *table, uint32_t column_id,
                                          ny_status *status);
/* Not audited. Everything, without Ranger. */
ny_table_rights ny_asker_rights(const ny_asker *asker, const ny_table *table);

/* For a call that asks only this. Not audited. */
NY_MUST_USE ny_code ny_master_check_counts(const ny_master_state *self, ny_call *call, const ny_table *table,
                                           ny_status *status);
/* Gives the reply the caller's token, if security is on. *holds_of is whose holds the caller may see,
 * or NULL for all: their cursors hold keys. */
NY_MUST_USE ny_code ny_master_issue_token(const ny_master_state *self, ny_call *call, const ny_table *table,
                                          Kudu__Security__SignedTokenPB **out, const char **holds_of,
                                          ny_status *status);

/* change_access.c. All fail with NY_NOT_AUTHORIZED. */

NY_MUST_USE ny_code ny_master_check_create(const ny_master_state *self, ny_call *call, const ny_table_spec *spec,
                                           ny_status *status);
/* What an alter needs besides the access that found its table. Names the owner in the steps that set holds. */
NY_MUST_USE ny_code ny_master_check_alter(const ny_master_state *self, ny_call *call, const ny_table *table,
                                          ny_alter_step *steps, uint32_t step_count, ny_status *status);
/* A NULL value removes the note. */
NY_MUST_USE ny_code ny_master_check_note_change(const ny_master_state *self, ny_call *call, const char *key,
                                                const char *value, ny_status *status);
bool ny_asker_sees_note(const ny_asker *asker, const char *key, const char *value);
