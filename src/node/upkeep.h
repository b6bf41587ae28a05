/* What the files of upkeep share: upkeep_plan.c chooses steps, with upkeep_flushes.c; upkeep_steps.c runs them; and
 * upkeep.c says when to look. Every function here needs the node's mutex. */
#pragma once

#include "node/internal.h"

enum {
    NY_SETTLE_MICROS = 60 * 1000 * 1000, /* A process, or a tail, this old is no longer treated as passing. */
    NY_OVERLAP_OVERDUE = 12,             /* Beyond this, merges take turns with flushes and so slow the writers. */
};

/* The reasons to take a step, least urgent first. */
typedef enum {
    NY_UPKEEP_IDLE,
    NY_UPKEEP_TIDY,
    NY_UPKEEP_EXPIRED,
    NY_UPKEEP_ASKED_TO_COMPACT,
    NY_UPKEEP_FLUSH_DUE,
    NY_UPKEEP_OVERDUE_MERGE
} ny_upkeep_urgency;

typedef struct {
    ny_slot *slot;
    ny_tablet_stats stats;
    uint64_t tail_bytes;
    bool must_flush;
    ny_upkeep_step step;
    ny_upkeep_urgency urgency;
    ny_entry_kind expiry; /* Of history or of remembered deletes... */
    ny_timestamp horizon; /* ...before this time. */
} ny_candidate;
typedef NY_ARRAY(ny_candidate) ny_candidates;

/* upkeep_plan.c */

void ny_upkeep_list_next(ny_node *node, size_t count); /* In turn. */

/* upkeep_flushes.c */

uint64_t ny_upkeep_unflushed_bytes_max(const ny_node *node, uint64_t free_bytes);
void ny_upkeep_list_log_holders(const ny_node *node, ny_wal_groups *holders);
/* These set `must_flush`: for reasons that lie in one tablet, and then in all together, which sorts them. */
void ny_upkeep_mark_own_flush(ny_candidate *tablet, const ny_wal_groups *holders, uint64_t now);
void ny_upkeep_mark_shared_flushes(const ny_node *node, ny_candidates *all);

/* upkeep_steps.c */

void ny_upkeep_start_step(const ny_candidate *chosen);
bool ny_upkeep_is_resting(const ny_slot *slot, bool from_flushing); /* After a failure. */
void ny_upkeep_forget_failure(ny_slot *slot);
