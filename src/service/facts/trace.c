/* The topics by which `nyala trace` has this server record, and then takes the events a part at a time. */
#include "service/facts/topics.h"
#include "service/trace_json.h"

enum { EVENTS_PER_PART = 256, DURATION_MS_MAX = 3600 * 1000 };

ny_code ny_start_trace(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    (void)server;
    ny_trace_options options = {.duration_ms = ny_json_get_count(arguments, "duration_ms"),
                                .is_ring = ny_json_get_flag(arguments, "is_ring")};
    if (options.duration_ms == 0 || options.duration_ms > DURATION_MS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "duration_ms must be from 1 to %d", DURATION_MS_MAX);
    ny_code code = ny_trace_set_filter(&options, ny_json_get_text(arguments, "categories"), status);
    if (code == NY_OK) ny_json_set_count(out, "recording", ny_trace_start(&options));
    return code;
}

/* Stops the recording. Gives the part that begins at `from`, and forgets all when asked for what follows the end. */
ny_code ny_take_trace(const ny_server *server, const json_t *arguments, json_t *out, ny_status *status) {
    uint64_t number = ny_json_get_count(arguments, "recording"), from = ny_json_get_count(arguments, "from");
    ny_trace_excerpt excerpt;
    ny_trace_stop(number);
    if (!ny_trace_copy(number, from, EVENTS_PER_PART, &excerpt))
        return ny_fail(status, NY_NOT_FOUND, "the recording is gone: another has begun, or the server has restarted");
    json_t *events = ny_json_add_array(out, "events");
    if (from == 0) ny_trace_add_labels(events, server, &excerpt);
    ny_trace_add_events(events, &excerpt, 0, excerpt.events.count);
    ny_json_set_count(out, "count", excerpt.events.count);
    ny_json_set_flag(out, "has_overflowed", excerpt.has_overflowed);
    if (excerpt.events.count == 0) ny_trace_discard(number);
    ny_trace_excerpt_free(&excerpt);
    return NY_OK;
}
