/* The simulated disk: files and directories, each as it reads now and as it would be found after a power loss. */
#pragma once

#include "base/bytes.h"
#include "base/random.h"

typedef struct ny_sim_node ny_sim_node;
typedef struct {
    char *name;
    ny_sim_node *node;
} ny_sim_entry;
typedef NY_ARRAY(ny_sim_entry) ny_sim_entries;

/* A create, a remove or, with both names, a rename. It reaches the disk whole or not at all. */
typedef struct {
    char *removed, *added;
    ny_sim_node *node;
    ny_sim_node *partner; /* In a move between directories, the one that has the other half. Both share one fate. */
} ny_sim_relink;

struct ny_sim_node {
    bool is_directory, marked;
    unsigned open_count;
    const void *locker;

    ny_buffer bytes, durable_bytes;
    bool differs;    /* Those two may not be the same, even if nothing is dirty. */
    bool lost_write; /* Not even after a sync. */
    ny_buffer dirty; /* A flag for each sector of `bytes`. */

    ny_sim_entries entries, durable_entries;
    NY_ARRAY(ny_sim_relink) unsynced;
};

/* Owns the nodes. The first is the root. */
typedef NY_ARRAY(ny_sim_node *) ny_sim_tree;
ny_sim_node *ny_sim_tree_add(ny_sim_tree *tree, bool is_directory);
void ny_sim_tree_collect(ny_sim_tree *tree); /* Frees the nodes that can never be reached again. */
uint64_t ny_sim_tree_used_bytes(ny_sim_tree *tree);
/* With `luck` NULL nothing unsynced survives. */
void ny_sim_tree_lose_power(ny_sim_tree *tree, ny_random *luck);
void ny_sim_tree_free(ny_sim_tree *tree);

uint64_t ny_sim_blocks_bytes(uint64_t size_bytes); /* The space that a file of this size takes. */
void ny_sim_node_resize(ny_sim_node *file, size_t size);
void ny_sim_node_write(ny_sim_node *file, size_t offset, ny_slice bytes);
void ny_sim_node_sync(ny_sim_node *node);
void ny_sim_node_forget_dirty(ny_sim_node *file);

ny_sim_node *ny_sim_node_find(const ny_sim_node *directory, ny_slice name);
/* Either name may be empty. */
void ny_sim_node_relink(ny_sim_node *directory, ny_slice removed, ny_slice added, ny_sim_node *node);
void ny_sim_node_move(ny_sim_node *from, ny_slice old_name, ny_sim_node *to, ny_slice new_name, ny_sim_node *node);
