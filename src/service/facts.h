/* What servers know about themselves and their cluster, as JSON objects by topic. Pages show them, and servers and
 * tools ask each other for them by RPC, so no web port is needed. docs/web.md lists the topics. Any thread may call.
 *
 * `arguments` is a borrowed JSON object, or NULL. The caller releases what it gets with json_decref. */
#pragma once

#include <jansson.h>

#include "service/server.h"

extern const ny_service ny_facts_service; /* For each role. Sets server->facts. */

/* Waits for other servers, two seconds for each step at most, so not for tasks. A topic of the cluster is fetched from
 * the leading master. NY_NOT_FOUND for an unknown topic or object, and NY_SERVICE_UNAVAILABLE if no master leads. */
NY_MUST_USE ny_code ny_facts_get(const ny_server *server, const char *topic, const json_t *arguments, json_t **out,
                                 ny_status *status);
bool ny_facts_is_change(const char *topic);    /* Asking for it changes something. */
const char *ny_facts_topic_name(size_t index); /* NULL past the last. */

/* Waits likewise. The array in the topic "servers". While no master leads it is the last that was had, in which each
 * has "is_stale", or else has just this server. */
json_t *ny_facts_list_servers(const ny_server *server);
const json_t *ny_facts_find_server(const json_t *servers, const char *id); /* Borrowed. NULL if it is not among them. */

typedef struct {
    ny_address address; /* Of either role. */
    json_t *facts;      /* The answer, or NULL... */
    ny_status status;   /* ...and why not. */
} ny_facts_question;
/* Asks them all at once, and waits for two seconds at most. For tools too. */
void ny_facts_ask_all(ny_rpc_client *client, const char *topic, const json_t *arguments, ny_facts_question *questions,
                      size_t count);
/* Where to ask the server with that id. This one may not reach itself at the address that it advertises. */
ny_address ny_facts_route(const ny_server *server, const char *id, const ny_address *advertised);
ny_rpc_client *ny_facts_client(const ny_server *server);

/* For building and reading facts. */

json_t *ny_json_text(ny_slice text); /* With U+FFFD for each byte that is no UTF-8, which Jansson would refuse. */
void ny_json_set_text(json_t *object, const char *key, const char *text); /* NULL gives null. */
void ny_json_set_count(json_t *object, const char *key, uint64_t count);  /* UINT64_MAX, for unknown, gives null. */
void ny_json_set_flag(json_t *object, const char *key, bool is_set);
json_t *ny_json_add_array(json_t *object, const char *key); /* These two return what they add, borrowed. */
json_t *ny_json_add_row(json_t *array);
const char *ny_json_get_text(const json_t *object, const char *key); /* Empty unless it is a string. */
uint64_t ny_json_get_count(const json_t *object, const char *key);   /* 0 unless it is an integer above that. */
bool ny_json_get_flag(const json_t *object, const char *key);
void ny_json_put(ny_buffer *out, const json_t *value); /* Appends it, without spaces. */
