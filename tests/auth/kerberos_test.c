/* Against a real KDC, which the test starts on loopback. */
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "auth/kerberos.h"
#include "os/command.h"
#include "os/file.h"
#include "testing.h"

#define HOST "127.0.0.1"
#define RUN(...) run((char *[]){__VA_ARGS__, NULL})

static char folder[] = "/tmp/nyala-kdc-XXXXXX";
static struct sockaddr_in kdc_address = {.sin_family = AF_INET};
static pid_t kdc;

static void run(char *const *words) {
    ny_status status;
    ny_buffer output = {0};
    assert_ok(ny_command_run(words, 120000, NY_MIB, &output, &status));
    ny_buffer_free(&output);
}

static void start_kdc(void) {
    kdc = fork();
    if (kdc == 0) {
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (freopen("/dev/null", "w", stderr)) execlp("krb5kdc", "krb5kdc", "-n", NULL);
        _exit(1);
    }
    for (bool listens = false; !listens; usleep(10000)) {
        assert_int_equal(waitpid(kdc, NULL, WNOHANG), 0);
        int probe = socket(AF_INET, SOCK_STREAM, 0);
        assert_true(probe >= 0);
        listens = connect(probe, (struct sockaddr *)&kdc_address, sizeof kdc_address) == 0;
        close(probe);
    }
}

static void stop_kdc(void) {
    kill(kdc, SIGKILL);
    waitpid(kdc, NULL, 0);
}

static void write_settings(void) {
    kdc_address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof kdc_address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    assert_true(probe >= 0 && bind(probe, (struct sockaddr *)&kdc_address, size) == 0);
    assert_true(getsockname(probe, (struct sockaddr *)&kdc_address, &size) == 0);
    close(probe);
    int port = ntohs(kdc_address.sin_port);
    FILE *file = fopen("krb5.conf", "w");
    assert_non_null(file);
    (void)fprintf(file,
                  "[libdefaults]\ndefault_realm = TEST\ndns_lookup_kdc = false\ndns_canonicalize_hostname = false\n"
                  "qualify_shortname = \"\"\nrdns = false\n"
                  "[kdcdefaults]\nkdc_listen = " HOST ":%d\nkdc_tcp_listen = " HOST ":%d\n"
                  "[logging]\nkdc = FILE:/dev/null\n"
                  "[realms]\nTEST = {\nkdc = " HOST ":%d\ndatabase_name = %s/principals\nkey_stash_file = %s/stash\n"
                  "supported_enctypes = aes256-cts:normal\n"
                  "auth_to_local = RULE:[2:$1/$2](.*/etl)s/.*/loader/\nauth_to_local = DEFAULT\n}\n",
                  port, port, port, folder, folder);
    assert_int_equal(fclose(file), 0);
}

static void add_principal(char *name, char *keytab, char *life) {
    RUN("kadmin.local", "addprinc", "-randkey", "-maxlife", life, name);
    RUN("kadmin.local", "ktadd", "-norandkey", "-k", keytab, name);
}

static int set_up(void **state) {
    (void)state;
    assert_true(mkdtemp(folder) && chdir(folder) == 0);
    char *path = ny_format("%s:/usr/sbin", getenv("PATH"));
    setenv("PATH", path, 1);
    free(path);
    setenv("KRB5_CONFIG", "krb5.conf", 1);
    setenv("KRB5_KDC_PROFILE", "krb5.conf", 1);
    setenv("KRB5CCNAME", "tickets", 1);
    setenv("KRB5RCACHEDIR", folder, 1);
    write_settings();
    RUN("kdb5_util", "create", "-s", "-P", "master key");
    add_principal("kudu/" HOST, "server", "1d");
    add_principal("HTTP/" HOST, "server", "1d");
    add_principal("kudu/brief", "server", "4s");
    add_principal("kudu/other", "other", "1d");
    add_principal("alice", "users", "1d");
    add_principal("bob/etl", "users", "1d");
    start_kdc();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    stop_kdc();
    ny_status status;
    assert_ok(ny_dir_clear(ny_os_real(), folder, &status));
    return rmdir(folder);
}

static ny_kerberos *open_keytab(const char *file, const char *principal, bool uses_auth_to_local) {
    ny_status status;
    ny_kerberos *kerberos = NULL;
    assert_ok(
        ny_kerberos_open_keytab(&(ny_keytab_settings){file, principal, uses_auth_to_local, false}, &kerberos, &status));
    return kerberos;
}

typedef struct {
    ny_gssapi *client, *server;
    ny_status status;
} pair;

static pair shake_hands(ny_kerberos *client, const char *host, ny_kerberos *server) {
    pair both = {0};
    ny_buffer token = {0};
    ny_code code = ny_gssapi_initiate(client, host, &both.client, &token, &both.status);
    if (code == NY_OK) code = ny_gssapi_accept(server, &both.server, &both.status);
    for (bool is_servers_turn = true; code == NY_OK && !ny_gssapi_is_done(both.server); is_servers_turn ^= true) {
        ny_buffer answer = {0};
        code =
            ny_gssapi_step(is_servers_turn ? both.server : both.client, ny_buffer_slice(&token), &answer, &both.status);
        ny_buffer_free(&token);
        token = answer;
    }
    ny_buffer_free(&token);
    both.status.code = code;
    return both;
}

static void part(pair both) {
    ny_gssapi_free(both.client);
    ny_gssapi_free(both.server);
}

static void expect_login(ny_kerberos *client, ny_kerberos *server, const char *principal, const char *user) {
    pair both = shake_hands(client, HOST, server);
    if (both.status.code != NY_OK) fail_msg("%s", both.status.message);
    assert_true(ny_gssapi_is_done(both.client));
    assert_string_equal(ny_gssapi_client(both.server)->principal, principal);
    assert_string_equal(ny_gssapi_client(both.server)->user, user);
    part(both);
}

static void expect_failure(pair both, ny_code code, const char *cause) {
    if (both.status.code != code || !strstr(both.status.message, cause)) fail_msg("%s", both.status.message);
    part(both);
}

static void users_and_servers_log_in_under_their_names(void **state) {
    (void)state;
    ny_kerberos *server = open_keytab("server", "kudu/" HOST, true), *user = ny_kerberos_open_cache("kudu");
    ny_kerberos *without_rules = open_keytab("server", "kudu/" HOST, false);
    assert_string_equal(ny_kerberos_own_name(server)->user, "kudu");
    assert_false(ny_kerberos_can_log_in(user));
    expect_failure(shake_hands(user, HOST, server), NY_NOT_AUTHORIZED, "No Kerberos credentials");
    RUN("kinit", "-k", "-t", "users", "bob/etl");
    assert_true(ny_kerberos_can_log_in(user));
    expect_login(user, server, "bob/etl@TEST", "loader");
    expect_login(user, without_rules, "bob/etl@TEST", "bob");
    RUN("kinit", "-k", "-t", "users", "alice");
    expect_login(user, server, "alice@TEST", "alice");
    expect_login(server, server, "kudu/" HOST "@TEST", "kudu");
    expect_failure(shake_hands(user, "other", server), NY_NOT_AUTHORIZED, "kudu/other");
    expect_failure(shake_hands(user, "unknown", server), NY_NOT_AUTHORIZED, "no Kerberos ticket for kudu/unknown");
    ny_kerberos_free(without_rules);
    ny_kerberos_free(user);
    user = ny_kerberos_open_cache("HTTP");
    expect_failure(shake_hands(user, HOST, server), NY_NOT_AUTHORIZED, "HTTP/");
    ny_kerberos_free(user);
    ny_kerberos_free(server);
}

static void only_the_expected_value_is_taken_wrapped(void **state) {
    (void)state;
    enum { INTACT, ANOTHER_VALUE, ALTERED, CUT, EMPTY, REFLECTED, ANOTHER_EXCHANGE, CASE_COUNT };
    ny_kerberos *server = open_keytab("server", "kudu/" HOST, true);
    for (int kind = INTACT; kind < CASE_COUNT; kind++) {
        pair both = shake_hands(server, HOST, server), others = shake_hands(server, HOST, server);
        ny_status status;
        ny_buffer wrapped = {0};
        ny_gssapi *wrapper = kind == REFLECTED ? both.client : kind == ANOTHER_EXCHANGE ? others.server : both.server;
        assert_ok(ny_gssapi_wrap(wrapper, ny_slice_of(kind == ANOTHER_VALUE ? "theirs" : "ours"), &wrapped, &status));
        assert_int_equal(wrapped.data[3], wrapped.size - 4);
        wrapped.data[wrapped.size - 1] ^= kind == ALTERED;
        wrapped.size = kind == EMPTY ? 0 : wrapped.size - (kind == CUT);
        assert_int_equal(ny_gssapi_check_wrapped(both.client, ny_buffer_slice(&wrapped), ny_slice_of("ours"), &status),
                         kind == INTACT ? NY_OK : NY_NOT_AUTHORIZED);
        assert_int_equal(ny_gssapi_is_done(both.client), kind == INTACT);
        ny_buffer_free(&wrapped);
        part(both);
        part(others);
    }
    ny_kerberos_free(server);
}

static void a_bad_token_ends_the_exchange(void **state) {
    (void)state;
    ny_kerberos *server = open_keytab("server", "kudu/" HOST, true);
    for (size_t size = 0; size < 600; size += 100) {
        ny_status status;
        pair both = {0};
        ny_buffer token = {0}, answer = {0};
        assert_ok(ny_gssapi_initiate(server, HOST, &both.client, &token, &status));
        assert_ok(ny_gssapi_accept(server, &both.server, &status));
        assert_true(size < token.size);
        assert_int_equal(ny_gssapi_step(both.server, (ny_slice){token.data, size}, &answer, &status),
                         NY_NOT_AUTHORIZED);
        assert_int_equal(ny_gssapi_step(both.server, ny_buffer_slice(&token), &answer, &status), NY_NOT_AUTHORIZED);
        assert_int_equal(ny_gssapi_step(both.client, (ny_slice){token.data, size}, &answer, &status),
                         NY_NOT_AUTHORIZED);
        assert_int_equal(ny_gssapi_wrap(both.server, ny_slice_of("x"), &answer, &status), NY_NOT_AUTHORIZED);
        ny_buffer_free(&token);
        ny_buffer_free(&answer);
        part(both);
    }
    ny_kerberos_free(server);
}

static void a_keytab_outlasts_its_tickets_and_the_kdc(void **state) {
    (void)state;
    ny_kerberos *server = open_keytab("server", "kudu/" HOST, true), *brief = open_keytab("server", "kudu/brief", true);
    expect_login(server, server, "kudu/" HOST "@TEST", "kudu");
    stop_kdc();
    ny_kerberos *late = open_keytab("other", "kudu/other", true);
    expect_failure(shake_hands(late, HOST, server), NY_NETWORK_ERROR, "KDC");
    expect_failure(shake_hands(server, "other", late), NY_NETWORK_ERROR, "KDC");
    expect_login(server, server, "kudu/" HOST "@TEST", "kudu");
    start_kdc();
    sleep(5);
    expect_login(brief, server, "kudu/brief@TEST", "kudu");
    expect_login(late, server, "kudu/other@TEST", "kudu");
    ny_kerberos_free(late);
    ny_kerberos_free(brief);
    ny_kerberos_free(server);
}

static void a_keytab_that_cannot_serve_stops_the_start(void **state) {
    (void)state;
    add_principal("kudu/open", "open", "1d");
    assert_int_equal(chmod("open", 0644), 0);
    add_principal("kudu/stale", "stale", "1d");
    RUN("kadmin.local", "cpw", "-randkey", "kudu/stale");
    static const char *const cases[][3] = {{"missing", "kudu/" HOST, "No such file"},
                                           {"open", "kudu/open", "anyone can read it"},
                                           {"server", "kudu/other", "kudu/other@TEST"},
                                           {"users", "alice", "SERVICE/HOST"},
                                           {"stale", "kudu/stale", "logging in to Kerberos as kudu/stale@TEST"}};
    ny_status status;
    ny_kerberos *kerberos = NULL;
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_keytab_settings settings = {.keytab_file = cases[i][0], .principal = cases[i][1]};
        assert_int_not_equal(ny_kerberos_open_keytab(&settings, &kerberos, &status), NY_OK);
        if (!strstr(status.message, cases[i][2])) fail_msg("%s", status.message);
    }
    assert_ok(ny_kerberos_open_keytab(&(ny_keytab_settings){"open", "kudu/open", true, true}, &kerberos, &status));
    ny_kerberos_free(kerberos);
}

static void a_spnego_token_is_good_once(void **state) {
    (void)state;
    ny_status status;
    ny_kerberos *client = open_keytab("other", "kudu/other", true);
    ny_buffer token = {0}, answer = {0};
    ny_kerberos_name name;
    assert_ok(ny_spnego_initiate(client, HOST, &token, &status));
    assert_int_equal(ny_spnego_accept("other", true, ny_buffer_text(&token), &name, &answer, &status),
                     NY_NOT_AUTHORIZED);
    assert_ok(ny_spnego_accept("server", true, ny_buffer_text(&token), &name, &answer, &status));
    assert_string_equal(name.principal, "kudu/other@TEST");
    assert_true(answer.size > 0);
    const char *bad[] = {ny_buffer_text(&token), "", "AAAA", "not base 64"};
    for (size_t i = 0; i < NY_COUNT(bad); i++)
        assert_int_equal(ny_spnego_accept("server", true, bad[i], &name, &answer, &status), NY_NOT_AUTHORIZED);
    ny_buffer_free(&token);
    ny_buffer_free(&answer);
    ny_kerberos_free(client);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(users_and_servers_log_in_under_their_names),
        cmocka_unit_test(only_the_expected_value_is_taken_wrapped),
        cmocka_unit_test(a_bad_token_ends_the_exchange),
        cmocka_unit_test(a_keytab_outlasts_its_tickets_and_the_kdc),
        cmocka_unit_test(a_keytab_that_cannot_serve_stops_the_start),
        cmocka_unit_test(a_spnego_token_is_good_once),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
