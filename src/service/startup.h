/* The steps of a server's start that concern its surroundings. */
#pragma once

#include "service/server.h"

/* Appends the addresses of a list with commas. `what` begins an error's message. */
NY_MUST_USE ny_code ny_addresses_parse(const char *list, uint16_t default_port, const char *what, ny_addresses *out,
                                       ny_status *status);
/* Once the role is bound: fills in `advertised` from the list, or else from where it listens. */
NY_MUST_USE ny_code ny_startup_advertise(ny_server_identity *identity, const char *list, ny_status *status);
ny_address ny_startup_local_address(const ny_server_identity *identity); /* For clients on this machine. */

/* From the fs_ flags, which it borrows. `directory` is the one that `nyala serve` was given, or NULL. */
NY_MUST_USE ny_code ny_startup_layout(const ny_flags *flags, const char *directory, ny_disk_layout *out,
                                      ny_status *status);
void ny_startup_log_roots(const ny_disk *disk);
void ny_startup_log_ignored_flags(ny_flags *flags);
/* Writes --server_dump_info_path, if it is set, so that it appears whole. */
NY_MUST_USE ny_code ny_startup_dump_info(const ny_server *server, ny_server_role role, ny_status *status);
