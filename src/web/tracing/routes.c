/* The actions under /tracing/json/, which Chromium's viewer calls. */
#include "base/base64.h"
#include "runtime/log.h"
#include "service/facts.h"
#include "service/trace_json.h"
#include "web/tracing/tracing.h"
#include "web/web.h"

#define PATH "/tracing/json/"

enum { DUMP_MS = 10000, FORGOTTEN_AFTER_MS = 3600 * 1000 };

typedef struct {
    const ny_server *server;
    ny_http_request *request;
    ny_http_reply *reply;
    ny_status *status;
} action;

/* NULL unless the query is base64 of JSON. The padding may be missing or escaped, and a proxy may add parameters. */
static json_t *decode_query(ny_http_request *request) {
    const char *query = ny_http_query(request);
    ny_buffer text = {0};
    bool is_base64 = ny_read_base64((ny_slice){(const uint8_t *)query, strcspn(query, "=%&")}, &text);
    json_t *given = is_base64 ? json_loads(ny_buffer_text(&text), 0, NULL) : NULL;
    ny_buffer_free(&text);
    return given;
}

static ny_code begin(const action *self, bool is_monitoring) {
    json_t *given = decode_query(self->request);
    const char *filter = json_string_value(json_object_get(given, "categoryFilter"));
    if (!filter) filter = ny_http_parameter(self->request, "categories");
    ny_trace_options options = {.is_ring = is_monitoring || ny_json_get_flag(given, "useContinuousTracing"),
                                .duration_ms = is_monitoring ? 0 : FORGOTTEN_AFTER_MS};
    ny_code code = filter ? ny_trace_set_filter(&options, filter, self->status)
                          : ny_fail(self->status, NY_INVALID_ARGUMENT, "the query has no categoryFilter");
    if (code == NY_OK) (void)ny_trace_start(&options);
    json_decref(given);
    return code;
}

static ny_code begin_recording(const action *self) {
    return begin(self, false);
}

static ny_code begin_monitoring(const action *self) {
    return begin(self, true);
}

static ny_code finish(const action *self, uint64_t number, bool compresses) {
    ny_trace_stop(number);
    ny_code code = ny_reply_with_trace(self->server, number, compresses, self->reply, self->status);
    ny_trace_discard(number);
    return code;
}

static ny_code end(const action *self) {
    return finish(self, ny_trace_get_state().number, false);
}

static ny_code end_compressed(const action *self) {
    return finish(self, ny_trace_get_state().number, true);
}

static ny_code capture(const action *self) {
    return ny_reply_with_trace(self->server, ny_trace_get_state().number, false, self->reply, self->status);
}

static ny_code dump(const action *self) {
    uint64_t number = ny_trace_start(&(ny_trace_options){.filter = "*", .is_ring = true});
    (void)ny_http_pause(self->request, DUMP_MS);
    return finish(self, number, false);
}

static ny_code list_categories(const action *self) {
    json_t *names = json_array();
    for (ny_trace_category category = 0; category < NY_TRACE_CATEGORY_COUNT; category++)
        json_array_append_new(names, json_string(ny_trace_category_name(category)));
    self->reply->content_type = NY_HTTP_JSON;
    ny_json_put(&self->reply->body, names);
    json_decref(names);
    return NY_OK;
}

static ny_code tell_fullness(const action *self) {
    ny_put_format(&self->reply->body, "%g", (double)ny_trace_get_state().event_count / NY_TRACE_EVENTS_MAX);
    return NY_OK;
}

static ny_code tell_status(const action *self) {
    ny_trace_state state = ny_trace_get_state();
    json_t *facts = json_object();
    ny_json_set_flag(facts, "isMonitoring", state.is_running);
    ny_json_set_text(facts, "categoryFilter", state.options.filter);
    ny_json_set_flag(facts, "useContinuousTracing", state.options.is_ring);
    ny_json_set_flag(facts, "useSampling", false);
    ny_buffer text = {0};
    ny_json_put(&text, facts);
    ny_put_base64(&self->reply->body, ny_buffer_slice(&text));
    ny_buffer_free(&text);
    json_decref(facts);
    return NY_OK;
}

static const struct {
    const char *name;
    ny_code (*run)(const action *self);
} actions[] = {
    {"begin_recording", begin_recording},
    {"begin_monitoring", begin_monitoring},
    {"end_recording", end},
    {"end_monitoring", end},
    {"end_recording_compressed", end_compressed},
    {"capture_monitoring", capture},
    {"simple_dump", dump},
    {"categories", list_categories},
    {"get_buffer_percent_full", tell_fullness},
    {"get_monitoring_status", tell_status},
};

/* The viewer knows a failure only by this body, so the cause goes to the log. */
static ny_code serve(void *web, ny_http_request *request, ny_http_reply *reply, ny_status *status) {
    for (size_t i = 0; i < NY_COUNT(actions); i++) {
        if (strcmp(actions[i].name, ny_http_path(request) + strlen(PATH)) != 0) continue;
        if (actions[i].run(&(action){((const ny_web *)web)->server, request, reply, status}) == NY_OK) return NY_OK;
        ny_log(NY_LOG_INFO, PATH "%s failed: %s", actions[i].name, status->message);
        ny_put_text(&reply->body, "##ERROR##");
        return NY_OK;
    }
    return ny_fail(status, NY_NOT_FOUND, "there is no such action");
}

const ny_http_route ny_tracing_routes[] = {{PATH "*", serve, NY_HTTP_ACTS}, {0}};
