/* `nyala serve`, and the program under the names of Kudu's two servers. */
#include "cli/interrupt.h"
#include "cli/printable.h"
#include "cli/readiness.h"
#include "cli/target.h"
#include "pgwire/pgwire.h"
#include "runtime/log.h"
#include "service/startup.h"
#include "web/web.h"

typedef struct {
    ny_mutex mutex;
    ny_condition condition;
} interrupt_wait;

static void wake(void *context) {
    interrupt_wait *wait = context;
    ny_mutex_lock(&wait->mutex);
    ny_condition_wake_all(&wait->condition);
    ny_mutex_unlock(&wait->mutex);
}

typedef struct {
    ny_server *server;
    ny_web *web;
    ny_pgwire *sql;
} service;

static void stop(service running) {
    ny_pgwire_close(running.sql);
    ny_web_close(running.web);
    if (running.server) ny_server_stop(running.server);
}

/* *out is all zeros at first. */
static ny_code start(ny_flags *flags, const ny_role_addresses *roles, const char *join, service *out,
                     ny_status *status) {
    ny_code code = ny_pgwire_open(flags, roles, &out->sql, status);
    if (code == NY_OK) code = ny_web_open(flags, roles, &out->web, status);
    if (code == NY_OK)
        code = ny_server_start(flags, roles, join, out->web ? &out->web->addresses : NULL, &out->server, status);
    if (code == NY_OK) code = ny_pgwire_attach(out->sql, out->server, status);
    if (code == NY_OK) ny_web_attach(out->web, out->server);
    /* Last, since whoever waits for that file goes on to use every port that it names. */
    ny_server_role role = roles[NY_MASTER_ROLE].bind ? NY_MASTER_ROLE : NY_TABLET_SERVER_ROLE;
    if (code == NY_OK) code = ny_startup_dump_info(out->server, role, status);
    if (code != NY_OK) stop(*out);
    return code;
}

static void serve_until_interrupted(service running) {
    ny_readiness_announce();
    interrupt_wait wait;
    ny_mutex_init(&wait.mutex);
    ny_condition_init(&wait.condition, running.server->os);
    ny_interrupt_notify(wake, &wait);
    ny_mutex_lock(&wait.mutex);
    while (!atomic_load(ny_interrupt_flag())) ny_condition_wait(&wait.condition, &wait.mutex);
    ny_mutex_unlock(&wait.mutex);
    ny_interrupt_notify(NULL, NULL);
    ny_condition_destroy(&wait.condition);
    ny_mutex_destroy(&wait.mutex);

    ny_log(NY_LOG_INFO, "stopping");
    stop(running);
    ny_log(NY_LOG_INFO, "stopped");
}

static ny_code parse_flags(ny_flags *flags, size_t word_count, const char *const *words, ny_status *status) {
    ny_log_set_level(NY_LOG_WARNING);
    return ny_flags_parse(flags, ny_os_real(), word_count, words, status);
}

static void print_flags(const char *program, const char *role) {
    printf("Usage: %s --fs_wal_dir=DIR [FLAGS]\n\nRuns Nyala as a %s, with Kudu's flags. SIGTERM stops it.\n"
           "--flagfile, --fromenv, --tryfromenv and --undefok work as they do there. Kudu's other flags have no\n"
           "effect, except that --encrypt_data_at_rest stops the start.\n\n"
           "Flags, with their defaults (* may change while the server runs):\n",
           program, role);
    ny_flags *defaults = ny_flags_create();
    ny_arena arena = {0};
    ny_flag_reports all = {0};
    ny_flags_report(defaults, &arena, &all);
    for (size_t i = 0; i < all.count; i++) {
        const ny_flag_report *flag = &all.items[i];
        printf("  --%s=%s%s\n      %s\n", flag->name, flag->value, flag->is_live ? " *" : "", flag->help);
    }
    printf("\nExamples:\n  kudu-master --fs_wal_dir=/data/master\n"
           "  kudu-tserver --fs_wal_dir=/data/tserver --tserver_master_addrs=127.0.0.1:7051\n");
    free(all.items);
    ny_arena_free(&arena);
    ny_flags_free(defaults);
}

static ny_code run_role(ny_flags *flags, ny_server_role role, ny_status *status) {
    ny_role_addresses roles[NY_SERVER_ROLE_COUNT] = {0};
    roles[role] = (ny_role_addresses){flags->rpc_bind_addresses, flags->rpc_advertised_addresses};
    service running = {0};
    ny_code code = start(flags, roles, NULL, &running, status);
    if (code == NY_OK) serve_until_interrupted(running);
    return code;
}

/* As with Kudu, a wrong flag exits with 1. */
static ny_exit run_kudu_program(ny_server_role role, int word_count, char *const *words) {
    ny_status status;
    ny_flags *flags = ny_flags_create();
    ny_code code = parse_flags(flags, (size_t)word_count, (const char *const *)words, &status);
    if (flags->help && role == NY_MASTER_ROLE) print_flags("kudu-master", "master");
    else if (flags->help) print_flags("kudu-tserver", "tablet server");
    else if (flags->version) printf("nyala %s\n", NY_VERSION);
    else if (code == NY_OK) code = run_role(flags, role, &status);
    ny_flags_free(flags);
    return code == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
}

ny_exit ny_cli_run_kudu_master(int word_count, char *const *words) {
    return run_kudu_program(NY_MASTER_ROLE, word_count, words);
}

ny_exit ny_cli_run_kudu_tserver(int word_count, char *const *words) {
    return run_kudu_program(NY_TABLET_SERVER_ROLE, word_count, words);
}

static ny_code read_flags(const ny_arguments *arguments, ny_flags *flags, ny_status *status) {
    const char *directory = arguments->operands.items[0];
    if (!directory[0] || strstr(directory, "://"))
        return ny_fail(status, NY_INVALID_ARGUMENT, "give the directory to serve, not '%s'", directory);
    const char *credentials = ny_arguments_get(arguments, "credentials");
    if (credentials && !*credentials) return ny_fail(status, NY_INVALID_ARGUMENT, "--credentials names no file");
    ny_client_options options;
    ny_code code = ny_cli_target_options(arguments, &options, status);
    if (code == NY_OK) code = parse_flags(flags, arguments->flags.count, arguments->flags.items, status);
    if (code != NY_OK) return code;
    if (flags->fs_wal_dir[0] && strcmp(flags->fs_wal_dir, directory) != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--fs_wal_dir=%s is not the directory to serve; to log elsewhere, use --fs_wal_dirs",
                       flags->fs_wal_dir);
    if (strcmp(flags->rpc_bind_addresses, NY_LOOPBACK) != 0 || flags->rpc_advertised_addresses[0])
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--rpc_bind_addresses and --rpc_advertised_addresses are for a server of one role; use --host, "
                       "--master-port, --tserver-port and --advertise");
    if (flags->master_addresses[0])
        return ny_fail(status, NY_INVALID_ARGUMENT, "--master_addresses is for kudu-master; use --join");
    flags->directory = directory;
    if (credentials) flags->credentials = credentials;
    if (options.memory_limit_bytes != 0) flags->memory_limit_hard_bytes = (int64_t)options.memory_limit_bytes;
    return NY_OK;
}

/* An IPv6 address gets its brackets. *out stays as it is if the option was not given. */
static ny_code read_host(const ny_arguments *arguments, const char *option, char **out, ny_status *status) {
    const char *host = ny_arguments_get(arguments, option);
    if (!host) return NY_OK;
    const char *colon = strchr(host, ':');
    if (!host[0] || strpbrk(host, "[],") || (colon && !strchr(colon + 1, ':')))
        return ny_fail(status, NY_INVALID_ARGUMENT, "--%s must be one name or address without a port, not '%s'", option,
                       host);
    *out = ny_format(colon ? "[%s]" : "%s", host);
    return NY_OK;
}

static ny_code read_address(const ny_arguments *arguments, const char *option, const char *host, char **out,
                            ny_status *status) {
    const char *port = ny_arguments_get(arguments, option);
    if (port && (!port[0] || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX))
        return ny_fail(status, NY_INVALID_ARGUMENT, "--%s must be from 0 to 65535, not '%s'", option, port);
    *out = ny_format("%s%s%s", host ? host : NY_LOOPBACK, port ? ":" : "", port ? port : "");
    return NY_OK;
}

static ny_code check_join(const char *join, ny_status *status) {
    ny_addresses members = {0};
    ny_code code = ny_addresses_parse(join, NY_MASTER_PORT, "--join", &members, status);
    free(members.items);
    return code;
}

/* The cluster may be starting too, or down, so silence is no error. */
static ny_code await_cluster(ny_server *server, const char *join, ny_status *status) {
    enum { GLANCE_MS = 100, PATIENCE_MS = 3000 };
    for (unsigned waited_ms = 0; !atomic_load(ny_interrupt_flag()); waited_ms += GLANCE_MS) {
        ny_code code = ny_cluster_await_joined(server->cluster, GLANCE_MS, status);
        if (code == NY_OK) return NY_OK;
        if (code != NY_SERVICE_UNAVAILABLE) {
            ny_status_prefix(status, "cannot join %s", join);
            return code;
        }
        if (waited_ms != PATIENCE_MS) continue;
        ny_log(NY_LOG_WARNING, "still trying to join %s: %s", join, status->message);
        ny_log(NY_LOG_WARNING, "the cluster must be able to reach this node at %s; --host and --advertise change that",
               ny_address_format(&server->roles[NY_TABLET_SERVER_ROLE].advertised.items[0]).text);
    }
    return ny_fail(status, NY_ABORTED, "stopped before it had joined %s", join);
}

static ny_exit serve_both_roles(ny_flags *flags, const char *master, const char *tablet_server, const char *advertised,
                                const char *join) {
    ny_role_addresses roles[] = {
        [NY_MASTER_ROLE] = {master, advertised}, [NY_TABLET_SERVER_ROLE] = {tablet_server, advertised}};
    ny_status status;
    service running = {0};
    if (start(flags, roles, join, &running, &status) != NY_OK) return ny_cli_failure(&status);
    ny_server *server = running.server;
    if (join && server->is_newcomer && await_cluster(server, join, &status) != NY_OK) {
        stop(running);
        return status.code == NY_ABORTED && atomic_load(ny_interrupt_flag()) ? NY_EXIT_OK : ny_cli_failure(&status);
    }
    ny_buffer directory = {0};
    ny_put_printable(&directory, ny_slice_of(flags->directory));
    printf("Serving %s at kudu://%s\n", ny_buffer_text(&directory),
           ny_address_format(&server->roles[NY_MASTER_ROLE].advertised.items[0]).text);
    if (running.web)
        printf("Its pages are at %s://%s\n", ny_web_scheme(&server->web),
               ny_address_format(&server->web.advertised).text);
    if (running.sql) {
        ny_address sql = ny_pgwire_address(running.sql);
        printf("Its SQL port is at postgresql://%s/nyala\n", ny_address_format(&sql).text);
    }
    (void)fflush(stdout);
    ny_buffer_free(&directory);
    serve_until_interrupted(running);
    return NY_EXIT_OK;
}

static ny_exit run(const ny_arguments *arguments) {
    ny_status status;
    ny_flags *flags = ny_flags_create();
    char *host = NULL, *advertised = NULL, *master = NULL, *tablet_server = NULL;
    ny_code code = read_flags(arguments, flags, &status);
    if (code == NY_OK) code = read_host(arguments, "host", &host, &status);
    if (code == NY_OK) code = read_host(arguments, "advertise", &advertised, &status);
    if (code == NY_OK) code = read_address(arguments, "master-port", host, &master, &status);
    if (code == NY_OK) code = read_address(arguments, "tserver-port", host, &tablet_server, &status);
    const char *join = ny_arguments_get(arguments, "join");
    if (join && ny_target_is_server(join)) join += strlen(NY_SERVER_SCHEME);
    if (code == NY_OK && join) code = check_join(join, &status);
    ny_exit result = code == NY_OK ? serve_both_roles(flags, master, tablet_server, advertised ? advertised : "", join)
                                   : ny_cli_usage_failure(arguments->command, &status);
    free(tablet_server);
    free(master);
    free(advertised);
    free(host);
    ny_flags_free(flags);
    return result;
}

static const ny_option options[] = {
    {.name = "host",
     .value = "ADDRESS",
     .help = "Where to listen (default " NY_LOOPBACK
             "). Unless it is secured, whoever can reach it can read and change everything"},
    {.name = "master-port",
     .value = "PORT",
     .help = "The port that clients are given (default 7051; 0 picks a free one)"},
    {.name = "tserver-port", .value = "PORT", .help = "The port that carries rows (default 7050; 0 picks a free one)"},
    {.name = "advertise", .value = "HOST", .help = "The name by which clients reach this machine, if not --host"},
    {.name = "join",
     .value = "HOST:PORT",
     .help = "Become a node of the cluster of that server, or of several with commas. DIR must be new, or of that "
             "cluster already"},
    {.name = "credentials",
     .value = "FILE",
     .help = "The cluster's, from 'nyala credentials create': encrypt, and let in only its servers and users"},
    NY_MEMORY_LIMIT_OPTION,
};

const ny_command ny_serve_command = {
    .name = "serve",
    .operands = "DIR",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Serve a database to Kudu's clients and tools",
    .description = "Runs a Kudu master and tablet server in one process, until Ctrl-C or SIGTERM. Creates DIR if it\n"
                   "is missing. Kudu's flags are taken too, as --name=value; 'kudu-master --help' lists them.\n",
    .examples = "nyala serve db\n"
                "nyala serve db --master-port 17051 --tserver-port 17050 --memory-limit 4GiB\n"
                "nyala serve db --sql_port=5432\n"
                "nyala serve db2 --master-port 7053 --tserver-port 7052 --join 127.0.0.1:7051\n"
                "nyala serve db --flush_threshold_secs=10 --flagfile=server.flags\n"
                "kudu table list 127.0.0.1:7051\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .takes_flags = true,
    .run = run,
};
