/* The inside of a tablet, for the files of this folder. */
#pragma once

#include "tablet/view.h"

struct ny_tablet {
    ny_tablet_home *home;

    ny_mutex mutex; /* The writer holds it to change these two, and others to read them. */
    ny_view *view;
    ny_tablet_stats stats;

    /* The writer's alone. */
    int64_t auto_increment;
    ny_memtable *markers;        /* Those that no flush has taken, or NULL. */
    ny_memtable *frozen_markers; /* Those of `flush_target`, or NULL. The flush reads them too. */
    ny_timestamp oldest_flushed_marker;
    ny_manifest *flush_target; /* The state that the frozen parts add up to, until a flush has saved them. */
    bool has_job;
    bool upkeep_is_idle; /* The policy found nothing, and nothing it looks at has changed. */
};

ny_view *ny_tablet_pin_view(ny_tablet *tablet, ny_timestamp *horizon); /* The caller releases it. */
/* Writer. Takes over the reference. */
void ny_tablet_install_view(ny_tablet *tablet, ny_view *view);
/* Writer. Publishes the effect of an entry. */
void ny_tablet_note_applied(ny_tablet *tablet, ny_log_position position, int64_t live_rows_change);
