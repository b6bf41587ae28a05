/* Finds a cluster's servers and asks them for facts (service/facts.h). Unlike a client it needs no leading master, and
 * waits for nobody long, so it works on a cluster that is in trouble. */
#pragma once

#include "client/remote/login.h"
#include "service/facts.h"

typedef struct {
    ny_id id;           /* Not set if all that is known is an address that does not answer. */
    ny_address address; /* Where it is asked. */
    ny_address_text name;
    const json_t *entry; /* Its row in the topic "servers", or NULL if no master leads. */
    ny_status silence;   /* NY_OK as long as it has answered every question. */
    /* How far its clocks are ahead of this machine's, give or take the error. */
    int64_t wall_offset_micros, monotonic_offset_micros, offset_error_micros;
} ny_cli_roster_server;

typedef struct {
    ny_remote_login login;
    ny_rpc_client *client;
    NY_ARRAY(ny_cli_roster_server) servers; /* By name. If no master leads, just the masters. */
    ny_address leader;                      /* Its host is empty if no master leads. */
    json_t *listing;
} ny_cli_roster;

/* Whether the target is kudu://..., or a directory that a server holds. */
bool ny_cli_roster_is_target(const char *target);
/* Servers that do not answer are no failure, but a target that is none of Nyala's is. Close it after a failure too. */
NY_MUST_USE ny_code ny_cli_roster_open(const char *target, const ny_login_options *login, ny_cli_roster *out,
                                       ny_status *status);
void ny_cli_roster_close(ny_cli_roster *roster);

/* These give NULL, and note the silence, for a server that fails to answer, and ask it no more. */
json_t *ny_cli_roster_ask(const ny_cli_roster *roster, ny_cli_roster_server *server, const char *topic,
                          const json_t *arguments);
/* All at once. The array has an answer or null for each server. */
json_t *ny_cli_roster_ask_all(const ny_cli_roster *roster, const char *topic, const json_t *arguments);
NY_MUST_USE ny_code ny_cli_roster_ask_leader(const ny_cli_roster *roster, const char *topic, json_t **out,
                                             ny_status *status);
