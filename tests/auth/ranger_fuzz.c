/* Policies, roles and tags, which must then be safe to evaluate; row filters; and Hadoop's XML. Valid JSON of the right
 * shape is rare by chance, so the input also edits the trees of samples. */
#include "auth/ranger/decide.h"
#include "auth/ranger/filter.h"
#include "auth/ranger/hadoop_xml.h"
#include "auth/ranger_samples.h"

#define SCHEDULES                                                                                                      \
    "[{'startTime':'2020/01/31 00:00:00','endTime':'2040/01/01 00:00:00','timeZone':'GMT+5:30','recurrences':["        \
    "{'schedule':{'minute':'0,30','hour':'*','dayOfMonth':'1-3','dayOfWeek':'7','month':'*','year':'2017-2100'},"      \
    "'interval':{'days':1,'hours':2,'minutes':3}}]}]"
#define ITEM MAY("ann", "all") ",'groups':['g'],'roles':['r'],'delegateAdmin':true"
#define SERVICE(policies, tag_items)                                                                                   \
    "{'policyVersion':1,'serviceConfig':{'ranger.plugin.super.users':'a,b'},'serviceDef':{'accessTypes':[{'name':'x'}" \
    "],"                                                                                                               \
    "'resources':[{'name':'table','matcherOptions':{'wildCard':'true'}}]},'policies':[" policies "],"                  \
    "'securityZones':{'z':{'resources':[{'database':['e']}],'policies':[" policies "]}},"                              \
    "'tagPolicies':{'policies':[{'resources':{'tag':{'values':['PII']}}" tag_items "}]}}"

static const char *const policy_samples[NY_SERVICE_TYPES] = {
    SERVICE("{'id':1,'name':'p','policyPriority':1,'isDenyAllElse':true,'validitySchedules':" SCHEDULES
            "," ON_COLUMN("?", "{USER}*", "*") ALLOW(ITEM) DENY(ITEM CONDITION) ",'denyExceptions':[{" ITEM "}]}",
            DENY(MAY("ann", "kudu:select"))),
    SERVICE("{" ON_COLUMN("d", "a*", "c") MASKS(MASK("ann", "MASK")) "},{" ON_TABLE("d", "*")
                FILTERS(FILTER("ann", "a in (1, 2) and `b` >= 3")) "}",
            MASKS(MASK("ann", "hive:MASK_HASH"))),
};
static const char roles_sample[] = "{'rangerRoles':[{'name':'r','roles':[{'name':'s'}]},{'name':'s','users':[{'name':'"
                                   "ann'}],'groups':[{'name':'g'}]}]}";
static const char tags_sample[] =
    "{'tags':{'1':{'type':'PII','validityPeriods':" SCHEDULES "}},'resourceToTagIds':{'2':[1]},"
    "'serviceResources':[{'id':2,'resourceElements':{" DATABASE("d") "}}]}";

/* Returns what takes the place of `value`, or NULL for nothing. */
static json_t *edited_value(json_t *value, ny_reader *input) {
    switch (ny_read_u8(input) % 8) {
    case 0: return NULL;
    case 1: return json_null();
    case 2: return json_integer((int64_t)ny_read_u64(input));
    case 3: return json_integer(ny_read_u8(input) % 4);
    case 4: return json_boolean(!json_is_true(value));
    case 5: return json_pack("[O]", value);
    default: break;
    }
    ny_slice text = ny_read_bytes(input, ny_read_u8(input) % 32);
    const char *old = json_is_string(value) ? json_string_value(value) : "";
    int kept = (int)(ny_read_u8(input) % (strlen(old) + 1));
    return json_sprintf("%.*s%.*s", kept, old, (int)text.size, text.size ? (const char *)text.data : "");
}

static void edit(json_t *node, ny_reader *input) {
    for (;;) {
        size_t count = json_array_size(node) + json_object_size(node), index = ny_read_u8(input) % NY_MAX(count, 1);
        void *member = json_object_iter(node);
        for (size_t i = 0; member && i < index; i++) member = json_object_iter_next(node, member);
        json_t *child = member ? json_object_iter_value(member) : json_array_get(node, index);
        if (!child) return;
        if (json_array_size(child) + json_object_size(child) > 0 && ny_read_u8(input) % 8 != 7) {
            node = child;
            continue;
        }
        json_t *value = edited_value(child, input);
        if (member && value) json_object_iter_set_new(node, member, value);
        else if (member) json_object_del(node, json_object_iter_key(member));
        else if (value) json_array_insert_new(node, index, value);
        else json_array_remove(node, index);
        return;
    }
}

static ny_document *parse(ny_slice json, ny_document_kind kind, ny_service_type type) {
    ny_document *document;
    ny_status status = {0};
    ny_code code = ny_document_parse(json, kind, type, &document, &status);
    NY_ASSERT(code == NY_OK ? document != NULL : !document && *status.message);
    return document;
}

static ny_document *parse_edited(const char *sample, ny_document_kind kind, ny_service_type type, ny_reader *input) {
    char *text = with_double_quotes(sample);
    json_t *root = json_loads(text, 0, NULL);
    NY_ASSERT(root);
    free(text);
    unsigned edits = ny_read_u8(input) % 5;
    for (unsigned i = 0; i < edits; i++) edit(root, input);
    text = json_dumps(root, JSON_COMPACT);
    ny_document *document = parse(ny_slice_of(text), kind, type);
    NY_ASSERT(document || edits > 0);
    free(text);
    json_decref(root);
    return document;
}

static void evaluate(ny_service_state *service, int64_t now_ms) {
    ny_arena arena = {0};
    ny_ranger_asker asker = ny_ranger_asker_make(service, "ann", ny_name_set_split("g", &arena), now_ms, &arena);
    ny_target target = {{ny_fold("d", &arena), ny_fold("Anné\xff", &arena), ny_fold("c", &arena)}, 0};
    for (target.depth = 1; target.depth <= NY_LEVELS; target.depth++) {
        ny_decision decision = ny_decide_access(&asker, &target, NY_ACCESS_SELECT);
        NY_ASSERT(decision.outcome != NY_ALLOWED || decision.policy || decision.reason);
        decision = ny_decide_view(&asker, &target, target.depth == NY_LEVELS ? NY_MASK_POLICY : NY_FILTER_POLICY);
        NY_ASSERT((decision.outcome == NY_ALLOWED) == (decision.item != NULL));
    }
    ny_arena_free(&arena);
    for (size_t kind = 0; kind < NY_DOCUMENT_KINDS; kind++) ny_document_release(service->documents[kind]);
}

static void read_texts(ny_slice bytes) {
    ny_hadoop_config config = {0};
    ny_status status;
    char *text = ny_arena_text(&config.arena, bytes.data, bytes.size);
    ny_filter filter;
    if (ny_filter_parse(text, "ann", &config.arena, &filter, &status) != NY_OK) NY_ASSERT(filter.matches_nothing);
    for (uint32_t i = 0; i < filter.count; i++)
        NY_ASSERT(*filter.terms[i].column &&
                  !filter.terms[i].value_count == (filter.terms[i].test >= NY_FILTER_IS_NULL));
    char *xml = ny_format("<configuration><property><name>a</name><value>%s</value></property></configuration>", text);
    if (ny_hadoop_config_parse(&config, ny_slice_of(xml), &status) == NY_OK)
        NY_ASSERT(strlen(ny_hadoop_config_get(&config, "a")) <= 21 * bytes.size);
    free(xml);
    ny_hadoop_config_free(&config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader input = {.rest = {data, size}};
    uint8_t mode = ny_read_u8(&input);
    ny_service_type type = mode & 1 ? NY_HIVE_SERVICE : NY_KUDU_SERVICE;
    if (mode & 2) {
        read_texts(input.rest);
        return 0;
    }
    int64_t now_ms = (int64_t)ny_read_u32(&input) * 1000;
    const char *samples[NY_DOCUMENT_KINDS] = {policy_samples[type], roles_sample, tags_sample};
    ny_service_state service = {0};
    for (ny_document_kind kind = 0; kind < NY_DOCUMENT_KINDS; kind++)
        service.documents[kind] =
            mode & 4 ? parse(input.rest, kind, type) : parse_edited(samples[kind], kind, type, &input);
    evaluate(&service, now_ms);
    return 0;
}
