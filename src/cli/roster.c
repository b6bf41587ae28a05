#include "cli/roster.h"

#include "cli/cluster.h"
#include "disk/served.h"
#include "service/startup.h"

enum { GIVEN_MAX = 64, ELECTION_MS = 3000, RETRY_MS = 200, CLOCK_READINGS = 3 };

static uint64_t now_micros(void) {
    return ny_os_monotonic_micros(ny_os_real());
}

bool ny_cli_roster_is_target(const char *target) {
    ny_address master;
    return ny_target_is_server(target) || ny_served_find_master(ny_os_real(), target, &master);
}

static ny_code read_target(const char *target, ny_addresses *out, ny_status *status) {
    ny_address master;
    if (!ny_target_is_server(target)) {
        if (!ny_served_find_master(ny_os_real(), target, &master))
            return ny_fail(status, NY_NOT_FOUND, "no server holds %s", target);
        NY_PUSH(*out, master);
        return NY_OK;
    }
    const char *list = target + strlen(NY_SERVER_SCHEME);
    if (strchr(list, '/')) return ny_fail(status, NY_INVALID_ARGUMENT, "%s: give host:port, without a path", target);
    ny_code code = ny_addresses_parse(list, NY_MASTER_PORT, target, out, status);
    if (out->count > GIVEN_MAX) return ny_fail(status, NY_INVALID_ARGUMENT, "give at most %d masters", GIVEN_MAX);
    return code;
}

/* Why it was not answered, without the address in front, since whoever shows this names the server. */
static ny_status silence_of(const ny_facts_question *question) {
    ny_status silence = question->status;
    char *prefix = ny_format("%s: ", ny_address_format(&question->address).text);
    if (!question->facts && strncmp(silence.message, prefix, strlen(prefix)) == 0)
        ny_status_set(&silence, silence.code, "%s", question->status.message + strlen(prefix));
    free(prefix);
    return silence;
}

json_t *ny_cli_roster_ask(const ny_cli_roster *roster, ny_cli_roster_server *server, const char *topic,
                          const json_t *arguments) {
    if (server->silence.code != NY_OK) return NULL;
    ny_facts_question question = {.address = server->address};
    ny_facts_ask_all(roster->client, topic, arguments, &question, 1);
    if (!question.facts) server->silence = silence_of(&question);
    return question.facts;
}

json_t *ny_cli_roster_ask_all(const ny_cli_roster *roster, const char *topic, const json_t *arguments) {
    ny_cli_roster_server *servers = roster->servers.items;
    ny_facts_question *questions = NY_NEW_ARRAY(ny_facts_question, roster->servers.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < roster->servers.count; i++)
        if (servers[i].silence.code == NY_OK) questions[count++].address = servers[i].address;
    ny_facts_ask_all(roster->client, topic, arguments, questions, count);
    json_t *answers = json_array();
    for (size_t i = 0, next = 0; i < roster->servers.count; i++) {
        const ny_facts_question *question = servers[i].silence.code == NY_OK ? &questions[next++] : NULL;
        if (question && !question->facts) servers[i].silence = silence_of(question);
        json_array_append_new(answers, question && question->facts ? question->facts : json_null());
    }
    free(questions);
    return answers;
}

ny_code ny_cli_roster_ask_leader(const ny_cli_roster *roster, const char *topic, json_t **out, ny_status *status) {
    ny_facts_question question = {.address = roster->leader};
    ny_facts_ask_all(roster->client, topic, NULL, &question, 1);
    *out = question.facts;
    *status = question.status;
    return status->code;
}

static ny_cli_roster_server *find(const ny_cli_roster *roster, const ny_id *id, const ny_address *address) {
    for (size_t i = 0; i < roster->servers.count; i++) {
        ny_cli_roster_server *each = &roster->servers.items[i];
        bool has_ids = ny_id_is_set(&each->id) && ny_id_is_set(id);
        if (has_ids ? ny_id_equal(&each->id, id) : ny_address_equal(&each->address, address)) return each;
    }
    return NULL;
}

/* The server that a row names. One that has answered keeps the address at which it has, which may be a tunnel's. */
static ny_cli_roster_server *enter(ny_cli_roster *roster, const json_t *row) {
    ny_cli_roster_server named = {0};
    ny_status ignored;
    if (!ny_id_parse(ny_slice_of(ny_json_get_text(row, "id")), &named.id) ||
        ny_address_parse(ny_json_get_text(row, "name"), 0, &named.address, &ignored) != NY_OK)
        return NULL;
    ny_cli_roster_server *server = find(roster, &named.id, &named.address);
    if (!server) {
        NY_PUSH(roster->servers, named);
        server = &roster->servers.items[roster->servers.count - 1];
    }
    server->id = named.id;
    server->name = ny_address_format(&named.address);
    return server;
}

/* Enters the servers at these addresses, and the masters that they name. */
static ny_code greet(ny_cli_roster *roster, const ny_addresses *given, ny_status *status) {
    ny_facts_question *questions = NY_NEW_ARRAY(ny_facts_question, given->count);
    for (size_t i = 0; i < given->count; i++) questions[i].address = given->items[i];
    ny_facts_ask_all(roster->client, "contact", NULL, questions, given->count);
    ny_code code = NY_OK;
    for (const ny_facts_question *each = questions; each < questions + given->count; each++) {
        ny_cli_roster_server server = {
            .address = each->address, .name = ny_address_format(&each->address), .silence = silence_of(each)};
        if (!ny_id_parse(ny_slice_of(ny_json_get_text(each->facts, "id")), &server.id)) server.id = (ny_id){0};
        if (!find(roster, &server.id, &server.address)) NY_PUSH(roster->servers, server);
        if (each->status.code == NY_NOT_SUPPORTED || each->status.code == NY_NOT_FOUND)
            code = ny_fail(status, NY_NOT_SUPPORTED, "%s is Kudu, or an older Nyala; try 'kudu cluster ksck'",
                           server.name.text);
        if (each->status.code == NY_NOT_AUTHORIZED)
            code = ny_fail(status, NY_NOT_AUTHORIZED, "%s", each->status.message);
    }
    for (size_t i = 0; i < given->count; i++) {
        const json_t *masters = json_object_get(questions[i].facts, "masters");
        for (size_t at = 0; at < json_array_size(masters); at++) (void)enter(roster, json_array_get(masters, at));
        json_decref(questions[i].facts);
    }
    free(questions);
    return code;
}

/* Returns whether any answered, if only to say that it does not lead. */
static bool look_for_leader(ny_cli_roster *roster) {
    bool is_heard = false;
    for (size_t i = 0; i < roster->servers.count && !roster->listing; i++) {
        ny_cli_roster_server *server = &roster->servers.items[i];
        if (server->silence.code != NY_OK) continue;
        roster->listing = ny_cli_roster_ask(roster, server, "servers", NULL);
        if (roster->listing) roster->leader = server->address;
        if (server->silence.code != NY_NETWORK_ERROR && server->silence.code != NY_TIMED_OUT)
            server->silence.code = NY_OK;
        is_heard |= server->silence.code == NY_OK;
    }
    return is_heard;
}

/* Those that the leader does not list are no members. */
static void take_listing(ny_cli_roster *roster) {
    const json_t *rows = json_object_get(roster->listing, "servers");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        ny_cli_roster_server *server = enter(roster, json_array_get(rows, i));
        if (server) server->entry = json_array_get(rows, i);
    }
    size_t kept = 0;
    for (size_t i = 0; i < roster->servers.count; i++)
        if (roster->servers.items[i].entry) roster->servers.items[kept++] = roster->servers.items[i];
    roster->servers.count = kept;
}

/* A server reads its clocks at some time during the round trip, so the quickest trip tells most. */
static void compare_clocks(const ny_cli_roster *roster, ny_cli_roster_server *server) {
    server->offset_error_micros = INT64_MAX;
    for (int i = 0; i < CLOCK_READINGS; i++) {
        int64_t wall_micros = ny_os_wall_micros(ny_os_real());
        uint64_t start_micros = now_micros();
        json_t *contact = ny_cli_roster_ask(roster, server, "contact", NULL);
        uint64_t half_micros = (now_micros() - start_micros + 1) / 2;
        if (contact && strcmp(ny_json_get_text(contact, "id"), server->id.text) != 0)
            ny_status_set(&server->silence, NY_NETWORK_ERROR, "another server has taken its address");
        if (contact && (int64_t)half_micros < server->offset_error_micros) {
            server->offset_error_micros = (int64_t)half_micros;
            server->wall_offset_micros =
                (int64_t)(ny_json_get_count(contact, "wall_micros") - (uint64_t)wall_micros - half_micros);
            server->monotonic_offset_micros =
                (int64_t)(ny_json_get_count(contact, "monotonic_micros") - start_micros - half_micros);
        }
        json_decref(contact);
    }
}

static int by_name(const void *left, const void *right) {
    return strverscmp(((const ny_cli_roster_server *)left)->name.text,
                      ((const ny_cli_roster_server *)right)->name.text);
}

ny_code ny_cli_roster_open(const char *target, const ny_login_options *login, ny_cli_roster *out, ny_status *status) {
    *out = (ny_cli_roster){0};
    ny_code code = ny_remote_login_open(&out->login, login, status);
    if (code != NY_OK) return code;
    out->client = ny_rpc_client_create(ny_os_real(), out->login.security);
    ny_addresses given = {0};
    code = read_target(target, &given, status);
    if (code == NY_OK) code = greet(out, &given, status);
    free(given.items);
    if (code != NY_OK) return code;
    uint64_t end_micros = now_micros() + ELECTION_MS * UINT64_C(1000);
    while (look_for_leader(out) && !out->listing && now_micros() < end_micros) ny_cli_pause(RETRY_MS);
    if (out->listing) take_listing(out);
    if (out->servers.count > 0) qsort(out->servers.items, out->servers.count, sizeof(ny_cli_roster_server), by_name);
    json_decref(ny_cli_roster_ask_all(out, "contact", NULL)); /* So that the silent ones are all waited for at once. */
    for (size_t i = 0; i < out->servers.count; i++) compare_clocks(out, &out->servers.items[i]);
    return NY_OK;
}

void ny_cli_roster_close(ny_cli_roster *roster) {
    ny_rpc_client_free(roster->client);
    ny_remote_login_close(&roster->login);
    json_decref(roster->listing);
    free(roster->servers.items);
}
