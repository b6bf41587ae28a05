/* What the files of this folder share. */
#pragma once

#include "client/remote/remote.h"
#include "node/whole_table.h"

struct ny_client {
    /* One of these two. */
    ny_node *node;
    ny_remote *remote;
    const atomic_bool *interrupted; /* May be NULL. */
    const ny_hosting *hosting;      /* NULL outside a server. */
    bool is_borrowed;

    ny_staged *staged; /* NULL unless a transaction is open. */
    bool only_looks;   /* Then it is a copy of another handle's. */
    ny_timestamp snapshot;
    ny_kept_transaction *kept;

    ny_id watched;
    ny_timestamp watched_snapshot;
    atomic_bool has_scanned_watched;
};

/* A handle that sees only what is committed, and takes snapshots of the present. It needs no closing. */
ny_client ny_client_outside_transaction(const ny_client *client);
