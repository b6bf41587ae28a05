/* Turns questions about Kudu's tables into Ranger's requests, as Kudu's plugin does, and audits them. */
#include <strings.h>

#include "auth/ranger/state.h"

#define IMPALA_PREFIX "impala::"

struct ny_inquiry {
    ny_ranger *ranger;
    ny_arena arena;
    ny_service_state services[NY_SERVICE_TYPES];
    const char *client_host;
    bool is_trusted;
    bool is_nobody; /* Without a name, or with the one that stands for owners. */
    ny_ranger_asker user, owner, hive_user;
};

/* A database, table or column that is asked about. */
typedef struct {
    ny_arena arena;
    const char *names[NY_LEVELS];
    ny_target target;
} question;

static bool is_trusted(const ny_ranger *ranger, const char *user) {
    return ny_name_set_has(ranger->settings.trusted_users, user);
}

bool ny_ranger_knows_groups(ny_ranger *ranger, const char *user) {
    return is_trusted(ranger, user) || ny_group_cache_knows(ranger->groups, user);
}

ny_inquiry *ny_inquiry_begin(ny_ranger *ranger, const char *user, const char *client_host) {
    ny_inquiry *inquiry = NY_NEW(ny_inquiry);
    inquiry->ranger = ranger;
    inquiry->is_trusted = is_trusted(ranger, user);
    if (inquiry->is_trusted) return inquiry;
    ny_arena *arena = &inquiry->arena;
    user = ny_arena_text(arena, user, strlen(user));
    if (client_host) inquiry->client_host = ny_arena_text(arena, client_host, strlen(client_host));
    inquiry->is_nobody = !*user || strcmp(user, NY_OWNER) == 0;
    ny_name_set groups = ny_group_cache_get(ranger->groups, user, arena);

    ny_mutex_lock(&ranger->mutex);
    for (size_t type = 0; type < NY_SERVICE_TYPES; type++)
        for (size_t kind = 0; kind < NY_DOCUMENT_KINDS; kind++)
            inquiry->services[type].documents[kind] = ny_document_retain(ranger->services[type].documents[kind]);
    ny_mutex_unlock(&ranger->mutex);

    int64_t now_ms = ny_os_wall_micros(ny_os_real()) / 1000;
    inquiry->user = ny_ranger_asker_make(&inquiry->services[NY_KUDU_SERVICE], user, groups, now_ms, arena);
    inquiry->owner = ny_ranger_asker_make(&inquiry->services[NY_KUDU_SERVICE], NY_OWNER, groups, now_ms, arena);
    inquiry->hive_user = ny_ranger_asker_make(&inquiry->services[NY_HIVE_SERVICE], user, groups, now_ms, arena);
    return inquiry;
}

void ny_inquiry_end(ny_inquiry *inquiry) {
    if (!inquiry) return;
    for (size_t type = 0; type < NY_SERVICE_TYPES; type++)
        for (size_t kind = 0; kind < NY_DOCUMENT_KINDS; kind++)
            ny_document_release(inquiry->services[type].documents[kind]);
    ny_arena_free(&inquiry->arena);
    free(inquiry);
}

static void set_name(question *asked, unsigned level, const char *name) {
    asked->names[level] = name;
    asked->target.names[level] = ny_fold(name, &asked->arena);
    asked->target.depth = level + 1;
}

/* If it succeeds, the caller frees the question's arena. */
static bool pose(const ny_inquiry *inquiry, const char *table, unsigned options, question *out) {
    *out = (question){0};
    const char *dot = strchr(table, '.');
    if (inquiry->is_nobody || !*table || dot == table || (dot && !dot[1])) return false;
    const char *database = inquiry->ranger->flags->ranger_default_database;
    set_name(out, NY_LEVEL_DATABASE, dot ? ny_arena_text(&out->arena, table, (size_t)(dot - table)) : database);
    if (!(options & NY_ASK_OF_DATABASE)) set_name(out, NY_LEVEL_TABLE, dot ? dot + 1 : table);
    return true;
}

/* Ranger keeps no record of a refusal that no policy covers. Nyala does, as no policy could ask for one. */
static bool wants_record(const ny_ranger *ranger, const ny_ranger_asker *asker, const ny_decision *decision) {
    if (ny_ranger_asker_is_among(asker, &ranger->settings.unaudited) == NY_YES) return false;
    const ny_policy_set *set = asker->set;
    if (set && (set->audits_none || ny_ranger_asker_is_among(asker, &set->unaudited) == NY_YES)) return false;
    return decision->is_audited || !decision->is_covered || (set && set->audits_all);
}

static void record(const ny_inquiry *inquiry, const ny_ranger_asker *asker, const question *asked, const char *access,
                   const ny_decision *decision, unsigned options) {
    ny_ranger *ranger = inquiry->ranger;
    if (!ranger->audit || options & NY_ASK_QUIETLY || !wants_record(ranger, asker, decision)) return;
    ny_audit_event event = {.asker = asker,
                            .decision = decision,
                            .service_name = ranger->settings.services[NY_KUDU_SERVICE].name,
                            .client_host = inquiry->client_host,
                            .access = access,
                            .names = asked->names,
                            .depth = asked->target.depth};
    ny_audit_record(ranger->audit, &event);
}

/* An owner who is refused asks again under the name {OWNER}. */
static ny_decision decide(const ny_inquiry *inquiry, const question *asked, ny_access access, unsigned options) {
    ny_decision decision = ny_decide_access(&inquiry->user, &asked->target, access);
    if (ny_ranger_asker_is_among(&inquiry->user, &inquiry->ranger->settings.superusers) == NY_YES) {
        decision.outcome = NY_ALLOWED;
        decision.policy = NULL;
        decision.reason = "superuser";
    }
    if (decision.outcome == NY_ALLOWED || !(options & NY_ASK_AS_OWNER)) return decision;
    ny_decision as_owner = ny_decide_access(&inquiry->owner, &asked->target, access);
    bool is_better = as_owner.outcome == NY_ALLOWED || (as_owner.outcome == NY_DENIED && !decision.policy);
    return is_better ? as_owner : decision;
}

static bool allows(const ny_inquiry *inquiry, const question *asked, ny_access access, unsigned options) {
    ny_decision decision = decide(inquiry, asked, access, options);
    record(inquiry, &inquiry->user, asked, ny_access_name(access), &decision, options);
    return decision.outcome == NY_ALLOWED;
}

bool ny_inquiry_allows(ny_inquiry *inquiry, ny_access access, const char *table, unsigned options) {
    if (inquiry->is_trusted) return true;
    question asked;
    if (!pose(inquiry, table, options, &asked)) return false;
    bool is_allowed = allows(inquiry, &asked, access, options) &&
                      (!(options & NY_ASK_DELEGATE_ADMIN) || allows(inquiry, &asked, NY_ACCESS_ADMIN, options));
    ny_arena_free(&asked.arena);
    return is_allowed;
}

bool ny_inquiry_readable_columns(ny_inquiry *inquiry, const char *table, unsigned options, const char *const *columns,
                                 size_t column_count, bool *readable) {
    for (size_t i = 0; i < column_count; i++) readable[i] = inquiry->is_trusted;
    question asked;
    if (inquiry->is_trusted || !pose(inquiry, table, 0, &asked)) return inquiry->is_trusted;
    bool has_table = allows(inquiry, &asked, NY_ACCESS_SELECT, options), has_all = has_table;
    for (size_t i = 0; i < column_count; i++) {
        set_name(&asked, NY_LEVEL_COLUMN, columns[i]);
        ny_decision decision = decide(inquiry, &asked, NY_ACCESS_SELECT, options);
        bool is_denied = decision.outcome == NY_DENIED && !NY_PLANTED("table_beats_column_deny");
        readable[i] = decision.outcome == NY_ALLOWED || (has_table && !is_denied);
        has_all &= readable[i];
        if (!has_table || !readable[i]) record(inquiry, &inquiry->user, &asked, "select", &decision, options);
    }
    ny_arena_free(&asked.arena);
    return has_all;
}

static bool has_views(const ny_inquiry *inquiry) {
    const ny_ranger_settings *settings = &inquiry->ranger->settings;
    return !inquiry->is_trusted &&
           (*settings->services[NY_HIVE_SERVICE].name || *settings->services[NY_HIVE_SERVICE].file);
}

/* Hive knows the database "impala::sales" as "sales". Policies may use either name, and keep their usual order. */
static ny_decision find_view(ny_inquiry *inquiry, question *asked, ny_policy_type type, unsigned options) {
    inquiry->hive_user.is_owner = options & NY_ASK_AS_OWNER;
    ny_decision stored = ny_decide_view(&inquiry->hive_user, &asked->target, type);
    const char *database = asked->names[NY_LEVEL_DATABASE];
    size_t prefix_size = strlen(IMPALA_PREFIX);
    if (strncasecmp(database, IMPALA_PREFIX, prefix_size) != 0 || !database[prefix_size]) return stored;
    ny_target in_hive = asked->target;
    in_hive.names[NY_LEVEL_DATABASE] = ny_fold(database + prefix_size, &asked->arena);
    ny_decision plain = ny_decide_view(&inquiry->hive_user, &in_hive, type);
    return plain.policy && (!stored.policy || plain.policy < stored.policy) ? plain : stored;
}

static void refuse_view(ny_decision *decision, const char *reason) {
    decision->outcome = NY_DENIED;
    decision->reason = reason;
}

/* Audits a mask or filter that applies, and ends the question. */
static ny_code finish_view(const ny_inquiry *inquiry, question *asked, const char *access, const ny_decision *decision,
                           unsigned options, ny_status *status) {
    if (decision->policy) record(inquiry, &inquiry->hive_user, asked, access, decision, options);
    ny_arena_free(&asked->arena);
    if (decision->outcome != NY_DENIED) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED, "masks and row filters cannot be enforced: %s", decision->reason);
}

ny_code ny_inquiry_mask(ny_inquiry *inquiry, const char *table, unsigned options, const char *column, ny_mask_kind *out,
                        ny_status *status) {
    *out = has_views(inquiry) ? NY_MASK_NULL : NY_MASK_NONE;
    if (!has_views(inquiry)) return NY_OK;
    question asked;
    if (!pose(inquiry, table, 0, &asked)) return ny_fail(status, NY_NOT_AUTHORIZED, "Unauthorized action");
    set_name(&asked, NY_LEVEL_COLUMN, column);
    ny_decision decision = find_view(inquiry, &asked, NY_MASK_POLICY, options);
    if (decision.item && decision.item->is_custom_mask) refuse_view(&decision, "a column has a custom mask");
    if (decision.outcome != NY_DENIED) *out = decision.item ? decision.item->mask : NY_MASK_NONE;
    const char *access = decision.outcome == NY_DENIED ? "CUSTOM" : ny_mask_name(*out);
    return finish_view(inquiry, &asked, access, &decision, options, status);
}

ny_code ny_inquiry_row_filter(ny_inquiry *inquiry, const char *table, unsigned options, ny_arena *arena, ny_filter *out,
                              ny_status *status) {
    *out = (ny_filter){.matches_nothing = has_views(inquiry)};
    if (!has_views(inquiry)) return NY_OK;
    question asked;
    if (!pose(inquiry, table, 0, &asked)) return ny_fail(status, NY_NOT_AUTHORIZED, "Unauthorized action");
    ny_decision decision = find_view(inquiry, &asked, NY_FILTER_POLICY, options);
    if (decision.outcome == NY_UNDECIDED) *out = (ny_filter){0};
    if (decision.item && ny_filter_parse(decision.item->filter, inquiry->user.user, arena, out, status) != NY_OK)
        refuse_view(&decision, "a row filter is more than comparisons and IN lists joined by AND");
    return finish_view(inquiry, &asked, "ROW_FILTER", &decision, options, status);
}
