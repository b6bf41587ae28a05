/* A replica whose files are damaged goes on voting, and serving what it can read, until its group can do without it.
 * Only then does it fail, so that it is replaced. See docs/disks.md. Any thread may call, holding no lock. */
#pragma once

#include "replica/replica.h"

void ny_replica_set_data_root(ny_replica *replica, ny_root *root); /* Where its folder is. It takes no lock. */
/* Keeps the first. An error that blames the disk fails the data root instead, unless that is the metadata root, or the
 * replica has no peers and was only reading. */
void ny_replica_note_damage(ny_replica *replica, const ny_status *damage, bool was_writing);
/* Whether a read that has met damage is worth trying elsewhere. Only a leader knows when it is not. */
bool ny_replica_may_have_sound_peer(ny_replica *replica);
