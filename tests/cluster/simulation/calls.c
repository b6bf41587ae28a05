/* Stands in for Kudu's RPC. A client reaches every server, however the servers are partitioned. */
#include "world.h"

typedef struct {
    server *to;
    call_handler *handler;
    void *subject;
    unsigned holder_count;
    bool has_answer;
    ny_code code;
} pending_call;

static void let_go(pending_call *self) {
    if (--self->holder_count == 0) free(self);
}

static void serve(void *context) {
    pending_call *self = context;
    world *all = self->to->world;
    if (chance(all, all->call_loss_percent)) world_sleep(all, pick_scale(all, MILLISECOND, 2 * SECOND));
    self->code = NY_NETWORK_ERROR;
    if (server_enter(self->to)) {
        ny_status status;
        self->code = self->handler(self->to, self->subject, &status);
        if (!server_is_alive(self->to)) self->code = NY_NETWORK_ERROR;
        server_leave(self->to);
    }
    if (chance(all, all->call_loss_percent)) self->code = NY_NETWORK_ERROR;
    self->has_answer = true;
    let_go(self);
}

static pending_call *send_call(server *to, call_handler *handler, void *subject, unsigned holder_count) {
    pending_call *self = NY_NEW(pending_call);
    *self = (pending_call){to, handler, subject, .holder_count = holder_count};
    ny_pool_post(to->threads, serve, self);
    return self;
}

ny_code call(server *to, call_handler *handler, void *subject, uint64_t timeout_micros) {
    pending_call *self = send_call(to, handler, subject, 2);
    for (uint64_t waited = 0, step = 300; !self->has_answer && waited < timeout_micros; step = 300 + waited / 2) {
        world_sleep(to->world, step);
        waited += step;
    }
    ny_code code = self->has_answer ? self->code : NY_TIMED_OUT;
    let_go(self);
    return code;
}

void call_masters(world *self, call_handler *handler, void *subject) {
    for (uint64_t attempt = 1; call(server_pick(self, NY_ROLE_MASTER), handler, subject, 2 * SECOND) != NY_OK;
         attempt++)
        world_sleep(self, NY_MIN(attempt, 20) * 4 * MILLISECOND);
}

void call_and_forget(server *to, call_handler *handler, void *subject) {
    (void)send_call(to, handler, subject, 1);
}

typedef struct {
    world *world;
    ny_task_fn *run;
} client;

static void run_client(void *context) {
    client self = *(client *)context;
    free(context);
    self.run(self.world);
    self.world->client_count--;
}

void clients_start(world *self, ny_task_fn *run) {
    self->client_count++;
    ny_pool_post(self->threads, run_client, ny_memdup(&(client){self, run}, sizeof(client)));
}
