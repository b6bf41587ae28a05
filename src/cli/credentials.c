/* `nyala credentials`. It works on files alone, and talks to no server. */
#include "auth/credentials.h"

#include <time.h>

#include "auth/pem.h"
#include "cli/command.h"
#include "cli/printable.h"
#include "os/os.h"

enum { DAY_SEC = 24 * 3600, USUAL_DAYS = 365 };

static int64_t now_sec(void) {
    return ny_os_wall_micros(ny_os_real()) / 1000000;
}

static void put_time(ny_buffer *text, int64_t seconds) {
    struct tm parts;
    char date[64] = "";
    if (gmtime_r(&(time_t){seconds}, &parts)) (void)strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts);
    ny_put_text(text, *date ? date : "a time beyond the calendar");
}

/* Prints the text, which may hold users' bytes, or else the failure. Frees the text. */
static ny_exit finish(ny_code code, ny_buffer *text, const ny_status *status) {
    ny_buffer printable = {0};
    ny_put_printable_lines(&printable, ny_buffer_slice(text));
    if (code == NY_OK) (void)fputs(ny_buffer_text(&printable), stdout);
    ny_secret_free(&printable);
    ny_secret_free(text);
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(status);
}

static ny_code read_cluster(const char *path, ny_credentials *out, ny_status *status) {
    ny_code code = ny_credentials_read(path, out, status);
    if (code != NY_OK || !out->user) return code;
    return ny_fail(status, NY_INVALID_ARGUMENT, "credentials %s: they are a user's, and this needs the cluster's",
                   path);
}

static ny_code write_cluster(const char *path, const ny_credentials *cluster, bool replaces, ny_status *status) {
    ny_buffer bytes = {0};
    ny_credentials_encode(cluster, &bytes);
    ny_code code = ny_credentials_write(path, ny_buffer_slice(&bytes), replaces, status);
    ny_secret_free(&bytes);
    return code;
}

static ny_exit run_create(const ny_arguments *arguments) {
    const char *path = arguments->operands.items[0];
    ny_status status;
    ny_credentials cluster = {0};
    ny_code code = ny_credentials_add_authority(&cluster, now_sec(), &status);
    if (code == NY_OK) code = write_cluster(path, &cluster, false, &status);
    ny_credentials_free(&cluster);
    ny_buffer text = {0};
    ny_put_format(&text,
                  "Made %s. Whoever has it can read and change everything, so give it only to servers:\n"
                  "  nyala serve DIR --credentials %s\nEach user gets a file of their own:\n"
                  "  nyala credentials issue NAME --credentials %s\n",
                  path, path, path);
    return finish(code, &text, &status);
}

static ny_code read_validity(const ny_arguments *arguments, int64_t *seconds, ny_status *status) {
    static const char units[] = "smhd";
    static const int64_t unit_seconds[] = {1, 60, 3600, DAY_SEC};
    const char *text = ny_arguments_get(arguments, "valid-for");
    *seconds = (int64_t)USUAL_DAYS * DAY_SEC;
    if (!text) return NY_OK;
    size_t digits = strspn(text, "0123456789");
    const char *unit =
        digits > 0 && digits <= 9 && text[digits] && !text[digits + 1] ? strchr(units, text[digits]) : NULL;
    *seconds = unit ? strtoll(text, NULL, 10) * unit_seconds[unit - units] : 0;
    if (*seconds > 0) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "--valid-for must be a time such as 90d, 12h, 30m or 45s, not '%s'",
                   text);
}

static ny_code issue(const char *cluster_path, const char *user, int64_t validity_sec, const char *path,
                     ny_buffer *text, ny_status *status) {
    ny_credentials cluster;
    ny_buffer bytes = {0};
    int64_t now = now_sec();
    ny_code code = read_cluster(cluster_path, &cluster, status);
    if (code == NY_OK) code = ny_credentials_issue(&cluster, user, now, validity_sec, &bytes, status);
    if (code == NY_OK) code = ny_credentials_write(path, ny_buffer_slice(&bytes), false, status);
    ny_secret_free(&bytes);
    ny_credentials_free(&cluster);
    ny_put_format(text, "Made %s. Whoever has it is %s until ", path, user);
    put_time(text, now + validity_sec);
    ny_put_format(text, ":\n  nyala sql kudu://HOST --credentials %s\n", path);
    return code;
}

static ny_exit run_issue(const ny_arguments *arguments) {
    const char *user = arguments->operands.items[0], *output = ny_arguments_get(arguments, "output");
    const char *cluster_path = ny_arguments_get(arguments, "credentials");
    if (!cluster_path) cluster_path = getenv("NYALA_CREDENTIALS");
    ny_status status;
    int64_t validity_sec = 0;
    ny_code code = read_validity(arguments, &validity_sec, &status);
    if (!cluster_path || !*cluster_path)
        code = ny_fail(&status, NY_INVALID_ARGUMENT, "name the cluster's file with --credentials");
    else if (!output && strchr(user, '/'))
        code = ny_fail(&status, NY_INVALID_ARGUMENT, "that name cannot be a file's; give one with --output");
    if (code != NY_OK) return ny_cli_usage_failure(arguments->command, &status);
    char *path = output ? ny_strdup(output) : ny_format("%s.credentials", user);
    ny_buffer text = {0};
    code = issue(cluster_path, user, validity_sec, path, &text, &status);
    free(path);
    return finish(code, &text, &status);
}

static ny_exit run_rotate(const ny_arguments *arguments) {
    const char *path = arguments->operands.items[0];
    ny_status status;
    ny_credentials cluster;
    ny_code code = read_cluster(path, &cluster, &status);
    if (code == NY_OK) code = ny_credentials_add_authority(&cluster, now_sec(), &status);
    if (code == NY_OK) code = write_cluster(path, &cluster, true, &status);
    ny_credentials_free(&cluster);
    ny_buffer text = {0};
    ny_put_format(&text,
                  "Added a new authority to %s. All that worked still works. Next, in this order:\n"
                  "  1. Copy the file over every server's. They notice within a second.\n"
                  "  2. Issue new credentials to the users who are to stay.\n"
                  "  3. Run 'nyala credentials retire %s', and copy the file again.\n",
                  path, path);
    return finish(code, &text, &status);
}

static ny_exit run_retire(const ny_arguments *arguments) {
    const char *path = arguments->operands.items[0];
    ny_status status;
    ny_credentials cluster;
    ny_code code = read_cluster(path, &cluster, &status);
    if (code == NY_OK && cluster.authorities.count == 1)
        code = ny_fail(&status, NY_ILLEGAL_STATE, "%s has only one authority; 'nyala credentials rotate' comes first",
                       path);
    if (code == NY_OK) {
        ny_credentials_retire(&cluster);
        code = write_cluster(path, &cluster, true, &status);
    }
    ny_credentials_free(&cluster);
    ny_buffer text = {0};
    ny_put_format(&text,
                  "%s has only its newest authority now. Copy it over every server's: they then refuse\n"
                  "logins with all that was issued before the last rotation. Restarting them, one at a time,\n"
                  "also ends open connections and renews the certificates of their web ports.\n",
                  path);
    return finish(code, &text, &status);
}

static ny_code describe_token(const Kudu__Security__SignedTokenPB *signed_token, ny_buffer *text, ny_status *status) {
    const ny_token *token = NULL;
    ny_code code =
        ny_token_parse((ny_slice){signed_token->token_data.data, signed_token->token_data.len}, &token, status);
    if (code != NY_OK) return code;
    ny_put_format(text, "The credentials of the user %s, which %s ", token->user,
                  token->expires_sec < now_sec() ? "expired" : "expire");
    put_time(text, token->expires_sec);
    ny_put_text(text, "\n");
    ny_token_release(token);
    return NY_OK;
}

static ny_code describe(const ny_credentials *credentials, ny_buffer *text, ny_status *status) {
    const Kudu__Security__SignedTokenPB *token = credentials->user ? credentials->user->authn_token : NULL;
    if (!token)
        ny_put_text(text, credentials->user ? "A user's credentials, with a JWT\n" : "A cluster's credentials\n");
    else if (describe_token(token, text, status) != NY_OK) return status->code;
    for (size_t i = 0; i < credentials->authorities.count; i++) {
        const X509 *authority = credentials->authorities.items[i].certificate;
        char name[256] = "";
        (void)X509_NAME_get_text_by_NID(X509_get_subject_name(authority), NID_commonName, name, sizeof name);
        bool has_issued = token && token->signing_key_seq_num == ny_credentials_key_sequence(authority);
        ny_put_format(text, "  %s '%s', which expires ", has_issued ? "Issued by" : "Trusts", name);
        put_time(text, ny_certificate_expiry_sec(authority));
        ny_put_text(text, "\n");
    }
    return NY_OK;
}

static void put_authorities(const ny_credentials *credentials, ny_buffer *text) {
    for (size_t i = 0; i < credentials->authorities.count; i++)
        ny_put_certificate_pem(text, credentials->authorities.items[i].certificate);
}

static ny_code put_bearer(const ny_credentials *credentials, ny_buffer *text, ny_status *status) {
    ny_arena arena = {0};
    Kudu__Security__SignedTokenPB *token = credentials->user ? credentials->user->authn_token : NULL;
    ny_code code = NY_OK;
    if (!credentials->user)
        code = ny_credentials_sign(credentials, 0, NY_CREDENTIALS_SERVICE_USER, now_sec(), DAY_SEC, &arena, &token,
                                   status);
    else if (!token) code = ny_fail(status, NY_INVALID_ARGUMENT, "these credentials have a JWT, and no token");
    if (code == NY_OK) ny_token_put_bearer(token, text);
    ny_put_text(text, "\n");
    ny_arena_free(&arena);
    return code;
}

static ny_exit run_show(const ny_arguments *arguments) {
    bool wants_bearer = ny_arguments_get(arguments, "bearer"), wants_authorities = ny_arguments_get(arguments, "ca");
    ny_status status;
    if (wants_bearer && wants_authorities) {
        ny_status_set(&status, NY_INVALID_ARGUMENT, "give --bearer or --ca, not both");
        return ny_cli_usage_failure(arguments->command, &status);
    }
    ny_credentials credentials;
    ny_buffer text = {0};
    ny_code code = ny_credentials_read(arguments->operands.items[0], &credentials, &status);
    if (code == NY_OK && wants_authorities) put_authorities(&credentials, &text);
    else if (code == NY_OK) code = (wants_bearer ? put_bearer : describe)(&credentials, &text, &status);
    ny_credentials_free(&credentials);
    return finish(code, &text, &status);
}

#define ON_ONE(operand) .operands = (operand), .operands_min = 1, .operands_max = 1

static const ny_command create_command = {
    .name = "credentials create",
    ON_ONE("FILE"),
    .summary = "Make a cluster's credentials",
    .description =
        "Makes the file that all servers of a cluster are started with. They then encrypt their connections,\n"
        "and let in only each other and the users whom this file has issued. Commands that are given it act\n"
        "as an administrator. An existing FILE is never replaced.\n",
    .examples = "nyala credentials create cluster.pem\n"
                "nyala serve db --credentials cluster.pem\n",
    .run = run_create,
};

static const ny_option issue_options[] = {
    {.name = "credentials", .value = "FILE", .help = "The cluster's (default: $NYALA_CREDENTIALS)"},
    {.name = "output", .value = "FILE", .help = "The file to make (default USER.credentials)"},
    {.name = "valid-for", .value = "TIME", .help = "Such as 90d, 12h or 30m (default 365d)"},
};

static const ny_command issue_command = {
    .name = "credentials issue",
    ON_ONE("USER"),
    .summary = "Make a user's credentials",
    .description =
        "Makes a file that logs its holder in as USER. Nyala's commands take it with --credentials, and Kudu's\n"
        "clients take its bytes with importAuthenticationCredentials. No server need be told.\n",
    .examples = "nyala credentials issue alice --credentials cluster.pem\n"
                "nyala sql kudu://127.0.0.1 --credentials alice.credentials\n",
    .options = issue_options,
    .option_count = NY_COUNT(issue_options),
    .run = run_issue,
};

static const ny_option show_options[] = {
    {.name = "ca", .help = "Print instead the authorities' certificates in PEM, for curl or a browser"},
    {.name = "bearer",
     .help =
         "Print instead the secret token for the web pages. From a cluster's file it is an administrator's, for a day"},
};

static const ny_command show_command = {
    .name = "credentials show",
    ON_ONE("FILE"),
    .summary = "Say whose credentials a file holds, and until when",
    .description = "Says whose credentials FILE holds, when they expire and whom they trust.\n",
    .examples = "nyala credentials show alice.credentials\n"
                "nyala credentials show alice.credentials --ca > ca.pem\n",
    .options = show_options,
    .option_count = NY_COUNT(show_options),
    .run = run_show,
};

static const ny_command rotate_command = {
    .name = "credentials rotate",
    ON_ONE("FILE"),
    .summary = "Begin to replace a cluster's credentials",
    .description =
        "Adds a new authority to a cluster's credentials, beside the old. Running servers follow their file.\n"
        "Once all have it, issue the users anew, and then retire the old authority.\n",
    .examples = "nyala credentials rotate cluster.pem\n",
    .run = run_rotate,
};

static const ny_command retire_command = {
    .name = "credentials retire",
    ON_ONE("FILE"),
    .summary = "End a rotation, which revokes all that was issued before it",
    .description =
        "Drops all authorities of a cluster's credentials but the newest. A server with that file refuses the\n"
        "users and servers of the others. Connections that are open stay open.\n",
    .examples = "nyala credentials retire cluster.pem\n",
    .run = run_retire,
};

static const ny_command *const actions[] = {&create_command, &issue_command, &show_command, &rotate_command,
                                            &retire_command};

const ny_command ny_credentials_command = {
    .name = "credentials",
    .operands = "ACTION",
    .summary = "Secure a server or a cluster without Kerberos",
    .description =
        "A cluster has one secret file, which its servers share. Each user gets a file that is made from it.\n",
    .examples = "nyala credentials create cluster.pem\n"
                "nyala serve db --credentials cluster.pem\n"
                "nyala credentials issue alice --credentials cluster.pem\n"
                "nyala sql kudu://127.0.0.1 --credentials alice.credentials\n",
    .actions = actions,
    .action_count = NY_COUNT(actions),
};
