/* Whether the cluster is well: the topic "cluster", with the problems that it and each server's own facts show. */
#include <inttypes.h>

#include "service/facts/topics.h"

typedef enum { WARNING, CRITICAL } severity;

/* Takes the text. `server` is the one that it is about, or NULL. Returns the row, borrowed. */
static json_t *add_problem(json_t *health, severity level, const char *kind, const json_t *server, char *text) {
    const char *name = level == CRITICAL ? "critical" : "warning";
    json_t *problems = json_object_get(health, "problems"), *row = json_object();
    json_array_insert_new(problems, level == CRITICAL ? 0 : json_array_size(problems), row);
    ny_json_set_text(row, "severity", name);
    ny_json_set_text(row, "kind", kind);
    ny_json_set_text(row, "server_id", server ? ny_json_get_text(server, "id") : NULL);
    ny_json_set_text(row, "text", text);
    if (strcmp(ny_json_get_text(health, "verdict"), "critical") != 0) ny_json_set_text(health, "verdict", name);
    free(text);
    return row;
}

static void judge_tablets(json_t *health) {
    uint64_t lost = ny_json_get_count(health, "unavailable_tablets");
    uint64_t weak = ny_json_get_count(health, "under_replicated_tablets");
    if (lost > 0)
        add_problem(health, CRITICAL, "tablets", NULL,
                    ny_format("%" PRIu64 " %s unavailable", lost, lost == 1 ? "tablet is" : "tablets are"));
    if (weak > 0)
        add_problem(health, WARNING, "tablets", NULL,
                    ny_format("%" PRIu64 " %s under-replicated", weak, weak == 1 ? "tablet is" : "tablets are"));
}

static void judge_server(json_t *health, const json_t *server, const ny_facts_question *answer) {
    const char *name = ny_json_get_text(server, "name");
    if (!answer->facts)
        add_problem(health, WARNING, "server", server,
                    ny_format("%s does not answer: %s", name, answer->status.message));
    json_array_extend(json_object_get(health, "exposures"), json_object_get(answer->facts, "exposures"));
    const json_t *disks = json_object_get(answer->facts, "disks");
    for (size_t i = 0; i < json_array_size(disks); i++) {
        const char *state = ny_json_get_text(json_array_get(disks, i), "state");
        if (strcmp(state, "healthy") == 0) continue;
        add_problem(health, WARNING, "disk", server,
                    ny_format("%s %s", ny_json_get_text(json_array_get(disks, i), "path"),
                              strcmp(state, "full") == 0 ? "is full" : "has failed"));
    }
    const json_t *findings = json_object_get(answer->facts, "slowness");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        json_t *row = add_problem(health, WARNING, "slowness", server, ny_strdup(ny_json_get_text(finding, "text")));
        ny_json_set_text(row, "remedy", ny_json_get_text(finding, "remedy"));
    }
}

static void judge_servers(const ny_server *self, json_t *health, const json_t *servers) {
    ny_facts_question *questions = NY_NEW_ARRAY(ny_facts_question, json_array_size(servers));
    NY_ARRAY(const json_t *) asked = {0};
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *server = json_array_get(servers, i);
        const char *name = ny_json_get_text(server, "name");
        ny_status ignored;
        ny_address address;
        if (!ny_json_get_flag(server, "is_up") && !ny_json_get_flag(server, "is_stale")) {
            bool is_planned = ny_json_get_flag(server, "is_in_maintenance");
            add_problem(health, WARNING, "server", server,
                        ny_format("%s is down%s", name, is_planned ? " for maintenance" : ""));
        } else if (ny_address_parse(name, 0, &address, &ignored) == NY_OK) {
            questions[asked.count].address = ny_facts_route(self, ny_json_get_text(server, "id"), &address);
            NY_PUSH(asked, server);
        }
    }
    ny_facts_ask_all(ny_facts_client(self), "server", NULL, questions, asked.count);
    for (size_t i = 0; i < asked.count; i++) {
        judge_server(health, asked.items[i], &questions[i]);
        json_decref(questions[i].facts);
    }
    free((void *)asked.items);
    free(questions);
}

static bool has_tablet_server(const json_t *servers) {
    for (size_t i = 0; i < json_array_size(servers); i++)
        if (*ny_json_get_text(json_array_get(servers, i), "tablet_server_address")) return true;
    return false;
}

ny_code ny_describe_health(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)arguments;
    ny_json_set_text(out, "verdict", "healthy");
    ny_json_add_array(out, "problems");
    ny_json_add_array(out, "exposures"); /* They leave the verdict alone: a private network may be meant to be open. */
    json_t *cluster = NULL;
    if (ny_facts_get(server, "cluster", NULL, &cluster, status) == NY_OK) {
        json_object_update(out, cluster);
        json_decref(cluster);
        if (!has_tablet_server(json_object_get(out, "servers")))
            add_problem(out, WARNING, "server", NULL, ny_strdup("No tablet server has joined"));
    } else {
        json_object_set_new(out, "servers", ny_facts_recall_servers(server));
        add_problem(out, CRITICAL, "masters", NULL, ny_format("The catalog is unavailable: %s", status->message));
    }
    judge_servers(server, out, json_object_get(out, "servers"));
    judge_tablets(out);
    return NY_OK;
}
