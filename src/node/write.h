/* Writes for a server, which no thread waits for. These calls are for tasks. An event loop asks ny_node_write_has_room
 * first, since claiming room in the log may touch the disk. A write's `done` is called once, on any thread and perhaps
 * before the call returns; the table is borrowed until then, and the caller then calls ny_node_write_clear. */
#pragma once

#include "node/node.h"

bool ny_node_write_has_room(ny_node *node, ny_slice tablet_id, size_t body_bytes);

/* Takes a write that needs no body, and returns true, if write->proposal.request is running, answered or stale, or if
 * the replica refuses every write for now. */
bool ny_node_write_join(ny_node *node, const ny_table *table, uint32_t tablet, ny_node_write *write);

/* Checks a batch and makes it the write's body, as one entry. Bad rows end up among the errors of its outcome. Fails
 * with NY_NOT_FOUND if a row belongs to another tablet, and else with NY_INVALID_ARGUMENT. */
NY_MUST_USE ny_code ny_node_write_prepare(const ny_table *table, uint32_t tablet, ny_batch batch, ny_node_write *write,
                                          ny_status *status);

/* Admits, logs and applies. Overload is refused with NY_SERVICE_UNAVAILABLE, and a changed table with NY_ABORTED.
 * NY_ILLEGAL_STATE, unless the tablet has failed, says that the replica does not lead, or has ceased to. */
void ny_node_write_submit(ny_node *node, const ny_table *table, uint32_t tablet, ny_node_write *write);

void ny_node_write_clear(ny_node_write *write); /* Frees its body, errors and failure. */
