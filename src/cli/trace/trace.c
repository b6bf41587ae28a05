/* `nyala trace`: all servers record at once, and their events go into one file, on one clock. */
#include <errno.h>
#include <inttypes.h>

#include "cli/interrupt.h"
#include "cli/roster.h"
#include "cli/target.h"
#include "cli/trace/digest.h"
#include "runtime/trace.h"

enum { SECONDS_DEFAULT = 10, SECONDS_MAX = 3600, PARTS_MAX = NY_TRACE_EVENTS_MAX + 1 };

typedef struct {
    ny_cli_roster roster;
    const char *path;
    FILE *file;
    uint64_t event_count;
    size_t server_count; /* Those whose events are all there. */
    ny_digest digest;
} collection;

/* Servers on this machine share its monotonic clock, and an estimate would only put effects before their causes. */
static uint64_t shift_of(const ny_cli_roster_server *server) {
    int64_t offset = server->monotonic_offset_micros, error = server->offset_error_micros + 1;
    return offset >= -error && offset <= error ? 0 : (uint64_t)offset;
}

/* Process ids and the ids of pairs are one server's own, so they are made distinct. Those of flows are shared. */
static void write_event(collection *self, const ny_cli_roster_server *server, json_t *event) {
    uint64_t process = (uint64_t)(server - self->roster.servers.items) + 1;
    char phase = *ny_json_get_text(event, "ph");
    ny_digest_add(&self->digest, server->name.text, event);
    ny_json_set_count(event, "pid", process);
    if (phase != 'M')
        json_object_set_new(event, "ts", json_integer((json_int_t)(ny_json_get_count(event, "ts") - shift_of(server))));
    if (phase == 'S' || phase == 'F')
        json_object_set_new(event, "id", json_sprintf("%s%04" PRIx64, ny_json_get_text(event, "id"), process));
    ny_buffer text = {0};
    ny_put_text(&text, self->event_count++ ? ",\n" : "\n");
    ny_json_put(&text, event);
    (void)fwrite(text.data, 1, text.size, self->file);
    ny_buffer_free(&text);
}

static void note(const ny_cli_roster_server *server, const char *what, const char *why) {
    char *text = ny_format("%s %s: %s", server->name.text, what, why);
    ny_cli_print_message("note: ", text);
    free(text);
}

static json_t *take_part(collection *self, ny_cli_roster_server *server, const json_t *start, uint64_t from) {
    json_t *arguments = json_object();
    ny_json_set_count(arguments, "recording", ny_json_get_count(start, "recording"));
    ny_json_set_count(arguments, "from", from);
    json_t *part = ny_cli_roster_ask(&self->roster, server, "take-trace", arguments);
    json_decref(arguments);
    return part;
}

static void collect(collection *self, ny_cli_roster_server *server, const json_t *start) {
    uint64_t from = 0, count = 1;
    bool has_overflowed = false;
    for (unsigned parts = 0; count > 0 && parts < PARTS_MAX; parts++, from += count) {
        json_t *part = take_part(self, server, start, from), *events = json_object_get(part, "events");
        for (size_t i = 0; i < json_array_size(events); i++) write_event(self, server, json_array_get(events, i));
        count = ny_json_get_count(part, "count");
        has_overflowed |= ny_json_get_flag(part, "has_overflowed");
        json_decref(part);
    }
    if (server->silence.code != NY_OK) note(server, "is missing from the trace", server->silence.message);
    else self->server_count++;
    if (has_overflowed) note(server, "had no room for all events", "record for less time, or fewer --categories");
}

static ny_code fail_to_write(const collection *self, ny_status *status) {
    int cause = errno;
    ny_status_set(status, NY_IO_ERROR, "cannot write %s: %s", self->path, strerror(cause));
    status->posix_code = cause;
    return NY_IO_ERROR;
}

static ny_code check_some_answer(const ny_cli_roster *roster, ny_status *status) {
    for (size_t i = 0; i < roster->servers.count; i++)
        if (roster->servers.items[i].silence.code == NY_OK) return NY_OK;
    if (roster->servers.count == 0) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the master lists no server");
    const ny_cli_roster_server *first = &roster->servers.items[0];
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "no server answers; %s: %s", first->name.text,
                   first->silence.message);
}

static ny_code record(collection *self, const json_t *order, unsigned seconds, ny_status *status) {
    ny_cli_roster *roster = &self->roster;
    json_t *starts = ny_cli_roster_ask_all(roster, "start-trace", order);
    if (check_some_answer(roster, status) == NY_OK) {
        (void)fprintf(stderr, "Recording for %u s; Ctrl-C ends it sooner\n", seconds);
        (void)ny_interrupt_wait(seconds * UINT64_C(1000));
    }
    /* Taking a part stops a recording. All stop first, since taking the rest is slow. */
    for (size_t i = 0; i < roster->servers.count; i++) {
        json_t *part = take_part(self, &roster->servers.items[i], json_array_get(starts, i), 0);
        json_decref(part);
    }
    (void)fputs("{\"traceEvents\":[", self->file);
    for (size_t i = 0; i < roster->servers.count; i++)
        collect(self, &roster->servers.items[i], json_array_get(starts, i));
    (void)fputs("\n]}\n", self->file);
    json_decref(starts);
    if (fflush(self->file) != 0 || ferror(self->file)) return fail_to_write(self, status);
    return check_some_answer(roster, status);
}

static void print_summary(const collection *self) {
    ny_buffer text = {0};
    ny_put_format(&text, "Wrote %" PRIu64 " events from %zu server%s\n", self->event_count, self->server_count,
                  self->server_count == 1 ? "" : "s");
    ny_digest_put(&text, &self->digest);
    (void)fputs(ny_buffer_text(&text), self->file == stdout ? stderr : stdout);
    ny_buffer_free(&text);
}

static ny_code trace(const char *target, const ny_login_options *login, const char *path, const json_t *order,
                     unsigned seconds, ny_status *status) {
    collection self = {.path = path};
    ny_code code = ny_cli_roster_open(target, login, &self.roster, status);
    if (code == NY_OK) code = check_some_answer(&self.roster, status);
    if (code == NY_OK && !*self.roster.leader.host)
        ny_cli_print_message("note: ", "no master leads, so only the masters and the given servers record");
    if (code == NY_OK) self.file = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    if (code == NY_OK) code = self.file ? record(&self, order, seconds, status) : fail_to_write(&self, status);
    if (code == NY_OK) print_summary(&self);
    if (self.file && self.file != stdout && fclose(self.file) != 0 && code == NY_OK)
        code = fail_to_write(&self, status);
    ny_digest_free(&self.digest);
    ny_cli_roster_close(&self.roster);
    return code;
}

static ny_code check_categories(const char *categories, ny_status *status) {
    if (strlen(categories) < NY_TRACE_FILTER_BYTES && ny_trace_select(categories) != 0) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "--categories must select some category, in under %d bytes",
                   NY_TRACE_FILTER_BYTES);
}

static ny_exit run(const ny_arguments *arguments) {
    const char *categories = ny_arguments_get(arguments, "categories");
    if (!categories) categories = "*";
    unsigned seconds = SECONDS_DEFAULT;
    ny_client_options client;
    ny_status status;
    if (ny_cli_target_options(arguments, &client, &status) != NY_OK ||
        ny_arguments_number(arguments, "seconds", 1, SECONDS_MAX, &seconds, &status) != NY_OK ||
        check_categories(categories, &status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &status);
    json_t *order = json_object();
    ny_json_set_text(order, "categories", categories);
    ny_json_set_count(order, "duration_ms", seconds * UINT64_C(1000));
    ny_json_set_flag(order, "is_ring", ny_arguments_get(arguments, "keep-last") != NULL);
    ny_code code =
        trace(arguments->operands.items[0], &client.login, arguments->operands.items[1], order, seconds, &status);
    json_decref(order);
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
}

static const ny_option options[] = {
    {.name = "seconds", .value = "N", .help = "How long to record; 10 by default"},
    {.name = "categories",
     .value = "LIST",
     .help = "Some of rpc, rpc_call, log, consensus, tablet and maintenance; * is wild, and -NAME excludes"},
    {.name = "keep-last", .help = "When a server has no more room, drop its oldest events instead of stopping"},
};

const ny_command ny_trace_command = {
    .name = "trace",
    .operands = "TARGET FILE",
    .operands_min = 2,
    .operands_max = 2,
    .summary = "Record what a cluster's servers do, and follow its slowest write",
    .description = "Has every server record for a while, and writes one file in Chromium's trace-event format, for\n"
                   "Perfetto or chrome://tracing; - is standard output. Prints the stages of the slowest write on its\n"
                   "leader and followers. A trace has no rows and no tokens.\n",
    .examples = "nyala trace kudu://127.0.0.1:7051 trace.json\n"
                "nyala trace demo/node1 trace.json --seconds 600 --keep-last\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .run = run,
};
