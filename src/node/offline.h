/* The Raft state of the replicas in a directory that no server has open, for an operator to read and repair. Nothing
 * here reads a tablet's rows. All calls block. */
#pragma once

#include "replica/group.h"

typedef struct ny_offline ny_offline;

/* Holds the directory until it is closed. */
NY_MUST_USE ny_code ny_offline_open(ny_os *os, const ny_disk_layout *layout, bool read_only, ny_offline **out,
                                    ny_status *status);
void ny_offline_close(ny_offline *offline); /* Accepts NULL. */

NY_MUST_USE ny_code ny_offline_read(ny_offline *offline, const ny_id *tablet_id, ny_stored_replica *out,
                                    ny_status *status);

typedef struct {
    ny_id tablet_id;
    ny_membership old, forced; /* As read, and as ny_membership_force made it. */
} ny_offline_rewrite;
/* Stores the addresses, and then the memberships in order. A failure says how many of those are stored. */
NY_MUST_USE ny_code ny_offline_store(ny_offline *offline, const ny_offline_rewrite *rewrites, size_t rewrite_count,
                                     const ny_peer_address_entry *addresses, size_t address_count, ny_status *status);

/* A term that is not above the replica's is NY_INVALID_ARGUMENT. */
NY_MUST_USE ny_code ny_offline_set_term(ny_offline *offline, const ny_id *tablet_id, uint64_t term, ny_status *status);
