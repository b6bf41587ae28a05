#include "handle.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "keyboard.h"

enum { SIGNAL_CHECK_MS = 50, EXIT_WAIT_MS = 2000, FOREVER_MS = 1000 * 1000 * 1000 };

struct handle {
    atomic_size_t references;
    pid_t process;
    /* Held through a call on the connection and the reading of its answer, which the next call would end. */
    pthread_mutex_t turn;
    pthread_mutex_t mutex; /* Guards the four fields below. */
    nyala_connection *connection;
    size_t running_calls;
    bool is_interrupted, is_closing;
    handle *next, **previous; /* Guarded by `all_mutex`. */
};

static pthread_mutex_t all_mutex = PTHREAD_MUTEX_INITIALIZER;
static handle *all;

static void lock_all(void) {
    pthread_mutex_lock(&all_mutex);
}

static void unlock_all(void) {
    pthread_mutex_unlock(&all_mutex);
}

static void prepare_for_forks(void) {
    pthread_atfork(lock_all, unlock_all, unlock_all);
}

handle *handle_new(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    handle *self = allocate(1, sizeof *self);
    *self = (handle){.references = 1,
                     .process = getpid(),
                     .turn = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP,
                     .mutex = PTHREAD_MUTEX_INITIALIZER,
                     .connection = nyala_new(),
                     .previous = &all};
    lock_all();
    self->next = all;
    if (all) all->previous = &self->next;
    all = self;
    unlock_all();
    return self;
}

bool handle_is_inherited(const handle *self) {
    return self->process != getpid();
}

handle *handle_retain(handle *self) {
    atomic_fetch_add(&self->references, 1);
    return self;
}

void handle_release(handle *self) {
    if (atomic_fetch_sub(&self->references, 1) != 1) return;
    lock_all();
    *self->previous = self->next;
    if (self->next) self->next->previous = self->previous;
    unlock_all();
    if (!handle_is_inherited(self)) nyala_close(self->connection);
    free(self);
}

static void interrupt_locked(handle *self) {
    if (!self->connection || self->running_calls == 0) return;
    self->is_interrupted = true;
    nyala_interrupt(self->connection);
}

void handle_interrupt(handle *self) {
    if (handle_is_inherited(self)) return;
    pthread_mutex_lock(&self->mutex);
    interrupt_locked(self);
    pthread_mutex_unlock(&self->mutex);
}

/* Returns 0, ETIMEDOUT, or EDEADLK if this thread has the turn already. */
static int take_turn(handle *self, long timeout_ms) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long nanoseconds = deadline.tv_nsec + timeout_ms % 1000 * 1000000;
    deadline.tv_sec += timeout_ms / 1000 + nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    return pthread_mutex_timedlock(&self->turn, &deadline);
}

static nyala_code fail_as_busy(nyala_error *error) {
    return describe_failure(error, NYALA_WRONG_STATE,
                            "the connection is busy with the write that these rows are for: open another");
}

static nyala_code close_within(handle *self, long timeout_ms, nyala_error *error) {
    if (handle_is_inherited(self)) return NYALA_OK;
    int failure = take_turn(self, 0);
    if (failure == EDEADLK) return fail_as_busy(error);
    pthread_mutex_lock(&self->mutex);
    self->is_closing = true;
    interrupt_locked(self);
    pthread_mutex_unlock(&self->mutex);
    if (failure && take_turn(self, timeout_ms) != 0) return fail_as_busy(error);

    pthread_mutex_lock(&self->mutex);
    nyala_connection *connection = self->connection;
    self->connection = NULL;
    pthread_mutex_unlock(&self->mutex);
    nyala_close(connection);
    pthread_mutex_unlock(&self->turn);
    return NYALA_OK;
}

nyala_code handle_close(handle *self, nyala_error *error) {
    return close_within(self, FOREVER_MS, error);
}

/* The wait is bounded because Python may have ended a daemon thread in the middle of its turn. */
void handle_close_all(void) {
    nyala_error ignored;
    lock_all();
    for (handle *each = all; each; each = each->next) close_within(each, EXIT_WAIT_MS, &ignored);
    unlock_all();
}

static nyala_code check_process(const handle *self, nyala_error *error) {
    if (!handle_is_inherited(self)) return NYALA_OK;
    return describe_failure(error, NYALA_WRONG_STATE, "the connection belongs to the process that forked this one");
}

nyala_code call_enter(call *self, handle *target, nyala_error *error) {
    if (check_process(target, error) != NYALA_OK) return error->code;
    pthread_mutex_lock(&target->mutex);
    *self = (call){.handle = target, .connection = target->is_closing ? NULL : target->connection};
    if (self->connection) target->running_calls++;
    pthread_mutex_unlock(&target->mutex);
    if (!self->connection) return describe_failure(error, NYALA_WRONG_STATE, "the connection is closed");
    keyboard_watch(self);
    return NYALA_OK;
}

void call_leave(call *self) {
    keyboard_unwatch(self);
    handle *target = self->handle;
    pthread_mutex_lock(&target->mutex);
    if (--target->running_calls == 0 && target->is_interrupted) {
        target->is_interrupted = false;
        if (target->connection) nyala_clear_interrupt(target->connection);
    }
    pthread_mutex_unlock(&target->mutex);
}

bool call_begin(call *self, handle *target) {
    nyala_error error;
    while (check_process(target, &error) == NYALA_OK) {
        if (PyErr_CheckSignals() < 0) return false;
        PyThreadState *thread = PyEval_SaveThread();
        int failure = take_turn(target, SIGNAL_CHECK_MS);
        if (!failure && call_enter(self, target, &error) == NYALA_OK) {
            self->thread = thread;
            return true;
        }
        if (!failure) pthread_mutex_unlock(&target->turn);
        PyEval_RestoreThread(thread);
        if (failure == EDEADLK) fail_as_busy(&error);
        if (failure != ETIMEDOUT) break;
    }
    raise_failure(&error, NULL);
    return false;
}

void call_end(call *self) {
    call_leave(self);
    pthread_mutex_unlock(&self->handle->turn);
    PyEval_RestoreThread(self->thread);
}
