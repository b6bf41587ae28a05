/* Gives a server that is stopped just the directories that a layout lists. */
#pragma once

#include "base/id.h"
#include "disk/disk.h"

typedef enum {
    NY_DIRS_ADDED,
    NY_DIRS_DRAINED, /* Of what it is no longer listed for. */
    NY_DIRS_DEAD,    /* It is given up, or with force would be. */
    NY_DIRS_MOVED_FOLDER,
    NY_DIRS_MOVED_LOG,
    NY_DIRS_LOST, /* Or with force would be. */
} ny_dirs_event_kind;

typedef struct {
    ny_dirs_event_kind kind;
    const ny_root *root;     /* For a move, where to. NULL for a loss. */
    const ny_id *tablet_id;  /* Of a move or a loss. */
    const char *table;       /* Likewise, if it is known. */
    const ny_status *reason; /* Of a dead root or a loss. */
    bool is_only_replica;    /* Of a loss, if that is known. */
} ny_dirs_event;
typedef void ny_dirs_report(void *context, const ny_dirs_event *event);

/* Blocks. Formats the roots that are new, moves every folder and log off those that are no longer listed for them, and
 * empties those. If any replica, or a root that has failed, would be lost, it is NY_ILLEGAL_STATE with nothing moved,
 * unless `force` is set. A root that is listed, but missing or empty, counts as failed, and is then formatted anew.
 *
 * Each move takes effect with one write. After a crash or a failure the server starts with the old and the new
 * directories listed together, and a second call finishes the work. */
NY_MUST_USE ny_code ny_node_update_dirs(ny_os *os, const ny_disk_layout *layout, bool force, ny_dirs_report *report,
                                        void *context, ny_status *status);
