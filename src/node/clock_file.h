/* A server's clock bound for when its log is full: a small file that is overwritten in place, which needs no free
 * space. The bound is env.stored_bound. See docs/formats/member.md. */
#pragma once

#include "node/node.h"

typedef struct {
    ny_file *file; /* NULL unless the node is a server, and has had room for it. */
    bool is_first_damaged;
    atomic_bool is_writing, has_failed;
} ny_clock_file;

/* Moves the clock past the bound, if there is one. */
NY_MUST_USE ny_code ny_clock_file_load(ny_node *node, ny_status *status);
/* After that, for a server. Makes the file if need be, unless the disk is full. */
NY_MUST_USE ny_code ny_clock_file_open(ny_node *node, ny_status *status);
bool ny_clock_file_is_usable(const ny_node *node);
/* Writes to the disk. Fails with NY_SERVICE_UNAVAILABLE while another call does. */
NY_MUST_USE ny_code ny_clock_file_raise(ny_node *node, ny_timestamp bound, ny_status *status);
