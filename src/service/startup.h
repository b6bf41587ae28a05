/* The steps of a server's start that concern its surroundings. */
#pragma once

#include "service/server.h"

/* Appends the addresses of a list with commas. `what` begins an error's message. */
NY_MUST_USE ny_code ny_addresses_parse(const char *list, uint16_t default_port, const char *what, ny_addresses *out,
                                       ny_status *status);
/* Once the role is bound: fills in `advertised` from the list, or else from where it listens. */
NY_MUST_USE ny_code ny_startup_advertise(ny_server_identity *identity, const char *list, ny_status *status);
ny_address ny_startup_local_address(const ny_server_identity *identity); /* For clients on this machine. */

/* Fails, having changed nothing, if a directory that the flags name holds Kudu's files. */
NY_MUST_USE ny_code ny_startup_check_directories(ny_os *os, const ny_flags *flags, ny_status *status);
NY_MUST_USE ny_code ny_startup_create_spare_directories(ny_os *os, const ny_flags *flags, ny_status *status);
void ny_startup_log_ignored_flags(ny_flags *flags);
/* Writes --server_dump_info_path, if it is set, so that it appears whole. */
NY_MUST_USE ny_code ny_startup_dump_info(const ny_server *server, ny_server_role role, ny_status *status);
