/* What a tablet server and its master tell each other, and the tablet server's side of it.
 *
 * The server reports, obeys the answer, and reports again, never two at a time. It creates and deletes a tablet only on
 * an errand, which the master stores with the change that calls for it and forgets once a report shows it done. So
 * neither a master that has lost its catalog nor a server that has lost its files makes rows vanish in silence. */
#pragma once

#include "node/node.h"
#include "os/address.h"

typedef struct {
    ny_id id;
    int64_t instance_seqno; /* Differs with each start. */
    int64_t start_time_sec;
    ny_address address; /* Where clients reach it. */
    char version[128];
} ny_server_info;

/* Catalogs and messages hold these numbers. */
typedef enum { NY_ERRAND_DONE = 0, NY_ERRAND_CREATE = 1, NY_ERRAND_DROP = 2 } ny_errand_kind;
typedef struct {
    ny_id tablet_id, server_id;
    ny_errand_kind kind;
} ny_errand;
typedef NY_ARRAY(ny_errand) ny_errands; /* By tablet id. */
void ny_errands_sort(ny_errands *errands);
const ny_errand *ny_errands_find(const ny_errands *errands, const ny_id *tablet_id); /* Or NULL. */

typedef struct {
    ny_id id;
    uint64_t revision;
} ny_table_report;

typedef struct {
    ny_id id;
    bool has_failed;
    uint64_t live_rows, size_bytes;
} ny_tablet_report;

/* All that a server holds. */
typedef struct {
    ny_server_info server;
    uint64_t number;  /* Rises within one start, so that a report that was overtaken is known. */
    ny_id cluster_id; /* Empty until it has joined one. */
    NY_ARRAY(ny_table_report) tables;
    NY_ARRAY(ny_tablet_report) tablets;
} ny_report;
void ny_report_free(ny_report *report);

typedef struct {
    ny_id cluster_id;
    ny_tables tables; /* Definitions that the server lacks. */
    ny_errands errands;
} ny_orders;
void ny_orders_free(ny_orders *orders);

/* Fills in all but the server and the number. Never waits for a disk. */
void ny_node_report(ny_node *node, ny_report *report);
/* Blocks. One table's failure does not hold up the others; the last is returned. */
NY_MUST_USE ny_code ny_node_obey(ny_node *node, const ny_orders *orders, ny_status *status);
