#include "runtime/trace.h"

#include <fnmatch.h>

#include "os/lock.h"
#include "os/os.h"

atomic_uint ny_traced_categories;

static struct {
    ny_mutex mutex;
    uint64_t last_number, stop_micros;
    ny_trace_state state;
    ny_trace_event *events; /* Room for all, of which only the pages that are used take memory. */
    size_t oldest;
    NY_ARRAY(ny_thread_label) threads;
} recorder = {.mutex = PTHREAD_MUTEX_INITIALIZER};

const char *ny_trace_category_name(ny_trace_category category) {
    static const char *const names[NY_TRACE_CATEGORY_COUNT] = {"rpc",       "rpc_call", "log",
                                                               "consensus", "tablet",   "maintenance"};
    return names[category];
}

static unsigned match(const char *pattern) {
    unsigned matched = 0;
    for (ny_trace_category category = 0; category < NY_TRACE_CATEGORY_COUNT; category++)
        if (fnmatch(pattern, ny_trace_category_name(category), 0) == 0) matched |= 1U << category;
    return matched;
}

unsigned ny_trace_select(const char *filter) {
    char *copy = ny_strdup(filter), *rest = NULL;
    unsigned included = 0, excluded = 0;
    bool names_some = false;
    for (const char *word = strtok_r(copy, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        if (*word == '-') excluded |= match(word + 1);
        else included |= match(word);
        names_some |= *word != '-';
    }
    free(copy);
    return (names_some ? included : match("*")) & ~excluded;
}

static void stop_locked(void) {
    recorder.state.is_running = false;
    ny_traced_categories = 0;
}

static void discard_locked(void) {
    stop_locked();
    free(recorder.events);
    recorder.events = NULL;
    recorder.oldest = recorder.threads.count = 0;
    recorder.state = (ny_trace_state){0};
}

static void lock_and_check_time(void) {
    uint64_t now_micros = ny_os_monotonic_micros(ny_os_real());
    ny_mutex_lock(&recorder.mutex);
    if (recorder.stop_micros && now_micros > recorder.stop_micros) stop_locked();
}

static void note_thread_locked(void) {
    static _Thread_local uint64_t noted_in;
    if (noted_in == recorder.state.number || recorder.threads.count == NY_TRACE_THREADS_MAX) return;
    noted_in = recorder.state.number;
    NY_PUSH(recorder.threads, ny_thread_describe());
}

static void add_locked(const ny_trace_event *event) {
    ny_trace_state *state = &recorder.state;
    note_thread_locked();
    if (state->event_count < NY_TRACE_EVENTS_MAX) {
        recorder.events[state->event_count++] = *event;
        return;
    }
    state->has_overflowed = true;
    if (!state->options.is_ring) {
        stop_locked();
        return;
    }
    recorder.events[recorder.oldest] = *event;
    recorder.oldest = (recorder.oldest + 1) % NY_TRACE_EVENTS_MAX;
}

void ny_trace_add(ny_trace_event event) {
    event.thread_id = ny_thread_id();
    lock_and_check_time();
    if (ny_is_traced(event.category)) add_locked(&event);
    ny_mutex_unlock(&recorder.mutex);
}

ny_span ny_span_now(void) {
    return (ny_span){ny_os_monotonic_micros(ny_os_real()), ny_thread_cpu_micros()};
}

void ny_span_end(ny_span span, ny_trace_event event) {
    ny_span now = ny_span_now();
    event.start_micros = span.micros;
    event.duration_micros = now.micros - span.micros;
    event.cpu_start_micros = span.cpu_micros;
    event.cpu_micros = now.cpu_micros - span.cpu_micros;
    ny_trace_add(event);
}

ny_trace_state ny_trace_get_state(void) {
    lock_and_check_time();
    ny_trace_state state = recorder.state;
    ny_mutex_unlock(&recorder.mutex);
    return state;
}

uint64_t ny_trace_start(const ny_trace_options *options) {
    unsigned categories = ny_trace_select(options->filter);
    ny_mutex_lock(&recorder.mutex);
    discard_locked();
    uint64_t number = ++recorder.last_number;
    recorder.state = (ny_trace_state){.number = number, .options = *options, .is_running = true};
    recorder.stop_micros =
        options->duration_ms ? ny_os_monotonic_micros(ny_os_real()) + options->duration_ms * 1000 : 0;
    recorder.events = ny_alloc(NY_TRACE_EVENTS_MAX * sizeof(ny_trace_event));
    ny_traced_categories = categories;
    ny_mutex_unlock(&recorder.mutex);
    return number;
}

void ny_trace_stop(uint64_t number) {
    ny_mutex_lock(&recorder.mutex);
    if (number == recorder.state.number) stop_locked();
    ny_mutex_unlock(&recorder.mutex);
}

void ny_trace_discard(uint64_t number) {
    ny_mutex_lock(&recorder.mutex);
    if (number == recorder.state.number) discard_locked();
    ny_mutex_unlock(&recorder.mutex);
}

bool ny_trace_copy(uint64_t number, size_t first_place, size_t count_max, ny_trace_excerpt *out) {
    *out = (ny_trace_excerpt){.first_place = first_place};
    ny_mutex_lock(&recorder.mutex);
    bool is_there = number != 0 && number == recorder.state.number;
    if (is_there) {
        size_t left = recorder.state.event_count - NY_MIN(recorder.state.event_count, first_place);
        out->events.count = out->events.capacity = NY_MIN(left, count_max);
        out->events.items = NY_NEW_ARRAY(ny_trace_event, out->events.count + 1);
        for (size_t i = 0; i < out->events.count; i++)
            out->events.items[i] = recorder.events[(recorder.oldest + first_place + i) % NY_TRACE_EVENTS_MAX];
        for (size_t i = 0; i < recorder.threads.count; i++) NY_PUSH(out->threads, recorder.threads.items[i]);
        out->has_overflowed = recorder.state.has_overflowed;
    }
    ny_mutex_unlock(&recorder.mutex);
    return is_there;
}

void ny_trace_excerpt_free(ny_trace_excerpt *excerpt) {
    free(excerpt->events.items);
    free(excerpt->threads.items);
}
