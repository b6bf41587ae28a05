/* What master.c and servers.c share. Locks are taken in this order: the node's ddl_mutex, the master's, the node's. */
#pragma once

#include "node/internal.h"
#include "node/master.h"

typedef struct {
    ny_report report; /* The latest, with its tables and tablets in order of their ids. */
    ny_location location;
    uint64_t heard_micros; /* Monotonic. */
    bool is_replaced;      /* Another server has its address now. */
} ny_known_server;

typedef struct {
    ny_id table_id;
    const ny_schema *schema;
} ny_earlier_schema;

struct ny_master {
    ny_node *node;
    ny_mutex mutex;                      /* Guards the rest. */
    NY_ARRAY(ny_known_server) servers;   /* By id. */
    NY_ARRAY(ny_earlier_schema) schemas; /* For each altered table, the last that all its servers had. */
};
