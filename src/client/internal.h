/* What the files of this folder share. */
#pragma once

#include "client/remote/remote.h"
#include "node/whole_table.h"

struct ny_client {
    /* One of these two. */
    ny_node *node;
    ny_remote *remote;
    const ny_hosting *hosting; /* NULL outside a server. */
};
