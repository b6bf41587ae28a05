/* What the files of this folder share. */
#pragma once

#include "client/remote/remote.h"
#include "node/whole_table.h"

/* One of the two. */
struct ny_client {
    ny_node *node;
    ny_remote *remote;
    const atomic_bool *interrupted; /* May be NULL. */
};
