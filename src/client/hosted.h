/* Clients inside a server, which work for one of its users. ny_client_close ends them. */
#pragma once

#include "client/client.h"

typedef struct ny_node ny_node;

/* All of it is borrowed for the client's life. */
typedef struct {
    size_t query_memory_bytes;
    const char *temp_directory;
    const void *interrupted;       /* As in ny_client_options. */
    struct ny_security *security;  /* The server's. */
    const struct ny_identity *user;
} ny_hosting;

/* Logs in as the server, and makes each call on behalf of the user, whose rights the other servers then go by. */
NY_MUST_USE ny_code ny_client_open_hosted(const char *masters, const ny_hosting *hosting, ny_client **out,
                                          ny_status *status);
/* Calls a node that is alone, and so checks no right. It is not for changing the catalog, which is its master's job. */
NY_RETURNS_MEMORY ny_client *ny_client_borrow_node(ny_node *node, const ny_hosting *hosting);
