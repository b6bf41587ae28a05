#include "service/trace_json.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "service/facts.h"

/* The arguments of the new event are borrowed from it, and may be shared with others. */
static json_t *add(json_t *events, const char *phase, const char *category, const char *name, uint32_t thread_id,
                   uint64_t micros, json_t *arguments) {
    json_t *added = json_pack("{s:s,s:s,s:s,s:i,s:I,s:I,s:O}", "cat", category, "name", name, "ph", phase, "pid",
                              (int)getpid(), "tid", (json_int_t)thread_id, "ts", (json_int_t)micros, "args", arguments);
    json_array_append_new(events, added);
    return added;
}

static void set_id(json_t *event, uint64_t id) {
    json_object_set_new(event, "id", json_sprintf("0x%" PRIx64, id));
}

static void add_label(json_t *events, const char *name, uint32_t thread_id, const char *key, json_t *value) {
    json_t *arguments = json_pack("{s:o}", key, value);
    ny_json_set_count(add(events, "M", "__metadata", name, thread_id, 0, arguments), "tts", 0);
    json_decref(arguments);
}

void ny_trace_add_labels(json_t *events, const ny_server *server, const ny_trace_excerpt *excerpt) {
    const ny_server_identity *role = &server->roles[NY_MASTER_ROLE];
    if (!role->is_played) role = &server->roles[NY_TABLET_SERVER_ROLE];
    add_label(events, "process_name", 0, "name",
              ny_json_text(ny_slice_of(ny_address_format(&role->advertised.items[0]).text)));
    add_label(events, "num_cpus", 0, "number", json_integer(ny_os_core_count(server->os)));
    if (excerpt->has_overflowed)
        add_label(events, "trace_buffer_overflowed", 0, "events_kept", json_integer(NY_TRACE_EVENTS_MAX));
    for (const ny_thread_label *each = excerpt->threads.items; each < excerpt->threads.items + excerpt->threads.count;
         each++)
        add_label(events, "thread_name", each->id, "name", ny_json_text(ny_slice_of(each->name)));
}

static json_t *arguments_of(const ny_trace_event *event) {
    json_t *arguments = json_object();
    if (event->method) ny_json_set_text(arguments, "method", event->method);
    if (event->number_name) ny_json_set_count(arguments, event->number_name, event->number);
    if (ny_id_is_set(&event->tablet_id)) ny_json_set_text(arguments, "tablet_id", event->tablet_id.text);
    if (event->index) ny_json_set_count(arguments, "index", event->index);
    return arguments;
}

static void add_flow(json_t *events, const ny_trace_event *event, const char *phase, uint64_t id, json_t *arguments) {
    if (id == 0) return;
    json_t *added = add(events, phase, "consensus", "entry", event->thread_id, event->start_micros, arguments);
    set_id(added, id);
    if (*phase == 'f') ny_json_set_text(added, "bp", "e"); /* It ends in the span around it, not in the next. */
}

static void add_span(json_t *events, const ny_trace_event *event, json_t *arguments) {
    json_t *added = add(events, "X", ny_trace_category_name(event->category), event->name, event->thread_id,
                        event->start_micros, arguments);
    ny_json_set_count(added, "dur", NY_MAX(event->duration_micros, 1)); /* Else no flow could lie within it. */
    ny_json_set_count(added, "tts", event->cpu_start_micros);
    ny_json_set_count(added, "tdur", event->cpu_micros);
    add_flow(events, event, "f", event->flow_in, arguments);
    add_flow(events, event, "s", event->flow_out, arguments);
}

static json_t *closing_arguments(const ny_trace_event *event, json_t *arguments) {
    json_t *closing = json_copy(arguments);
    if (!event->outcome) return closing;
    int64_t wall_offset = ny_os_wall_micros(ny_os_real()) - (int64_t)ny_os_monotonic_micros(ny_os_real());
    ny_buffer lines = {0};
    ny_stage_times_put_lines(&lines, &event->stages, (int64_t)event->start_micros + wall_offset);
    ny_json_set_text(closing, "response", event->outcome);
    ny_json_set_text(closing, "trace", ny_buffer_text(&lines));
    ny_buffer_free(&lines);
    return closing;
}

/* The whole, and within it a pair for each stage. */
static void add_passage(json_t *events, const ny_trace_event *event, uint64_t id, json_t *arguments) {
    const char *category = ny_trace_category_name(event->category);
    uint64_t micros = event->start_micros;
    set_id(add(events, "S", category, event->name, event->thread_id, micros, arguments), id);
    for (ny_stage stage = 0; stage < NY_STAGE_COUNT; stage++) {
        if (!(event->stages.passed >> stage & 1)) continue;
        set_id(add(events, "S", category, ny_stage_name(stage), event->thread_id, micros, arguments), id);
        micros += event->stages.micros[stage];
        set_id(add(events, "F", category, ny_stage_name(stage), event->thread_id, micros, arguments), id);
    }
    json_t *closing = closing_arguments(event, arguments);
    set_id(add(events, "F", category, event->name, event->thread_id, micros, closing), id);
    json_decref(closing);
}

void ny_trace_add_events(json_t *events, const ny_trace_excerpt *excerpt, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        const ny_trace_event *event = &excerpt->events.items[i];
        json_t *arguments = arguments_of(event);
        if (event->stages.passed) add_passage(events, event, excerpt->first_place + i + 1, arguments);
        else add_span(events, event, arguments);
        json_decref(arguments);
    }
}

ny_code ny_trace_set_filter(ny_trace_options *options, const char *filter, ny_status *status) {
    if (strlen(filter) >= sizeof options->filter)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the categories take over %zu bytes", sizeof options->filter - 1);
    (void)snprintf(options->filter, sizeof options->filter, "%s", filter);
    return NY_OK;
}
