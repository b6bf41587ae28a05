#include "os/command.h"

#include <signal.h>
#include <uv.h>

typedef struct {
    uv_process_t process;
    uv_pipe_t pipe;
    uv_timer_t timer;
    ny_buffer *output;
    size_t output_bytes_max;
    bool has_exited, has_ended_output;
    const char *problem; /* The first. */
} run;

static void stop_if_done(run *self) {
    if (self->has_exited && self->has_ended_output) uv_timer_stop(&self->timer);
}

static void end_output(run *self) {
    uv_read_stop((uv_stream_t *)&self->pipe);
    self->has_ended_output = true;
    stop_if_done(self);
}

static void give_up(run *self, const char *problem) {
    if (!self->problem) self->problem = problem;
    if (!self->has_exited) uv_process_kill(&self->process, SIGKILL);
    end_output(self);
}

static void on_process_exit(uv_process_t *process, int64_t exit_code, int signal_number) {
    run *self = process->data;
    if (!self->problem && (exit_code != 0 || signal_number != 0)) self->problem = "it failed";
    self->has_exited = true;
    stop_if_done(self);
}

static void on_timeout(uv_timer_t *timer) {
    give_up(timer->data, "it took too long");
}

static void lend_room(uv_handle_t *pipe, size_t wanted, uv_buf_t *room) {
    enum { ROOM_BYTES = 4096 };
    (void)wanted;
    *room = uv_buf_init((char *)ny_buffer_reserve(((run *)pipe->data)->output, ROOM_BYTES), ROOM_BYTES);
}

static void on_output(uv_stream_t *pipe, ssize_t size, const uv_buf_t *room) {
    (void)room;
    run *self = pipe->data;
    if (size < 0) end_output(self);
    else self->output->size += (size_t)size;
    if (self->output->size > self->output_bytes_max) give_up(self, "it printed too much");
}

ny_code ny_command_run(char *const *arguments, uint64_t timeout_ms, size_t output_bytes_max, ny_buffer *output,
                       ny_status *status) {
    uv_loop_t loop;
    int error = uv_loop_init(&loop);
    if (error) return ny_fail(status, NY_RUNTIME_ERROR, "cannot run %s: %s", arguments[0], uv_strerror(error));
    run self = {.output = output, .output_bytes_max = output_bytes_max};
    uv_pipe_init(&loop, &self.pipe, false);
    uv_timer_init(&loop, &self.timer);
    uv_stdio_container_t streams[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&self.pipe},
        {.flags = UV_INHERIT_FD, .data.fd = 2},
    };
    uv_process_options_t options = {.exit_cb = on_process_exit,
                                    .file = arguments[0],
                                    .args = (char **)arguments,
                                    .stdio_count = NY_COUNT(streams),
                                    .stdio = streams};
    error = uv_spawn(&loop, &self.process, &options);
    self.process.data = self.pipe.data = self.timer.data = &self;
    if (error) {
        self.problem = uv_strerror(error);
    } else {
        uv_timer_start(&self.timer, on_timeout, timeout_ms, 0);
        uv_read_start((uv_stream_t *)&self.pipe, lend_room, on_output);
        uv_run(&loop, UV_RUN_DEFAULT);
    }
    uv_close((uv_handle_t *)&self.process, NULL);
    uv_close((uv_handle_t *)&self.pipe, NULL);
    uv_close((uv_handle_t *)&self.timer, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return self.problem ? ny_fail(status, NY_RUNTIME_ERROR, "running %s: %s", arguments[0], self.problem) : NY_OK;
}
