/* What the actions of `nyala cluster` share. */
#pragma once

#include "cli/command.h"
#include "client/cluster.h"

extern const ny_command ny_cluster_up_command, ny_cluster_status_command;

/* Connects to the first operand and describes its cluster. On failure this prints the error and leaves nothing to
 * free. */
NY_MUST_USE ny_exit ny_cli_open_cluster(const ny_arguments *arguments, ny_client **client, ny_cluster_summary *summary);
ny_address_text ny_cli_server_address(const ny_server_summary *server); /* Its master's, if it has that role. */
void ny_cli_pause(unsigned duration_ms);                                /* A signal ends it early. */
