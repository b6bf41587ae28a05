/* What a master asks of Apache Ranger's policies. Any thread may call. */
#pragma once

#include "auth/ranger/filter.h"
#include "auth/ranger/terms.h"
#include "runtime/flags.h"

/* Keeps the policies current, on a thread of its own, and writes the audit log. */
typedef struct ny_ranger ny_ranger;

bool ny_ranger_is_configured(const ny_flags *flags); /* A flag names policies or roles. */
/* Borrows the flags for life. Loads the policies once, which may wait for the network. Fails for bad settings or a bad
 * local file; if Ranger Admin is down it starts with the cached policies, or with none, which refuses everything. */
NY_MUST_USE ny_code ny_ranger_start(const ny_flags *flags, ny_ranger **out, ny_status *status);
void ny_ranger_interrupt(ny_ranger *ranger); /* Ends downloads for good, so that a stop waits for none. Accepts NULL. */
void ny_ranger_stop(ny_ranger *ranger);      /* Not from a task, and after all inquiries. Accepts NULL. */

/* Loads the policies now and forgets users' groups. Returns at once; `done` runs on Ranger's thread. */
typedef void ny_ranger_refreshed_fn(void *context, const ny_status *status);
void ny_ranger_refresh(ny_ranger *ranger, ny_ranger_refreshed_fn *done, void *context);

/* One user's questions, all answered by one version of the policies at one time. For one thread at a time. */
typedef struct ny_inquiry ny_inquiry;

/* Copies the texts; `client_host` is for the audit log and may be NULL. Asks the system for the user's groups, which
 * may wait for a directory server, so on an event loop only if ny_ranger_knows_groups. */
NY_RETURNS_MEMORY ny_inquiry *ny_inquiry_begin(ny_ranger *ranger, const char *user, const char *client_host);
bool ny_ranger_knows_groups(ny_ranger *ranger, const char *user);
void ny_inquiry_end(ny_inquiry *inquiry); /* Accepts NULL. */

typedef enum {
    NY_ASK_AS_OWNER = 1,       /* The user owns the table, so what {OWNER} may do counts too. */
    NY_ASK_DELEGATE_ADMIN = 2, /* The right to administer is needed as well. */
    NY_ASK_OF_DATABASE = 4,    /* About the table's database, not the table. */
    NY_ASK_QUIETLY = 8,        /* Keeps no audit record. */
} ny_ask_option;

/* `table` is a whole name, which is split at its first dot; one that begins or ends with that dot is refused. All
 * questions are audited, and all are answered yes for --trusted_user_acl. `options` is a union of ny_ask_option. */
bool ny_inquiry_allows(ny_inquiry *inquiry, ny_access access, const char *table, unsigned options);

/* Sets readable[i] if the column is granted, or if the table is and no policy denies the column. Returns whether the
 * table is granted and every column is readable. */
bool ny_inquiry_readable_columns(ny_inquiry *inquiry, const char *table, unsigned options, const char *const *columns,
                                 size_t column_count, bool *readable);

/* From the service of type hive; without one, there are no masks and no filter. Both fail with NY_NOT_AUTHORIZED if the
 * answer cannot be known or enforced: the policies have never been loaded, or what applies is a custom mask, a filter
 * that ny_filter_parse rejects, or under a condition. The message may go to the user: it quotes no policy's text. */
NY_MUST_USE ny_code ny_inquiry_mask(ny_inquiry *inquiry, const char *table, unsigned options, const char *column,
                                    ny_mask_kind *out, ny_status *status);
/* No terms means all rows. *out is in the arena. */
NY_MUST_USE ny_code ny_inquiry_row_filter(ny_inquiry *inquiry, const char *table, unsigned options, ny_arena *arena,
                                          ny_filter *out, ny_status *status);
