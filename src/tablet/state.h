/* The inside of a tablet, for the files of this folder. */
#pragma once

#include "tablet/view.h"

typedef NY_ARRAY(ny_staged *) ny_staged_list;

struct ny_tablet {
    ny_tablet_home *home;

    ny_mutex mutex; /* The writer holds it to change these three, and others to read them. */
    ny_view *view;
    ny_tablet_stats stats;
    ny_staged_list staged; /* By id. */

    /* The writer's alone. */
    int64_t auto_increment;
    ny_memtable *markers;        /* Those that no flush has taken, or NULL. */
    ny_memtable *frozen_markers; /* Those of `flush_target`, or NULL. The flush reads them too. */
    ny_timestamp oldest_flushed_marker;
    ny_manifest *flush_target; /* The state that the frozen parts add up to, until a flush has saved them. */
    bool has_job;
    bool upkeep_is_idle; /* The policy found nothing, and nothing it looks at has changed. */

    ny_transaction_ids ended;
    ny_staged_list frozen_staged;   /* Those of `flush_target`. */
    const ny_schema *staged_schema; /* Made when it is first needed. */
    int64_t last_abandoned;         /* Of the transactions whose files are worth a flush. */
    ny_commit deferred_commit;      /* Its id is 0 if there is none. */
};

ny_tablet *ny_tablet_start(ny_tablet_home *home, ny_manifest *manifest); /* In the manifest's state. No I/O. */
void ny_tablet_freeze(ny_tablet *tablet, ny_slice owner_state);          /* Writer. Sets `flush_target`. */

ny_view *ny_tablet_pin_view(ny_tablet *tablet, ny_timestamp *horizon); /* The caller releases it. */
/* Writer. Takes over the reference. */
void ny_tablet_install_view(ny_tablet *tablet, ny_view *view);
/* Writer. Publishes the effect of an entry. */
void ny_tablet_note_applied(ny_tablet *tablet, ny_log_position position, int64_t live_rows_change);
