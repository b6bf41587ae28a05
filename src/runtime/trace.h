/* Records what the process does, for a while. There is one recording at a time, of bounded size, and while there is
 * none a site costs one relaxed load. An event holds only static names, ids and numbers, so no token and no row can
 * get into a trace. Any thread may call, with any lock held. No simulation records. */
#pragma once

#include "base/id.h"
#include "os/thread.h"
#include "runtime/stages.h"

typedef enum {
    NY_TRACE_RPC,
    NY_TRACE_RPC_CALL,
    NY_TRACE_LOG,
    NY_TRACE_CONSENSUS,
    NY_TRACE_TABLET,
    NY_TRACE_MAINTENANCE,
    NY_TRACE_CATEGORY_COUNT,
} ny_trace_category;
const char *ny_trace_category_name(ny_trace_category category);
/* A bit for each category that the filter selects. It has patterns with commas between, in which * and ? are wild,
 * and a leading - excludes. Without a pattern that includes, all are included. */
unsigned ny_trace_select(const char *filter);

extern atomic_uint ny_traced_categories;
static inline bool ny_is_traced(ny_trace_category category) {
    return __builtin_expect(atomic_load_explicit(&ny_traced_categories, memory_order_relaxed) >> category & 1, 0);
}

/* A span of work on one thread or, if it has stages, something that passed through those on any threads. */
typedef struct {
    const char *name;
    const char *method, *outcome; /* Or NULL. */
    const char *number_name;      /* Or NULL: what `number` is. */
    uint64_t number;
    uint64_t index;             /* In the tablet's log, or 0. */
    uint64_t flow_in, flow_out; /* 0, or what joins a span to one before it and one after, in any process. */
    uint64_t start_micros, duration_micros, cpu_start_micros, cpu_micros;
    ny_stage_times stages;
    uint32_t thread_id;
    ny_trace_category category;
    ny_id tablet_id; /* Or not set. */
} ny_trace_event;

typedef struct {
    uint64_t micros, cpu_micros; /* Zeros unless it is traced. */
} ny_span;
ny_span ny_span_now(void);
static inline ny_span ny_span_begin(ny_trace_category category) {
    return ny_is_traced(category) ? ny_span_now() : (ny_span){0};
}
static inline bool ny_span_is_traced(ny_span span) {
    return __builtin_expect(span.micros != 0, 0);
}
void ny_span_end(ny_span span, ny_trace_event event); /* For one that is traced. Fills in the times and the thread. */
void ny_trace_add(ny_trace_event event);              /* Fills in the thread. */

enum { NY_TRACE_EVENTS_MAX = 1 << 16, NY_TRACE_THREADS_MAX = 1024, NY_TRACE_FILTER_BYTES = 256 };

typedef struct {
    char filter[NY_TRACE_FILTER_BYTES];
    bool is_ring;         /* When it is full, the oldest events give way. Otherwise the recording stops. */
    uint64_t duration_ms; /* After which it stops, or 0. */
} ny_trace_options;

typedef struct {
    uint64_t number; /* Rises with each recording. 0 if there is none, not even one that has stopped. */
    ny_trace_options options;
    bool is_running, has_overflowed;
    size_t event_count;
} ny_trace_state;
ny_trace_state ny_trace_get_state(void);

uint64_t ny_trace_start(const ny_trace_options *options); /* In place of any other. Returns its number. */
/* These three do nothing, and the last gives false, unless the recording has that number. */
void ny_trace_stop(uint64_t number);
void ny_trace_discard(uint64_t number);

typedef struct {
    NY_ARRAY(ny_trace_event) events;
    NY_ARRAY(ny_thread_label) threads;
    size_t first_place; /* Of its events among all, in the order in which they ended. */
    bool has_overflowed;
} ny_trace_excerpt;
NY_MUST_USE bool ny_trace_copy(uint64_t number, size_t first_place, size_t count_max, ny_trace_excerpt *out);
void ny_trace_excerpt_free(ny_trace_excerpt *excerpt);
