/* Reads the lines of Verdicts.java from standard input, and fails unless Nyala's evaluator gives Ranger's answers. */
#include <stdio.h>

#include "auth/ranger/decide.h"

enum { SHOWN_MAX = 20 };

typedef struct {
    size_t services, policies, requests, disagreements;
    size_t outcomes[2][NY_DENIED + 1]; /* Of access, and of masks and filters. */
} tally;

static const char *const outcome_names[] = {"undecided", "allowed", "denied"};

static const char *verdict_of(const ny_decision *decision) {
    if (!decision->item) return outcome_names[decision->outcome];
    if (decision->item->filter) return decision->item->filter;
    return decision->item->is_custom_mask ? "CUSTOM" : ny_mask_name(decision->item->mask);
}

static ny_decision decide(ny_json_reader *reader, const ny_service_state *service, const json_t *request) {
    ny_ranger_asker asker = ny_ranger_asker_make(service, ny_json_string(reader, request, "user"),
                                                 ny_name_set_read(reader, request, "groups"),
                                                 ny_json_integer(reader, request, "timeMs", 0), reader->arena);
    asker.is_owner = ny_json_flag(reader, request, "isOwner", false);
    const json_t *names = json_object_get(request, "names");
    ny_target target = {.depth = (unsigned)json_array_size(names)};
    for (unsigned i = 0; i < target.depth; i++)
        target.names[i] = ny_fold(json_string_value(json_array_get(names, i)), reader->arena);
    ny_policy_type type = (ny_policy_type)ny_json_integer(reader, request, "type", 0);
    if (type != NY_ACCESS_POLICY) return ny_decide_view(&asker, &target, type);
    ny_access access = NY_ACCESS_SELECT;
    while (access < NY_ACCESS_ADMIN && strcmp(ny_access_name(access), ny_json_string(reader, request, "access")) != 0)
        access++;
    return ny_decide_access(&asker, &target, access);
}

static void compare_request(const ny_service_state *service, const json_t *line, const json_t *request, tally *seen) {
    ny_arena arena = {0};
    ny_status status;
    ny_json_reader reader = {.arena = &arena, .status = &status};
    ny_decision decision = decide(&reader, service, request);
    bool is_hive = ny_json_flag(&reader, line, "isHive", false);
    long long policy = decision.policy ? decision.policy->id : -1;
    bool agrees = strcmp(verdict_of(&decision), ny_json_string(&reader, request, "verdict")) == 0 &&
                  policy == ny_json_integer(&reader, request, "policy", 0) &&
                  (is_hive || decision.is_audited == ny_json_flag(&reader, request, "isAudited", false));
    seen->requests++;
    seen->outcomes[is_hive][decision.outcome]++;
    if ((!agrees || reader.failed) && seen->disagreements++ < SHOWN_MAX) {
        char *text = json_dumps(request, JSON_COMPACT);
        printf("seed %lld: Nyala says %s by policy %lld, %s; Ranger says %s\n",
               (long long)ny_json_integer(&reader, line, "seed", 0), verdict_of(&decision), policy,
               decision.is_audited ? "audited" : "not audited", text);
        free(text);
    }
    ny_arena_free(&arena);
}

static bool compare_line(const json_t *line, tally *seen) {
    static const char *const keys[NY_DOCUMENT_KINDS] = {"policies", "roles", "tags"};
    ny_service_type type = json_is_true(json_object_get(line, "isHive")) ? NY_HIVE_SERVICE : NY_KUDU_SERVICE;
    ny_service_state service = {0};
    ny_status status;
    ny_code code = NY_OK;
    for (ny_document_kind kind = 0; kind < NY_DOCUMENT_KINDS && code == NY_OK; kind++)
        code = ny_document_parse(ny_slice_of(json_string_value(json_object_get(line, keys[kind]))), kind, type,
                                 &service.documents[kind], &status);
    if (code == NY_OK) {
        seen->services++;
        seen->policies += service.documents[NY_POLICIES]->policies->count;
        const json_t *requests = json_object_get(line, "requests");
        for (size_t i = 0; i < json_array_size(requests); i++)
            compare_request(&service, line, json_array_get(requests, i), seen);
    } else {
        printf("seed %lld: %s\n", json_integer_value(json_object_get(line, "seed")), status.message);
    }
    for (size_t kind = 0; kind < NY_DOCUMENT_KINDS; kind++) ny_document_release(service.documents[kind]);
    return code == NY_OK;
}

int main(void) {
    tally seen = {0};
    char *text = NULL;
    size_t capacity = 0;
    bool is_read = true;
    while (is_read && getline(&text, &capacity, stdin) > 0) {
        json_t *line = json_loads(text, 0, NULL);
        is_read = line && compare_line(line, &seen);
        json_decref(line);
    }
    free(text);
    printf("%zu services, %zu policies, %zu requests: %zu allowed, %zu denied, %zu undecided; %zu masked or filtered, "
           "%zu not; %zu disagreements\n",
           seen.services, seen.policies, seen.requests, seen.outcomes[0][NY_ALLOWED], seen.outcomes[0][NY_DENIED],
           seen.outcomes[0][NY_UNDECIDED], seen.outcomes[1][NY_ALLOWED], seen.outcomes[1][NY_UNDECIDED],
           seen.disagreements);
    return is_read && seen.requests > 0 && seen.disagreements == 0 ? 0 : 1;
}
