#include "runtime/flags.h"

#include "os/file.h"
#include "os/simulated.h"
#include "testing.h"

typedef struct {
    ny_os *os;
    ny_flags *flags;
    ny_arena arena;
    ny_status status;
} fixture;

static int set_up(void **state) {
    fixture *test = *state = NY_NEW(fixture);
    test->os = ny_sim_create(1);
    test->flags = ny_flags_create();
    return 0;
}

static int tear_down(void **state) {
    fixture *test = *state;
    ny_arena_free(&test->arena);
    ny_flags_free(test->flags);
    ny_sim_free(test->os);
    free(test);
    return 0;
}

static ny_code parse_words(fixture *test, const char *const *words, size_t count) {
    ny_flags_free(test->flags);
    test->flags = ny_flags_create();
    return ny_flags_parse(test->flags, test->os, count, words, &test->status);
}
#define PARSE(...) parse_words(test, (const char *[]){__VA_ARGS__}, NY_COUNT(((const char *[]){__VA_ARGS__})))
#define ACCEPTED(...) assert_int_equal(PARSE(__VA_ARGS__), NY_OK)
#define REFUSED(code, text, ...) (assert_int_equal(PARSE(__VA_ARGS__), code), expect_message(test, text))

static void expect_message(const fixture *test, const char *text) {
    if (!strstr(test->status.message, text)) fail_msg("'%s' lacks '%s'", test->status.message, text);
}

static void write_file(fixture *test, const char *name, const char *text) {
    bool in_doubt = false;
    assert_int_equal(ny_dir_replace_file(test->os, "/", name, ny_slice_of(text), &in_doubt, &test->status), NY_OK);
}

static ny_flag_report report(fixture *test, const char *name) {
    ny_flag_reports all = {0};
    ny_flags_report(test->flags, &test->arena, &all);
    ny_flag_report found = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (strcmp(all.items[i].name, name) != 0) continue;
        assert_null(found.name);
        found = all.items[i];
    }
    free(all.items);
    return found;
}

static void values_take_every_form_and_the_last_wins(void **state) {
    fixture *test = *state;
    ACCEPTED("--scanner_ttl_ms=1", "-scanner-ttl-ms", "010", "--fs_wal_dir", "--a=b", "-max_num_columns=0x10", "--");
    assert_int_equal(test->flags->scanner_ttl_ms, 10);
    assert_int_equal(test->flags->max_num_columns, 16);
    assert_string_equal(test->flags->fs_wal_dir, "--a=b");
    assert_int_equal(test->flags->flush_threshold_secs, 120);
    assert_true(report(test, "flush_threshold_secs").is_default);
    assert_false(report(test, "scanner_ttl_ms").is_default);
}

static void switches_take_every_spelling(void **state) {
    fixture *test = *state;
    static const char *const on[] = {"--rpc_reuseport",     "--rpc_reuseport=TRUE", "--rpc_reuseport=t",
                                     "--rpc_reuseport=yes", "--rpc_reuseport=y",    "--rpc_reuseport=1"};
    static const char *const off[] = {"--norpc-reuseport",  "--rpc_reuseport=False", "--rpc_reuseport=f",
                                      "--rpc_reuseport=no", "--rpc_reuseport=n",     "--rpc_reuseport=0"};
    for (size_t i = 0; i < NY_COUNT(on); i++) {
        ACCEPTED(off[i], on[i]);
        assert_true(test->flags->rpc_reuseport);
        ACCEPTED(on[i], off[i]);
        assert_false(test->flags->rpc_reuseport);
    }
    REFUSED(NY_INVALID_ARGUMENT, "unexpected argument 'false'", "--rpc_reuseport", "false");
}

static void mistakes_are_named(void **state) {
    fixture *test = *state;
    REFUSED(NY_INVALID_ARGUMENT, "unknown flag --scaner_ttl_ms", "--scaner_ttl_ms", "5");
    REFUSED(NY_INVALID_ARGUMENT, "unknown flag --log", "--log");
    REFUSED(NY_INVALID_ARGUMENT, "unknown flag --noscanner_ttl_ms", "--noscanner_ttl_ms");
    REFUSED(NY_INVALID_ARGUMENT, "unknown flag --", "--=1");
    REFUSED(NY_INVALID_ARGUMENT, "--fs_wal_dir needs a value", "--fs_wal_dir");
    REFUSED(NY_INVALID_ARGUMENT, "must be a whole number, not '5s'", "--scanner_ttl_ms=5s");
    REFUSED(NY_INVALID_ARGUMENT, "must be a whole number", "--memory_limit_hard_bytes=99999999999999999999");
    REFUSED(NY_INVALID_ARGUMENT, "must be from 1 to", "--scanner_ttl_ms=-1");
    REFUSED(NY_INVALID_ARGUMENT, "must be true or false", "--logtostderr=maybe");
    REFUSED(NY_INVALID_ARGUMENT, "must be a number", "--block_cache_protected_segment_percentage=x");
    REFUSED(NY_INVALID_ARGUMENT, "unexpected argument '--v=1'", "--", "--v=1");
    ACCEPTED("--old=1", "--noolder", "--undefok=old,older");
}

static void other_flags_of_kudu_are_remembered_once(void **state) {
    fixture *test = *state;
    ACCEPTED("--block_manager", "file", "--block-manager=log", "--nonever_fsync",
             "--tsk_private_key_password_cmd=echo x");
    assert_string_equal(report(test, "block_manager").value, "log");
    assert_null(report(test, "block_manager").help);
    assert_string_equal(report(test, "never_fsync").value, "false");
    assert_string_equal(report(test, "tsk_private_key_password_cmd").value, "<redacted>");
    assert_null(report(test, "log_dir").name);
}

static void files_expand_in_place_and_nest(void **state) {
    fixture *test = *state;
    write_file(test, "inner", "--v=2\r\n--max_num_columns=7");
    write_file(test, "outer", "# note\n\n  \t--v=1\n--flagfile=/inner\n--unheard_of=1\n--fs_wal_dir=\"a b\" # c\n");
    ACCEPTED("--v=9", "--flagfile=/outer", "--max_num_columns=8");
    assert_int_equal(test->flags->v, 2);
    assert_int_equal(test->flags->max_num_columns, 8);
    assert_string_equal(test->flags->fs_wal_dir, "\"a b\" # c");

    write_file(test, "bad", "--v=1\r\n\r\n--v=x\n");
    REFUSED(NY_INVALID_ARGUMENT, "/bad, line 3: --v must be", "--flagfile=/inner,/bad");
    write_file(test, "bad", "rpc_authentication=required\n");
    REFUSED(NY_INVALID_ARGUMENT, "line 1: expected --name=value", "--flagfile=/bad");
    write_file(test, "cycle", "--flagfile=/cycle\n");
    REFUSED(NY_INVALID_ARGUMENT, "is there a cycle", "--flagfile=/cycle");
    REFUSED(NY_NOT_FOUND, "/missing", "--flagfile", "/missing");
}

static void variables_are_read_when_named(void **state) {
    fixture *test = *state;
    assert_int_equal(
        setenv("FLAGS_scanner_ttl_ms", "77", 1) | setenv("FLAGS_fromenv", "fromenv", 1) | unsetenv("FLAGS_v"), 0);
    ACCEPTED("--v=3");
    assert_int_equal(test->flags->scanner_ttl_ms, 60000);
    ACCEPTED("--v=3", "--tryfromenv=v,scanner_ttl_ms");
    assert_int_equal(test->flags->scanner_ttl_ms, 77);
    assert_int_equal(test->flags->v, 3);
    REFUSED(NY_INVALID_ARGUMENT, "FLAGS_v is not set", "--fromenv=scanner_ttl_ms,v");
    REFUSED(NY_INVALID_ARGUMENT, "unknown flag --nothing", "--tryfromenv=nothing");
    REFUSED(NY_INVALID_ARGUMENT, "is there a cycle", "--fromenv=fromenv");
}

static void demands_for_protection_are_refused(void **state) {
    fixture *test = *state;
    static const char *const demands[] = {"--encrypt_data_at_rest", "--encrypt_data_at_rest=1", "--flagfile=/secure"};
    write_file(test, "secure", "--encrypt_data_at_rest\n");
    for (size_t i = 0; i < NY_COUNT(demands); i++) REFUSED(NY_NOT_SUPPORTED, "protection", demands[i]);
    REFUSED(NY_NOT_SUPPORTED, "protection", "--undefok=encrypt_data_at_rest", "--encrypt_data_at_rest");
    ACCEPTED("--flagfile=/secure", "--rpc_encryption=disabled", "--encrypt_data_at_rest=no", "--user_acl=*",
             "--enable_jwt_token_auth", "--keytab_file=/k");
}

static void only_live_flags_change(void **state) {
    fixture *test = *state;
    const char *old = NULL;
#define CHANGE(name, value) ny_flags_change(test->flags, name, value, &test->arena, &old, &test->status)
    assert_int_equal(CHANGE("flush-threshold-secs", "1"), NY_OK);
    assert_string_equal(old, "120");
    assert_int_equal(CHANGE("flush_threshold_secs", "soon"), NY_INVALID_ARGUMENT);
    assert_int_equal(test->flags->flush_threshold_secs, 1);
    assert_int_equal(CHANGE("fs_wal_dir", "/elsewhere"), NY_ILLEGAL_STATE);
    assert_int_equal(CHANGE("rpc_authentication", "required"), NY_ILLEGAL_STATE);
    assert_int_equal(CHANGE("flagfile", "/inner"), NY_NOT_FOUND);
    assert_int_equal(CHANGE("redact", "none"), NY_OK);
    assert_int_equal(CHANGE("redact", "all"), NY_OK);
    assert_string_equal(old, "none");
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(values_take_every_form_and_the_last_wins),
        TEST(switches_take_every_spelling),
        TEST(mistakes_are_named),
        TEST(other_flags_of_kudu_are_remembered_once),
        TEST(files_expand_in_place_and_nest),
        TEST(variables_are_read_when_named),
        TEST(demands_for_protection_are_refused),
        TEST(only_live_flags_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
