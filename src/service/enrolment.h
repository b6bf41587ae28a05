/* From a server's flags to its part in a cluster. */
#pragma once

#include "service/locator.h"
#include "service/server.h"

/* Starts as all zeros. */
typedef struct {
    ny_disk_layout layout;
    ny_addresses seeds;
    bool joins;
    uint64_t election_ms;
    ny_locator *locator;
} ny_enrolment;

/* In this order. The first checks the flags and changes nothing; the second needs the roles' addresses. */
NY_MUST_USE ny_code ny_enrolment_read(ny_enrolment *enrolment, const ny_server *server, const char *join,
                                      ny_status *status);
NY_MUST_USE ny_code ny_enrolment_open_node(const ny_enrolment *enrolment, ny_server *server, ny_transport *transport,
                                           ny_status *status);
NY_MUST_USE ny_code ny_enrolment_start_cluster(ny_enrolment *enrolment, ny_server *server, ny_status *status);
void ny_enrolment_free(ny_enrolment *enrolment); /* After the cluster. */

ny_cluster_tuning ny_enrolment_tuning(const ny_flags *flags);
