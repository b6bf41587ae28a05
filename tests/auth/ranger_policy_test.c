/* Verdicts on set cases: the main rules, and where Nyala differs from Ranger. tests/ranger compares the rest. */
#include <time.h>

#include "auth/ranger/decide.h"
#include "auth/ranger_samples.h"
#include "testing.h"

#define NOON_MS INT64_C(1769860800000) /* On Saturday, 2026-01-31, UTC. */
#define T ON_TABLE("d", "t")
#define ANN MAY("ann", "select")
#define GRANT "{" T ALLOW(ANN) "},"

static ny_code parse(const char *text, ny_document_kind kind, ny_service_type type, ny_document **out,
                     ny_status *status) {
    char *json = with_double_quotes(text);
    ny_code code = ny_document_parse(ny_slice_of(json), kind, type, out, status);
    free(json);
    return code;
}

/* May ann, of the group staff, select from d.t? */
typedef struct {
    const char *name;
    ny_ranger_outcome want;
    bool are_groups_partial;
    const char *policies, *roles, *tags;
} story;

static void check(const story *told, int64_t now_ms) {
    const char *texts[NY_DOCUMENT_KINDS] = {told->policies, told->roles, told->tags};
    ny_service_state service = {0};
    ny_status status;
    for (ny_document_kind kind = 0; kind < NY_DOCUMENT_KINDS; kind++)
        if (texts[kind]) assert_ok(parse(texts[kind], kind, NY_KUDU_SERVICE, &service.documents[kind], &status));
    ny_arena arena = {0};
    ny_name_set groups = ny_name_set_split("staff", &arena);
    groups.is_partial = told->are_groups_partial;
    ny_ranger_asker asker = ny_ranger_asker_make(&service, "ann", groups, now_ms, &arena);
    ny_target target = {{ny_fold("d", &arena), ny_fold("t", &arena)}, 2};
    ny_ranger_outcome found = ny_decide_access(&asker, &target, NY_ACCESS_SELECT).outcome;
    if (found != told->want) fail_msg("%s: %d, not %d", told->name, found, told->want);
    ny_arena_free(&arena);
    for (size_t kind = 0; kind < NY_DOCUMENT_KINDS; kind++) ny_document_release(service.documents[kind]);
}

#define ROLE_ITEM "'roles':['outer'],'accesses':[{'type':'all'}]"
#define NESTED_ROLES                                                                                                   \
    "{'rangerRoles':[{'name':'outer','roles':[{'name':'inner'}]},"                                                     \
    "{'name':'inner','groups':[{'name':'staff'}],'roles':[{'name':'outer'}]}]}"
#define TAG_DENY                                                                                                       \
    "{'policies':[{'policyPriority':1," T ALLOW(                                                                       \
        ANN) "}],'tagPolicies':{'policies':[{'resources':{'tag':{'values':['PII']}}" DENY(MAY("ann",                   \
                                                                                              "kudu:select")) "}]}}"
#define TAGGED(database)                                                                                               \
    "{'tags':{'7':{'type':'PII'}},'resourceToTagIds':{'1':[7]},"                                                       \
    "'serviceResources':[{'id':1,'resourceElements':{" DATABASE(database) "}}]}"

static void the_main_rules_hold(void **state) {
    (void)state;
    static const story stories[] = {
        {"never loaded", .want = NY_DENIED},
        {"none", NY_UNDECIDED, .policies = "{'policyVersion':3}"},
        {"case and wildcards", NY_ALLOWED, .policies = POLICIES("{" ON_TABLE("D*", "?") ALLOW(ANN) "}")},
        {"a database is not its tables", NY_UNDECIDED, .policies = POLICIES("{" ON_DATABASE("d") ALLOW(ANN) "}")},
        {"all columns are the table", NY_ALLOWED, .policies = POLICIES("{" ON_COLUMN("d", "t", "*") ALLOW(ANN) "}")},
        {"one column is not", NY_UNDECIDED, .policies = POLICIES("{" ON_COLUMN("d", "t", "c") ALLOW(ANN) "}")},
        {"deny wins", NY_DENIED, .policies = POLICIES(GRANT "{" T DENY(ANN) "}")},
        {"override wins", NY_ALLOWED, .policies = POLICIES("{" T DENY(ANN) "},{" T ALLOW(ANN) ",'policyPriority':1}")},
        {"disabled", NY_ALLOWED, .policies = POLICIES(GRANT "{" T DENY(ANN) ",'isEnabled':false}")},
        {"deny all else", NY_DENIED, .policies = POLICIES(GRANT "{" T ",'isDenyAllElse':true}")},
        {"nested roles", NY_ALLOWED, .policies = POLICIES("{" T ALLOW(ROLE_ITEM) "}"), .roles = NESTED_ROLES},
        {"a tag above", NY_DENIED, .policies = TAG_DENY, .tags = TAGGED("d")},
        {"a tag elsewhere", NY_ALLOWED, .policies = TAG_DENY, .tags = TAGGED("e")},
    };
    for (size_t i = 0; i < NY_COUNT(stories); i++) check(&stories[i], NOON_MS);
}

#define UNKNOWN_TIME ",'validitySchedules':[{'endTime':'2020/01/01 00:00:00','timeZone':'Mars/Olympus'}]"
#define OTHER_GROUP "'groups':['sales'],'accesses':[{'type':'all'}]"

static void doubt_never_grants_and_always_denies(void **state) {
    (void)state;
    static const story stories[] = {
        {"an allow's condition", NY_UNDECIDED, .policies = POLICIES("{" T ALLOW(ANN CONDITION) "}")},
        {"a policy's condition", NY_UNDECIDED, .policies = POLICIES("{" T CONDITION ALLOW(ANN) "}")},
        {"a deny's condition", NY_DENIED, .policies = POLICIES(GRANT "{" T DENY(ANN CONDITION) "}")},
        {"another's condition", NY_ALLOWED, .policies = POLICIES(GRANT "{" T DENY(MAY("bob", "all") CONDITION) "}")},
        {"an allow's exception", NY_UNDECIDED,
         .policies = POLICIES("{" T ALLOW(ANN) ",'allowExceptions':[{" ANN CONDITION "}]}")},
        {"a deny's exception", NY_DENIED,
         .policies = POLICIES(GRANT "{" T DENY(ANN) ",'denyExceptions':[{" ANN CONDITION "}]}")},
        {"all else", NY_DENIED, .policies = POLICIES(GRANT "{" T ALLOW(ANN CONDITION) ",'isDenyAllElse':true}")},
        {"a script allows", NY_UNDECIDED, .policies = POLICIES("{" ON_TABLE("d", "${{USER.t}}") ALLOW(ANN) "}")},
        {"a script denies", NY_DENIED, .policies = POLICIES(GRANT "{" ON_TABLE("d", "${{USER.t}}") DENY(ANN) "}")},
        {"a zone allows", NY_UNDECIDED, .policies = POLICIES("{" T ALLOW(ANN) UNKNOWN_TIME "}")},
        {"a zone denies", NY_DENIED, .policies = POLICIES(GRANT "{" T DENY(ANN) UNKNOWN_TIME "}")},
        {"unknown roles allow", NY_UNDECIDED, .policies = POLICIES("{" T ALLOW(ROLE_ITEM) "}")},
        {"unknown roles deny", NY_DENIED, .policies = POLICIES(GRANT "{" T DENY(ROLE_ITEM) "}")},
        {"unknown tags deny", NY_DENIED, .policies = TAG_DENY},
        {"known groups", NY_ALLOWED, .policies = POLICIES(GRANT "{" T DENY(OTHER_GROUP) "}")},
        {"unknown groups", NY_DENIED, .policies = POLICIES(GRANT "{" T DENY(OTHER_GROUP) "}"),
         .are_groups_partial = true},
    };
    for (size_t i = 0; i < NY_COUNT(stories); i++) check(&stories[i], NOON_MS);
}

#define RECURS(fields, interval) "'recurrences':[{'schedule':{" fields "},'interval':{" interval "}}]"

static void schedules_begin_and_end(void **state) {
    (void)state;
    static const struct {
        const char *schedule;
        int64_t after_noon_ms;
        bool holds;
    } cases[] = {
        {"'startTime':'2026/01/31 12:00:00'", 0, true},
        {"'startTime':'2026/01/31 12:00:00'", -1, false},
        {"'endTime':'2026/01/31 13:00:00','timeZone':'Europe/Berlin'", 0, true},
        {"'endTime':'2026/01/31 13:00:00','timeZone':'Europe/Berlin'", 1, false},
        {"'endTime':'2026/1/31 17:30:00','timeZone':'GMT+5:30'", 0, true},
        {"'endTime':'2026/1/31 17:30:00','timeZone':'GMT+5:30'", 1, false},
        {"'startTime':'2026/02/30 00:00:00'", INT64_C(1) << 36, false},
        {RECURS("'minute':'0','hour':'9','dayOfWeek':'7'", "'hours':3"), 0, true},
        {RECURS("'minute':'0','hour':'9','dayOfWeek':'7'", "'hours':3"), 1, false},
        {RECURS("'minute':'0','hour':'9','dayOfWeek':'2-6'", "'hours':8"), 0, false},
        {RECURS("'minute':'0,30','hour':'9','dayOfMonth':'*'", "'minutes':150"), 0, true},
        {RECURS("'minute':'0','hour':'0','dayOfMonth':'24','month':'12'", "'days':39"), 0, true},
        {RECURS("'minute':'0','hour':'0','dayOfMonth':'24','month':'12'", "'days':38"), 0, false},
        {RECURS("'minute':'0','hour':'0','dayOfMonth':'*','year':'2027-2100'", "'days':1"), 0, false},
    };
    assert_int_equal(setenv("TZ", "UTC", 1), 0);
    tzset();
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        char *policies = ny_format(POLICIES("{" T ALLOW(ANN) ",'validitySchedules':[{%s}]}"), cases[i].schedule);
        check(&(story){cases[i].schedule, cases[i].holds ? NY_ALLOWED : NY_UNDECIDED, .policies = policies},
              NOON_MS + cases[i].after_noon_ms);
        free(policies);
    }
}

static void a_mistake_is_named_and_nothing_is_taken(void **state) {
    (void)state;
    static const struct {
        const char *json, *message;
        ny_service_type type;
    } cases[] = {
        {"", .message = "it is empty"},
        {"{'policies':[\n{]}", .message = "line 2, column 2"},
        {"{'policies':[],'policies':[]}", .message = "duplicate"},
        {"[]", .message = "an object with 'policies'"},
        {"{'statusCode':1}", .message = "an object with 'policies'"},
        {"{'policies':{}}", .message = "'policies' must be a list"},
        {"{'policyVersion':2,'policyDeltas':[{}]}", .message = "not all policies"},
        {"{'policies':[],'serviceDef':{'name':'hive'}}", .message = "of type 'hive', not 'kudu'"},
        {POLICIES(GRANT "{'name':'x'," T DENY(MAY("ann", "selct")) "}"),
         .message = "entry 2 of 'policies', 'x': entry 1 of 'denyPolicyItems': 'selct' is no access type"},
        {POLICIES("{" T DENY("'users':'ann'") "}"), .message = "'users' must be a list"},
        {POLICIES("{" T ",'isEnabled':'false'}"), .message = "'isEnabled' must be true or false"},
        {POLICIES("{'resources':{'table':{'values':['t']}}}"), .message = "resources must be a 'database'"},
        {POLICIES("{'resources':{'database':{'value':['d']}}}"), .message = "the database has no 'values'"},
        {POLICIES("{" T ",'zoneName':'z'}"), .message = "which 'securityZones' lacks"},
        {POLICIES("{" T FILTERS(FILTER("ann", "a = 1")) "}"), .message = "belong to a service of type 'hive'"},
        {POLICIES("{" T MASKS(MASK("ann", "MASK")) "}"), "a mask needs a database, a table and a column",
         NY_HIVE_SERVICE},
        {POLICIES("{" T ",'rowFilterPolicyItems':[" FILTER("ann", "a = 1") "]}"), "needs a 'policyType' of 2",
         NY_HIVE_SERVICE},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_document *document;
        ny_status status;
        assert_int_equal(parse(cases[i].json, NY_POLICIES, cases[i].type, &document, &status), NY_INVALID_ARGUMENT);
        assert_null(document);
        if (!strstr(status.message, cases[i].message)) fail_msg("%s: %s", cases[i].json, status.message);
    }
}

static void what_is_not_understood_is_noted(void **state) {
    (void)state;
    ny_document *document;
    ny_status status;
    const char *json =
        "\xEF\xBB\xBF" POLICIES("{'name':'p','resources':{'database':{'values':['d '],'isExclude':true}}" ALLOW(
            ANN CONDITION) ",'denyPolicyItem':[]}");
    assert_ok(parse(json, NY_POLICIES, NY_KUDU_SERVICE, &document, &status));
    assert_string_equal(document->notes,
                        "policy 'p': 'denyPolicyItem' is unknown, and has no effect\n"
                        "the spaces around 'd ' in 'values' are a part of the name\n"
                        "a database has members beside 'values', 'isExcludes' and 'isRecursive', which have no effect\n"
                        "policy 'p': a condition cannot be evaluated, so what depends on it is refused\n");
    ny_document_release(document);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_main_rules_hold),
        cmocka_unit_test(doubt_never_grants_and_always_denies),
        cmocka_unit_test(schedules_begin_and_end),
        cmocka_unit_test(a_mistake_is_named_and_nothing_is_taken),
        cmocka_unit_test(what_is_not_understood_is_noted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
