/* The rounds that keep a master's policies current. */
#include "auth/ranger/state.h"

enum { FILE_POLL_MS = 1000 };

typedef struct {
    bool is_forced, downloads;
    bool is_admin_down, has_bad_file;
    ny_status status; /* The first failure; but a file's before any other. */
} update_round;

static void update_source(ny_ranger *ranger, ny_ranger_source *source, update_round *round) {
    ny_status status;
    ny_code code = NY_OK;
    if (*source->file) code = ny_ranger_source_read_file(source, round->is_forced, &status);
    else if (*source->service && round->downloads)
        code = ny_ranger_source_download(source, &ranger->admin, round->is_forced, &round->is_admin_down, &status);
    if (code == NY_OK || round->has_bad_file) return;
    round->has_bad_file = *source->file;
    if (round->has_bad_file || round->status.code == NY_OK) round->status = status;
}

static void update_service(ny_ranger *ranger, ny_service_type type, update_round *round) {
    ny_ranger_source *sources = ranger->sources[type];
    update_source(ranger, &sources[NY_POLICIES], round);
    update_source(ranger, &sources[NY_ROLES], round);
    if (sources[NY_POLICIES].document && sources[NY_POLICIES].document->policies->uses_tags)
        update_source(ranger, &sources[NY_TAGS], round);
}

static void publish(ny_ranger *ranger) {
    ny_document *old[NY_SERVICE_TYPES][NY_DOCUMENT_KINDS];
    ny_mutex_lock(&ranger->mutex);
    for (size_t type = 0; type < NY_SERVICE_TYPES; type++)
        for (size_t kind = 0; kind < NY_DOCUMENT_KINDS; kind++) {
            old[type][kind] = ranger->services[type].documents[kind];
            ranger->services[type].documents[kind] = ny_document_retain(ranger->sources[type][kind].document);
        }
    ny_mutex_unlock(&ranger->mutex);
    for (size_t type = 0; type < NY_SERVICE_TYPES; type++)
        for (size_t kind = 0; kind < NY_DOCUMENT_KINDS; kind++) ny_document_release(old[type][kind]);
}

static uint64_t now_ms(void) {
    return ny_os_monotonic_micros(ny_os_real()) / 1000;
}

static update_round update(ny_ranger *ranger, bool is_forced) {
    update_round round = {.is_forced = is_forced, .downloads = is_forced || now_ms() >= ranger->next_download_ms};
    /* In this order and published together, so that a grant does not come before a mask that was made first. */
    update_service(ranger, NY_KUDU_SERVICE, &round);
    update_service(ranger, NY_HIVE_SERVICE, &round);
    publish(ranger);
    if (round.downloads) ranger->next_download_ms = now_ms() + ranger->settings.poll_ms;
    return round;
}

static void wait_for_next_round(ny_ranger *ranger) {
    ny_timer_start(ranger->timer, NY_MIN(ranger->settings.poll_ms + 1, FILE_POLL_MS));
}

static void poll_sources(void *context) {
    ny_ranger *ranger = context;
    if (ranger->is_stopping) return;
    update(ranger, false);
    wait_for_next_round(ranger);
}

static void name_sources(ny_ranger *ranger) {
    for (ny_service_type type = 0; type < NY_SERVICE_TYPES; type++) {
        const char *file = ranger->settings.services[type].file, *name = ranger->settings.services[type].name;
        for (ny_document_kind kind = 0; kind < NY_DOCUMENT_KINDS; kind++)
            ranger->sources[type][kind] = (ny_ranger_source){.kind = kind, .type = type, .file = "", .service = name};
        ranger->sources[type][NY_POLICIES].file = file;
        if (*file) ranger->sources[type][NY_ROLES].file = ranger->flags->ranger_roles_file;
    }
}

static ny_code prepare_admin(ny_ranger *ranger, ny_status *status) {
    const ny_flags *flags = ranger->flags;
    ranger->admin = (ny_ranger_admin){
        .settings = &ranger->settings, .ca_file = flags->trusted_certificate_file, .stop = &ranger->is_stopping};
    if (!ranger->settings.uses_kerberos) return NY_OK;
    ny_keytab_settings login = {.keytab_file = flags->keytab_file,
                                .principal = flags->principal,
                                .uses_auth_to_local = flags->use_system_auth_to_local,
                                .allows_world_readable_keytab = flags->allow_world_readable_credentials};
    return ny_kerberos_open_keytab(&login, &ranger->admin.kerberos, status);
}

static ny_code load_first(ny_ranger *ranger, ny_status *status) {
    name_sources(ranger);
    update_round round = update(ranger, true);
    if (!round.has_bad_file) return NY_OK;
    *status = round.status;
    return status->code;
}

bool ny_ranger_is_configured(const ny_flags *flags) {
    return *flags->ranger_config_path || *flags->ranger_policy_file || *flags->ranger_roles_file ||
           *flags->ranger_hive_service || *flags->ranger_hive_policy_file;
}

ny_code ny_ranger_start(const ny_flags *flags, ny_ranger **out, ny_status *status) {
    *out = NULL;
    ny_ranger *ranger = NY_NEW(ny_ranger);
    ranger->flags = flags;
    ranger->groups = ny_group_cache_create();
    ny_mutex_init(&ranger->mutex);
    ny_code code = ny_ranger_settings_load(flags, &ranger->settings, status);
    if (code == NY_OK) code = ny_audit_open(&ranger->settings, &ranger->audit, status);
    if (code == NY_OK) code = prepare_admin(ranger, status);
    if (code == NY_OK) code = load_first(ranger, status);
    if (code != NY_OK) {
        ny_ranger_stop(ranger);
        ny_status_prefix(status, "Ranger");
        return code;
    }
    ranger->loop = ny_queue_create_loop(ny_os_real(), "ranger");
    ranger->timer = ny_timer_create(ranger->loop, poll_sources, ranger);
    wait_for_next_round(ranger);
    *out = ranger;
    return NY_OK;
}

void ny_ranger_interrupt(ny_ranger *ranger) {
    if (ranger) ranger->is_stopping = true;
}

void ny_ranger_stop(ny_ranger *ranger) {
    if (!ranger) return;
    ny_ranger_interrupt(ranger);
    ny_queue_free(ranger->loop);
    ny_audit_close(ranger->audit);
    for (size_t type = 0; type < NY_SERVICE_TYPES; type++)
        for (size_t kind = 0; kind < NY_DOCUMENT_KINDS; kind++) {
            ny_document_release(ranger->services[type].documents[kind]);
            ny_document_release(ranger->sources[type][kind].document);
        }
    ny_kerberos_free(ranger->admin.kerberos);
    ny_group_cache_free(ranger->groups);
    ny_ranger_settings_free(&ranger->settings);
    ny_mutex_destroy(&ranger->mutex);
    free(ranger);
}

typedef struct {
    ny_ranger *ranger;
    ny_ranger_refreshed_fn *done;
    void *context;
} refresh_request;

static void run_refresh(void *context) {
    refresh_request *request = context;
    ny_group_cache_clear(request->ranger->groups);
    update_round round = update(request->ranger, true);
    request->done(request->context, &round.status);
    free(request);
}

void ny_ranger_refresh(ny_ranger *ranger, ny_ranger_refreshed_fn *done, void *context) {
    refresh_request request = {ranger, done, context};
    ny_queue_post(ranger->loop, run_refresh, ny_memdup(&request, sizeof request));
}
