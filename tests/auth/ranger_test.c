/* A master's questions, with real files and threads. tests/cli/test_ranger_admin.py has the downloads. */
#include <grp.h>
#include <jansson.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auth/ranger/admin.h"
#include "auth/ranger/ranger.h"
#include "auth/ranger_samples.h"
#include "os/file.h"
#include "os/wait.h"
#include "testing.h"

typedef struct {
    char folder[64];
    ny_flags *flags;
    ny_ranger *ranger;
} fixture;

static int set_up(void **state) {
    fixture *self = NY_NEW(fixture);
    *self = (fixture){.folder = "/tmp/nyala-ranger-XXXXXX"};
    *state = self;
    return mkdtemp(self->folder) ? chdir(self->folder) : -1;
}

static void stop(fixture *self) {
    ny_ranger_stop(self->ranger);
    ny_flags_free(self->flags);
    self->ranger = NULL;
    self->flags = NULL;
}

static int tear_down(void **state) {
    fixture *self = *state;
    stop(self);
    ny_status status;
    assert_ok(ny_dir_clear(ny_os_real(), self->folder, &status));
    assert_ok(ny_path_remove(ny_os_real(), self->folder, &status));
    free(self);
    return 0;
}

static void write_file(const char *name, const char *text) {
    char *contents = with_double_quotes(text);
    bool in_doubt;
    ny_status status;
    assert_ok(ny_dir_replace_file(ny_os_real(), ".", name, ny_slice_of(contents), &in_doubt, &status));
    free(contents);
}

/* `words` ends with NULL. */
static ny_code try_start(fixture *self, const char *const *words, ny_status *status) {
    stop(self);
    size_t count = 0;
    while (words[count]) count++;
    self->flags = ny_flags_create();
    assert_int_equal(ny_flags_parse(self->flags, ny_os_real(), count, words, status), NY_OK);
    assert_true(ny_ranger_is_configured(self->flags));
    return ny_ranger_start(self->flags, &self->ranger, status);
}

static void start(fixture *self, const char *policies, const char *more_flag) {
    write_file("kudu.json", policies);
    ny_status status;
    const char *words[] = {"--ranger_policy_file=kudu.json", "--trusted_user_acl=impala, etl", more_flag, NULL};
    assert_ok(try_start(self, words, &status));
}

static bool allows(fixture *self, const char *user, ny_access access, const char *table, unsigned options) {
    ny_inquiry *inquiry = ny_inquiry_begin(self->ranger, user, "192.0.2.7");
    bool is_allowed = ny_inquiry_allows(inquiry, access, table, options);
    ny_inquiry_end(inquiry);
    return is_allowed;
}

static void names_split_at_their_first_dot(void **state) {
    fixture *self = *state;
    start(
        self,
        POLICIES("{" ON_TABLE("main", "t") ALLOW(MAY(
            "ann", "drop")) "},"
                            "{" ON_TABLE("impala::db", "a.b") ALLOW(MAY(
                                "ann", "drop")) "},"
                                                "{" ON_DATABASE("main") ALLOW(MAY(
                                                    "ann", "create")) "},"
                                                                      "{" ON_TABLE("*", "*") ALLOW(MAY(
                                                                          "bob", "all")) "},"
                                                                                         "{" ON_TABLE("home", "{USER}")
                                                                                             ALLOW(MAY("{USER}",
                                                                                                       "drop")) "}"),
        "--ranger_default_database=main");
    assert_true(allows(self, "ann", NY_ACCESS_DROP, "t", 0));
    assert_true(allows(self, "ann", NY_ACCESS_METADATA, "MAIN.T", 0));
    assert_true(allows(self, "ann", NY_ACCESS_DROP, "impala::db.a.b", 0));
    assert_false(allows(self, "ann", NY_ACCESS_CREATE, "new", 0));
    assert_true(allows(self, "ann", NY_ACCESS_CREATE, "new", NY_ASK_OF_DATABASE));
    assert_false(allows(self, "bob", NY_ACCESS_DROP, ".t", 0));
    assert_false(allows(self, "bob", NY_ACCESS_DROP, "d.", 0));
    assert_false(allows(self, "bob", NY_ACCESS_DROP, "", 0));
    assert_true(allows(self, "etl", NY_ACCESS_DROP, "d.", NY_ASK_DELEGATE_ADMIN));
    assert_true(allows(self, "cy", NY_ACCESS_DROP, "home.cy", 0));
    assert_false(allows(self, "*", NY_ACCESS_DROP, "home.cy", 0));
    assert_false(allows(self, "", NY_ACCESS_DROP, "home.cy", 0));
}

static void an_owner_asks_twice(void **state) {
    fixture *self = *state;
    start(self,
          POLICIES("{" ON_TABLE("d", "*") ALLOW(MAY("{OWNER}", "all")) DENY(
              MAY("ann", "all")) "},"
                                 "{" ON_TABLE("d", "t") ALLOW("'users':['bob'],'delegateAdmin':true") "}"),
          NULL);
    assert_false(allows(self, "ann", NY_ACCESS_ALL, "d.t", 0));
    assert_true(allows(self, "ann", NY_ACCESS_ALL, "d.t", NY_ASK_AS_OWNER));
    assert_false(allows(self, "ann", NY_ACCESS_ALL, "d.t", NY_ASK_AS_OWNER | NY_ASK_DELEGATE_ADMIN));
    assert_true(allows(self, "bob", NY_ACCESS_ALL, "d.t", NY_ASK_AS_OWNER | NY_ASK_DELEGATE_ADMIN));
    assert_false(allows(self, "bob", NY_ACCESS_ALL, "d.t", NY_ASK_DELEGATE_ADMIN));
    assert_false(allows(self, "{OWNER}", NY_ACCESS_ALL, "d.t", 0));
}

static void groups_come_from_the_system(void **state) {
    fixture *self = *state;
    const struct passwd *account = getpwnam("root");
    assert_non_null(account);
    const struct group *group = getgrgid(account->pw_gid);
    assert_non_null(group);
    char *policies = ny_format(
        POLICIES("{" ON_TABLE("d", "t") ALLOW("'groups':['%s'],'accesses':[{'type':'all'}]") "}"), group->gr_name);
    start(self, policies, NULL);
    free(policies);
    assert_false(ny_ranger_knows_groups(self->ranger, "root"));
    assert_true(allows(self, "root", NY_ACCESS_DROP, "d.t", 0));
    assert_true(ny_ranger_knows_groups(self->ranger, "root"));
    assert_true(allows(self, "root", NY_ACCESS_DROP, "d.t", 0));
    assert_false(allows(self, "no-such-account", NY_ACCESS_DROP, "d.t", 0));
}

/* `want` has the readable columns of a, b and c. */
static void assert_readable(fixture *self, const char *user, unsigned options, const char *want) {
    static const char *const columns[] = {"a", "b", "c"};
    bool readable[NY_COUNT(columns)];
    ny_inquiry *inquiry = ny_inquiry_begin(self->ranger, user, NULL);
    bool has_all = ny_inquiry_readable_columns(inquiry, "d.t", options, columns, NY_COUNT(columns), readable);
    ny_inquiry_end(inquiry);
    for (size_t i = 0; i < NY_COUNT(columns); i++) assert_int_equal(readable[i], strstr(want, columns[i]) != NULL);
    assert_int_equal(has_all, strcmp(want, "abc") == 0);
}

static void a_column_deny_holds_against_the_table(void **state) {
    fixture *self = *state;
    start(self,
          POLICIES("{" ON_TABLE("d", "t") ",'policyPriority':1" ALLOW(
              "'users':['ann','bob','{OWNER}'],'accesses':[{'type':'select'}"
              "]") "},"
                   "{" ON_COLUMN("d", "t", "B") DENY(MAY("ann", "select")) "},"
                                                                           "{" ON_COLUMN("d", "t", "c")
                                                                               ALLOW(MAY("cy", "select"))
                                                                                   DENY(MAY("{OWNER}", "select")) "}"),
          NULL);
    assert_readable(self, "ann", 0, "ac");
    assert_readable(self, "ann", NY_ASK_AS_OWNER, "a");
    assert_readable(self, "bob", 0, "abc");
    assert_readable(self, "cy", 0, "c");
    assert_readable(self, "dan", 0, "");
    assert_readable(self, "dan", NY_ASK_AS_OWNER, "ab");
    assert_readable(self, "impala", 0, "abc");
}

static void the_first_mask_and_filter_hold_or_refuse(void **state) {
    fixture *self = *state;
    write_file(
        "hive.json",
        POLICIES("{" ON_COLUMN("d", "t", "c") MASKS(
            MASK("ann", "MASK_NONE") "," MASK("bob", "CUSTOM") ",{" MAY("dan", "select") CONDITION
            ",'dataMaskInfo':{'dataMaskType':'MASK_NONE'}}," MASK(
                "{USER}",
                "MASK_HASH")) "},"
                              "{" ON_TABLE("d", "t")
                                  FILTERS(FILTER("ann", "") "," FILTER("bob", "secret = 1 or b = 2") "," FILTER(
                                      "{USER}",
                                      "who = current_user()")) "},"
                                                               "{'resources':{'url':{'values':['hdfs://x']}}" ALLOW(
                                                                   MAY("ann", "read")) "}"));
    start(self, POLICIES(""), "--ranger_hive_policy_file=hive.json");
    static const struct {
        const char *user, *table;
        int mask, terms; /* -1 for a refusal. */
    } cases[] = {{"ann", "d.t", NY_MASK_NONE, 0}, {"bob", "d.t", -1, -1},          {"cy", "D.T", NY_MASK_HASH, 1},
                 {"dan", "d.t", -1, 1},           {"bob", "d.u", NY_MASK_NONE, 0}, {"etl", "d.t", NY_MASK_NONE, 0}};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_inquiry *inquiry = ny_inquiry_begin(self->ranger, cases[i].user, NULL);
        ny_status status = {0};
        ny_mask_kind mask;
        ny_code code = ny_inquiry_mask(inquiry, cases[i].table, 0, "C", &mask, &status);
        assert_int_equal(code == NY_NOT_AUTHORIZED ? -1 : (int)mask, cases[i].mask);
        ny_arena arena = {0};
        ny_filter filter;
        code = ny_inquiry_row_filter(inquiry, cases[i].table, 0, &arena, &filter, &status);
        ny_inquiry_end(inquiry);
        assert_int_equal(code == NY_NOT_AUTHORIZED ? -1 : (int)filter.count, cases[i].terms);
        assert_int_equal(filter.matches_nothing, code != NY_OK);
        if (filter.count) assert_string_equal(filter.terms[0].values[0].text, cases[i].user);
        assert_null(strstr(status.message, "secret"));
        ny_arena_free(&arena);
    }
}

typedef struct {
    ny_event is_done;
    ny_code code;
} refresh_result;

static void refreshed(void *context, const ny_status *status) {
    refresh_result *result = context;
    result->code = status->code;
    ny_event_set(&result->is_done);
}

static ny_code refresh(fixture *self) {
    refresh_result result;
    ny_event_init(&result.is_done, ny_os_real());
    ny_ranger_refresh(self->ranger, refreshed, &result);
    ny_event_wait(&result.is_done);
    return result.code;
}

static void the_last_good_file_stays(void **state) {
    fixture *self = *state;
    start(self, POLICIES("{" ON_TABLE("d", "t") ALLOW(MAY("ann", "all")) "}"), NULL);
    write_file("kudu.json", "{'policies':[");
    assert_int_equal(refresh(self), NY_INVALID_ARGUMENT);
    assert_int_equal(unlink("kudu.json"), 0);
    assert_int_equal(refresh(self), NY_NOT_FOUND);
    assert_true(allows(self, "ann", NY_ACCESS_DROP, "d.t", 0));

    ny_inquiry *earlier = ny_inquiry_begin(self->ranger, "ann", NULL);
    write_file("kudu.json", POLICIES(""));
    assert_int_equal(refresh(self), NY_OK);
    assert_false(allows(self, "ann", NY_ACCESS_DROP, "d.t", 0));
    assert_true(ny_inquiry_allows(earlier, NY_ACCESS_DROP, "d.t", 0));
    ny_inquiry_end(earlier);
}

static void assert_record(const char **lines, const char *want) {
    json_error_t error;
    json_t *record = json_loads(*lines, JSON_DISABLE_EOF_CHECK, &error);
    assert_non_null(record);
    *lines += error.position + 1;
    char *text = with_double_quotes(want);
    json_t *fields = json_loads(text, 0, NULL), *value;
    assert_non_null(fields);
    const char *key;
    json_object_foreach(fields, key, value) {
        if (!json_equal(json_object_get(record, key), value)) fail_msg("%s differs from %s", key, text);
    }
    assert_int_equal(json_string_length(json_object_get(record, "evtTime")), strlen("2026-01-31 12:00:00.000"));
    json_decref(fields);
    json_decref(record);
    free(text);
}

static void decisions_are_audited(void **state) {
    fixture *self = *state;
    start(self,
          "{'serviceName':'prod','serviceConfig':{'ranger.plugin.audit.exclude.users':'probe'},'policies':["
          "{'id':7,'version':3," ON_TABLE("d", "t")
              ALLOW(MAY("ann", "all")) "},"
                                       "{'id':8," ON_COLUMN("d", "t", "b")
                                           DENY(MAY("ann", "all")) "},"
                                                                   "{'isAuditEnabled':false," ON_TABLE("d", "quiet")
                                                                       ALLOW(MAY("ann", "all")) "}]}",
          "--ranger_audit_file=audit.log");
    assert_true(allows(self, "ann", NY_ACCESS_DROP, "d.t", 0));
    assert_true(allows(self, "ann", NY_ACCESS_DROP, "d.t", NY_ASK_QUIETLY));
    assert_true(allows(self, "ann", NY_ACCESS_DROP, "d.quiet", 0));
    assert_false(allows(self, "probe", NY_ACCESS_DROP, "d.t", 0));
    assert_false(allows(self, "eve\n\xff", NY_ACCESS_CREATE, "e.t", NY_ASK_OF_DATABASE));
    assert_readable(self, "ann", 0, "ac");
    stop(self);

    ny_buffer log = {0};
    ny_status status;
    assert_ok(ny_path_read_all(ny_os_real(), "audit.log", NY_MIB, &log, &status));
    const char *lines = ny_buffer_text(&log);
    assert_record(&lines, "{'repoType':105,'repo':'prod','reqUser':'ann','access':'drop','action':'drop','result':1,"
                          "'resource':'d/t','resType':'table','policy':7,'policy_version':3,'enforcer':'ranger-acl',"
                          "'cliIP':'192.0.2.7','logType':'RangerAudit','agent':'kudu','seq_num':0,'event_count':1}");
    assert_record(&lines, "{'reqUser':'eve\\n\\ufffd','resource':'e','resType':'database','result':0,'policy':-1}");
    assert_record(&lines, "{'access':'select','resource':'d/t','result':1}");
    assert_record(&lines, "{'resource':'d/t/b','resType':'column','result':0,'policy':8,'seq_num':3}");
    assert_string_equal(lines, "");
    ny_buffer_free(&log);
    struct stat file;
    assert_int_equal(stat("audit.log", &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);
}

#define PROPERTY(name, value) "<property><name>ranger.plugin.kudu." name "</name><value>" value "</value></property>"
#define NAMED PROPERTY("service.name", "prod")

static void bad_settings_stop_the_start(void **state) {
    fixture *self = *state;
    static const struct {
        const char *properties, *flag, *message;
    } cases[] = {
        {"\n<property>", NULL, "ranger-kudu-security.xml: line 2: mismatched tag"},
        {"<xi:include href='more.xml'/>", NULL, "XInclude is not supported"},
        {"", NULL, "must set ranger.plugin.kudu.service.name"},
        {NAMED PROPERTY("policy.rest.url", "ranger:6080"), NULL, "begin with http://"},
        {NAMED PROPERTY("policy.rest.url", "http://127.0.0.1:0") PROPERTY("policy.pollIntervalMs", "30s"), NULL,
         "pollIntervalMs must be a number"},
        {NAMED PROPERTY("use.rangerGroups", "true"), NULL, "use.rangerGroups is not supported"},
        {"", "--ranger_policy_file=absent.json", "absent.json"},
        {"", "--ranger_policy_file=ranger-kudu-security.xml", "is not JSON"},
        {NAMED, "--ranger_roles_file=roles.json", "needs --ranger_policy_file"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        char *xml = ny_format("<configuration>%s</configuration>", cases[i].properties);
        write_file("ranger-kudu-security.xml", xml);
        free(xml);
        ny_status status;
        assert_int_not_equal(try_start(self, (const char *[]){"--ranger_config_path=.", cases[i].flag, NULL}, &status),
                             NY_OK);
        if (!strstr(status.message, cases[i].message)) fail_msg("%s", status.message);
    }
}

static void xml_is_read_as_hadoop_reads_it(void **state) {
    (void)state;
    static const char xml[] =
        "\xEF\xBB\xBF<?xml version='1.0'?>\r\n<?xml-stylesheet type='text/xsl' href='configuration.xsl'?>\r\n"
        "<configuration><!-- <property><name>a</name><value>no</value></property> -->"
        "<property><name> a </name><value>\r\n x &amp; "
        "<![CDATA[<y>]]>\r\n</value><description>z</description></property>"
        "<property name='b' value='1' final='true'/><property name='b' value='2'/>"
        "<property name='c' "
        "value='1'/><property><value>${b}-${env.NYALA_SAMPLE}-${none}</value><name>c</name></property>"
        "<property name='loop' value='${loop}'/></configuration>";
    assert_int_equal(setenv("NYALA_SAMPLE", "set", 1), 0);
    ny_hadoop_config config = {0};
    ny_status status;
    assert_ok(ny_hadoop_config_parse(&config, ny_slice_of(xml), &status));
    assert_string_equal(ny_hadoop_config_get(&config, "a"), "x & <y>");
    assert_string_equal(ny_hadoop_config_get(&config, "c"), "1-set-${none}");
    assert_string_equal(ny_hadoop_config_get(&config, "loop"), "${loop}");
    assert_string_equal(ny_hadoop_config_get(&config, "none"), "");
    ny_hadoop_config_free(&config);
}

static void a_damaged_cache_is_not_believed(void **state) {
    (void)state;
    ny_status status;
    assert_ok(ny_admin_cache_write(".", "a/b", NY_POLICIES, ny_slice_of(" {\"policyVersion\":12}"), &status));
    ny_buffer file = {0};
    assert_ok(ny_path_read_all(ny_os_real(), "kudu_a_b.json", NY_MIB, &file, &status));
    for (size_t i = 0; i <= file.size; i++) {
        char *text = ny_strdup(ny_buffer_text(&file));
        if (i < file.size) text[i] ^= 1;
        write_file("kudu_a_b.json", text);
        free(text);
        ny_document *document;
        ny_code code = ny_admin_cache_read(".", "a/b", NY_POLICIES, NY_KUDU_SERVICE, &document, &status);
        if (code == NY_OK) assert_int_equal(document->version, 12);
        else assert_true(i < file.size && strstr(status.message, "kudu_a_b.json"));
        ny_document_release(document);
    }
    ny_buffer_free(&file);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(names_split_at_their_first_dot),
        TEST(an_owner_asks_twice),
        TEST(groups_come_from_the_system),
        TEST(a_column_deny_holds_against_the_table),
        TEST(the_first_mask_and_filter_hold_or_refuse),
        TEST(the_last_good_file_stays),
        TEST(decisions_are_audited),
        TEST(bad_settings_stop_the_start),
        TEST(a_damaged_cache_is_not_believed),
        cmocka_unit_test(xml_is_read_as_hadoop_reads_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
