/* One run from beginning to end, and what it prints. */
#include "world.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "model.h"
#include "runtime/log.h"
#include "watch.h"

static world *the_world;

world *current_world(void) {
    return the_world;
}

uint64_t world_now(const world *self) {
    return ny_sim_network_totals(self->network).now_micros;
}

void world_sleep(world *self, uint64_t micros) {
    ny_sim_sleep(self->os, micros);
}

void world_note_moment(world *self, moment what, server *where) {
    if (self->on_moment) self->on_moment(self->moment_context, what, where);
}

uint64_t pick_scale(world *self, uint64_t least, uint64_t most) {
    uint32_t doublings = 0;
    while (least << (doublings + 1) < most) doublings++;
    uint64_t low = least << pick(self, doublings + 1), high = NY_MIN(2 * low, most);
    return low + ny_random_next(&self->random) % (high - low + 1);
}

static NY_PRINTF(2, 0) void print_line(const char *kind, const char *format, va_list arguments) {
    const server *where = server_running(the_world);
    uint64_t now = world_now(the_world);
    (void)fprintf(stderr, "%3" PRIu64 ".%06" PRIu64 " %-3s %s", now / SECOND, now % SECOND, where ? where->name : "-",
                  kind);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
}

void trace(const char *format, ...) {
    if (!the_world->is_traced) return;
    va_list arguments;
    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
}

void world_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("FAILED: ", format, arguments);
    va_end(arguments);
    _exit(1);
}

/* The linker sends Nyala's calls here, so that its log joins the trace. */
NY_PRINTF(2, 3) void WRAPPED(ny_log)(ny_log_level level, const char *format, ...);
void WRAPPED(ny_log)(ny_log_level level, const char *format, ...) {
    static const char *const kinds[] = {"", "log error: ", "log warning: ", "log info: ", "log debug: "};
    server *where = server_running(the_world);
    if (!the_world->is_traced || (where && !server_is_alive(where))) return;
    va_list arguments;
    va_start(arguments, format);
    print_line(kinds[level], format, arguments);
    va_end(arguments);
}

typedef struct {
    world *world;
    world_script *script;
} direction;

static void direct(void *context) {
    direction *self = context;
    self->script(self->world);
    self->world->has_ended = true;
}

run_result world_run(uint64_t seed, world_script *script) {
    const char *tracing = getenv("NYALA_TRACE");
    world *self = the_world = NY_NEW(world);
    self->is_traced = tracing != NULL;
    self->are_messages_traced = tracing && strcmp(tracing, "messages") == 0;
    self->seed = seed;
    self->random = ny_random_seeded(~seed);
    self->network = ny_sim_network_create(seed);
    self->os = ny_sim_add_machine(self->network, "clients");
    self->threads = ny_pool_create_waiting(self->os, "clients", 1000);
    self->election_ms = 600;
    self->tuning = (ny_cluster_tuning){
        .report_ms = 1000, .unresponsive_ms = 3000, .failed_ms = 5000, .creation_ms = 8000, .calm_ms = 2000};
    self->replica_count_min = 1;
    self->padding_bytes_max = 2 * NY_KIB;
    self->model = model_create();
    self->watch = watch_create();

    direction task = {self, script};
    ny_pool_post(self->threads, direct, &task);
    ny_pool_post(self->threads, servers_keep, self);
    ny_pool_free(self->threads);
    for (uint32_t i = 0; i < self->server_count; i++) ny_pool_free(self->servers[i].threads);

    ny_sim_totals totals = ny_sim_network_totals(self->network);
    trace("the end: %" PRIu64 " tasks, %" PRIu64 " packets", totals.task_count, totals.packet_count);
    run_result result = self->result;
    result.digest = totals.digest;
    ny_sim_network_free(self->network);
    model_free(self->model);
    watch_free(self->watch);
    free(self);
    the_world = NULL;
    return result;
}
