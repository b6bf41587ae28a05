/* Follows the rules of tables: each leader deletes its tablet's expired rows, and an embedded node, which has no master
 * to do so, tends the definitions. Private to this folder. */
#pragma once

#include "catalog/rules.h"
#include "node/node.h"

/* The node's mutex guards it. */
typedef struct {
    ny_pool *thread; /* Made when it is first needed. */
    bool is_running;
    atomic_bool is_stopped;
    uint64_t next_round_micros; /* Monotonic. */
} ny_expiry;

void ny_expiry_tick_locked(ny_node *node);
/* These block. */
void ny_expiry_open_embedded(ny_node *node);
/* For a user who asks. It passes over the tablets that the node does not lead. */
NY_MUST_USE ny_code ny_expiry_run_now(ny_node *node, const ny_table *table, ny_status *status);
void ny_expiry_finish(ny_node *node); /* Before the rest of the close. */
