/* `nyala cluster up`: several `nyala serve` processes on this machine, which end with this one. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cluster.h"
#include "cli/interrupt.h"
#include "cli/printable.h"
#include "cli/target.h"
#include "disk/served.h"
#include "runtime/flags.h"

enum {
    NODES_MAX = 16,
    USUAL_NODES = 3,
    FIRST_PORT = 7051,
    POLL_MS = 50,
    RESTART_AFTER_MS = 10000,
    LOG_TAIL_BYTES = 2048
};

typedef struct {
    char *directory, *log_path;
    unsigned master_port;
    pid_t process;       /* 0 while it does not run. */
    unsigned resting_ms; /* Since it ended. */
} local_node;

typedef struct {
    const ny_arguments *arguments;
    const char *directory;
    char *credentials; /* Empty if it has none. */
    char program[PATH_MAX];
    size_t memory_bytes; /* For each. */
    unsigned count;
    int64_t sql_port; /* The first node's, if it is above 0. */
    local_node nodes[NODES_MAX];
    ny_buffer masters;
    ny_address dashboard; /* Its host is empty if there is none. */
} local_cluster;

static bool is_interrupted(void) {
    return atomic_load(ny_interrupt_flag());
}

static ny_code read_flags(local_cluster *self, ny_status *status) {
    const ny_arguments *arguments = self->arguments;
    const char *credentials = ny_arguments_get(arguments, "credentials");
    if (credentials && !*credentials) return ny_fail(status, NY_INVALID_ARGUMENT, "--credentials names no file");
    ny_flags *flags = ny_flags_create();
    ny_code code = ny_flags_parse(flags, ny_os_real(), arguments->flags.count, arguments->flags.items, status);
    self->credentials = ny_strdup(credentials ? credentials : flags->credentials);
    self->sql_port = flags->sql_port;
    ny_flags_free(flags);
    if (code == NY_OK && self->sql_port + self->count - 1 > UINT16_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--sql_port must leave a port above it for each further node");
    return code;
}

/* The highest N of the folders nodeN. */
static ny_code count_earlier_nodes(const char *directory, unsigned *count, ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_dir_list(ny_os_real(), directory, &names, status);
    *count = 0;
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        char *end = NULL;
        unsigned long number = strncmp(names.items[i], "node", 4) == 0 ? strtoul(names.items[i] + 4, &end, 10) : 0;
        if (end && !*end && number <= NODES_MAX) *count = NY_MAX(*count, (unsigned)number);
    }
    bool has_only_logs = true;
    for (size_t i = 0; i < names.count; i++) has_only_logs = has_only_logs && strncmp(names.items[i], "node", 4) == 0;
    ny_names_free(&names);
    if (code == NY_OK && *count == 0 && !has_only_logs)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "%s holds other files; name a new directory, or move a database into one as node1", directory);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

static ny_code read_options(local_cluster *self, ny_status *status) {
    unsigned earlier = 0, port = FIRST_PORT;
    ny_code code = count_earlier_nodes(self->directory, &earlier, status);
    self->count = earlier > 1 ? earlier : USUAL_NODES;
    if (code == NY_OK) code = ny_arguments_number(self->arguments, "nodes", 1, NODES_MAX, &self->count, status);
    if (code == NY_OK && self->count < earlier)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "%s has %u nodes; to have fewer, decommission and forget the last, and remove its directory",
                       self->directory, earlier);
    if (code == NY_OK)
        code = ny_arguments_number(self->arguments, "port", 2, UINT16_MAX - 2 * (self->count - 1), &port, status);
    self->memory_bytes = ny_os_memory_bytes(ny_os_real()) / 10 * 6;
    if (code == NY_OK) code = ny_arguments_size(self->arguments, "memory-limit", &self->memory_bytes, status);
    if (code == NY_OK) code = read_flags(self, status);
    if (code != NY_OK) return code;
    self->memory_bytes /= self->count;
    if (self->memory_bytes < NY_MEMORY_LIMIT_MIN_BYTES)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--memory-limit must be at least %zuMiB for each node",
                       NY_MEMORY_LIMIT_MIN_BYTES / NY_MIB);
    for (unsigned i = 0; i < self->count; i++) {
        self->nodes[i] = (local_node){.directory = ny_format("%s/node%u", self->directory, i + 1),
                                      .log_path = ny_format("%s/node%u.log", self->directory, i + 1),
                                      .master_port = port + 2 * i};
        ny_put_format(&self->masters, "%s" NY_LOOPBACK ":%u", i ? "," : "", port + 2 * i);
    }
    return NY_OK;
}

static void list_words(const local_cluster *self, const local_node *node, ny_names *words) {
    NY_PUSH(*words, ny_strdup("nyala"));
    NY_PUSH(*words, ny_strdup("serve"));
    NY_PUSH(*words, ny_format("--master-port=%u", node->master_port));
    NY_PUSH(*words, ny_format("--tserver-port=%u", node->master_port - 1));
    NY_PUSH(*words, ny_format("--memory-limit=%zu", self->memory_bytes));
    if (*self->credentials) NY_PUSH(*words, ny_format("--credentials=%s", self->credentials));
    if (node != self->nodes) NY_PUSH(*words, ny_format("--join=" NY_LOOPBACK ":%u", self->nodes[0].master_port));
    for (size_t i = 0; i < self->arguments->flags.count; i++)
        NY_PUSH(*words, ny_strdup(self->arguments->flags.items[i]));
    if (self->sql_port > 0) NY_PUSH(*words, ny_format("--sql_port=%d", (int)(self->sql_port + (node - self->nodes))));
    NY_PUSH(*words, ny_strdup("--"));
    NY_PUSH(*words, ny_strdup(node->directory));
    NY_PUSH(*words, NULL);
}

/* In a group of its own, so that Ctrl-C reaches it once, through this process. */
static void become_node(const char *program, char *const *words, int log, pid_t parent) {
    (void)signal(SIGTERM, SIG_DFL);
    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
        dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0)
        execv(program, words);
    _exit(NY_EXIT_FAILED);
}

static ny_code start_node(const local_cluster *self, local_node *node, ny_status *status) {
    int log = open(node->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (log < 0) return ny_fail(status, NY_IO_ERROR, "%s: %s", node->log_path, strerror(errno));
    ny_names words = {0};
    list_words(self, node, &words);
    pid_t parent = getpid(), child = fork();
    if (child == 0) become_node(self->program, words.items, log, parent);
    ny_code code = child > 0 ? NY_OK : ny_fail(status, NY_RUNTIME_ERROR, "cannot start a node: %s", strerror(errno));
    node->process = NY_MAX(child, 0);
    node->resting_ms = 0;
    (void)close(log);
    ny_names_free(&words);
    return code;
}

static bool has_just_ended(local_node *node, int *how) {
    if (!node->process || waitpid(node->process, how, WNOHANG) != node->process) return false;
    node->process = 0;
    return true;
}

/* A server's last line is its error. */
static ny_code explain_end(const local_node *node, ny_status *status) {
    char tail[LOG_TAIL_BYTES + 1] = "";
    FILE *log = fopen(node->log_path, "r");
    if (log && fseek(log, -LOG_TAIL_BYTES, SEEK_END) != 0) (void)fseek(log, 0, SEEK_SET);
    size_t size = log ? fread(tail, 1, LOG_TAIL_BYTES, log) : 0;
    if (log) (void)fclose(log);
    const char *error = NULL;
    for (const char *at = tail; at < tail + size; at += strcspn(at, "\n") + 1)
        if (strncmp(at, "Run 'nyala", strlen("Run 'nyala")) != 0)
            error = strncmp(at, "error: ", 7) == 0 ? at + 7 : NULL;
    if (!error) return ny_fail(status, NY_RUNTIME_ERROR, "%s has ended; see %s", node->directory, node->log_path);
    return ny_fail(status, NY_RUNTIME_ERROR, "%s: %.*s", node->directory, (int)strcspn(error, "\n"), error);
}

static ny_code pause_while_all_run(local_cluster *self, ny_status *status) {
    ny_cli_pause(POLL_MS);
    int how = 0;
    for (unsigned i = 0; i < self->count; i++)
        if (has_just_ended(&self->nodes[i], &how)) return explain_end(&self->nodes[i], status);
    return is_interrupted() ? ny_fail(status, NY_ABORTED, "interrupted") : NY_OK;
}

static bool is_served(const local_node *node) {
    ny_address address;
    return ny_served_find_master(ny_os_real(), node->directory, &address);
}

/* One after the other, so that none joins a stranger that has the first one's port. */
static ny_code start_nodes(local_cluster *self, ny_status *status) {
    if (readlink("/proc/self/exe", self->program, sizeof self->program - 1) < 0)
        return ny_fail(status, NY_IO_ERROR, "cannot find this program's file: %s", strerror(errno));
    ny_code code = ny_dir_create(ny_os_real(), self->directory, status);
    for (local_node *node = self->nodes; code == NY_OK && node < self->nodes + self->count; node++) {
        if (is_served(node)) return ny_fail(status, NY_ILLEGAL_STATE, "a server already holds %s", node->directory);
        code = start_node(self, node, status);
        while (code == NY_OK && !is_served(node)) code = pause_while_all_run(self, status);
    }
    return code;
}

/* The last node's, since the user is invited to kill the first. */
static ny_address find_dashboard(const local_cluster *self, const ny_cluster_summary *summary) {
    for (size_t i = 0; i < summary->servers.count; i++)
        if (summary->servers.items[i].master.port == self->nodes[self->count - 1].master_port)
            return summary->servers.items[i].web;
    return (ny_address){0};
}

static bool is_formed(const local_cluster *self, const ny_cluster_summary *summary) {
    unsigned live = 0, staying = 0, voters = 0;
    for (size_t i = 0; i < summary->servers.count; i++) {
        const ny_server_summary *server = &summary->servers.items[i];
        live += server->is_live;
        staying += server->is_live && server->state == NY_IN_SERVICE;
        voters += server->catalog >= NY_CATALOG_FOLLOWER;
    }
    return live >= self->count && voters >= NY_MIN(staying, USUAL_NODES);
}

/* Whatever fails here, only a node that ends, or that does not let this process in, is reason to give up. */
static ny_code await_cluster(local_cluster *self, const char *target, ny_status *status) {
    ny_client *client = NULL;
    ny_code code = NY_OK;
    for (bool has_formed = false; code == NY_OK && !has_formed;) {
        ny_cluster_summary summary = {0};
        status->code = NY_OK;
        ny_client_options options = {.interrupted = ny_interrupt_flag(), .login.credentials_file = self->credentials};
        has_formed = (client || ny_client_open(target, &options, &client, status) == NY_OK) &&
                     ny_client_describe_cluster(client, &summary, status) == NY_OK && is_formed(self, &summary);
        self->dashboard = find_dashboard(self, &summary);
        ny_cluster_summary_free(&summary);
        if (!has_formed && status->code == NY_NOT_AUTHORIZED) code = status->code;
        else if (!has_formed) code = pause_while_all_run(self, status);
    }
    ny_client_close(client);
    return code;
}

static void print_welcome(const local_cluster *self, const char *target) {
    ny_buffer text = {0};
    ny_put_format(&text, "Serving %s at %s\n", self->directory, target);
    if (*self->dashboard.host)
        ny_put_format(&text, "The dashboard is at %s://%s\n", *self->credentials ? "https" : "http",
                      ny_address_format(&self->dashboard).text);
    if (self->sql_port > 0) ny_put_text(&text, "Its SQL ports are at postgresql://");
    for (unsigned i = 0; self->sql_port > 0 && i < self->count; i++)
        ny_put_format(&text, NY_LOOPBACK ":%u%s", (unsigned)self->sql_port + i, i + 1 < self->count ? "," : "/nyala\n");
    ny_put_text(&text, "\n");
    for (const local_node *node = self->nodes; node < self->nodes + self->count; node++)
        ny_put_format(&text, "  " NY_LOOPBACK ":%u  process %d  log %s\n", node->master_port, (int)node->process,
                      node->log_path);
    ny_put_text(&text, "\nTry, in another terminal:\n");
    if (*self->credentials) ny_put_format(&text, "  export NYALA_CREDENTIALS=%s\n", self->credentials);
    ny_put_format(&text,
                  "  C=%s\n"
                  "  nyala sql $C \"create table t (id bigint primary key, s string); insert into t values (1, 'a')\"\n"
                  "  kill -9 %d    # It is started again after %d s.\n"
                  "  nyala sql $C \"select * from t\"\n  nyala cluster status $C\n\nCtrl-C stops all nodes.\n",
                  target, (int)self->nodes[0].process, RESTART_AFTER_MS / 1000);
    ny_buffer printable = {0};
    ny_put_printable_lines(&printable, ny_buffer_slice(&text));
    (void)fputs(ny_buffer_text(&printable), stdout);
    (void)fflush(stdout);
    ny_buffer_free(&printable);
    ny_buffer_free(&text);
}

/* A node that was killed comes back. One that was stopped, or that gave up, does not. */
static void tend_node(const local_cluster *self, local_node *node) {
    int how = 0;
    ny_status status;
    int number = (int)(node - self->nodes) + 1;
    if (has_just_ended(node, &how)) {
        node->resting_ms = WIFSIGNALED(how) ? POLL_MS : 0;
        if (WIFSIGNALED(how)) printf("node%d was ended by signal %d\n", number, WTERMSIG(how));
        else if (WEXITSTATUS(how) == 0) printf("node%d has stopped\n", number);
        else if (explain_end(node, &status) != NY_OK) ny_cli_print_message("error: ", status.message);
    } else if (node->resting_ms > 0 && (node->resting_ms += POLL_MS) > RESTART_AFTER_MS) {
        if (start_node(self, node, &status) == NY_OK)
            printf("node%d runs again, as process %d\n", number, (int)node->process);
        else ny_cli_print_message("error: ", status.message);
    }
    (void)fflush(stdout);
}

static void tend_nodes(local_cluster *self) {
    for (bool goes_on = true; goes_on && !is_interrupted(); ny_cli_pause(POLL_MS)) {
        goes_on = false;
        for (local_node *node = self->nodes; node < self->nodes + self->count; node++) {
            tend_node(self, node);
            goes_on = goes_on || node->process || node->resting_ms > 0;
        }
    }
}

/* Keeps an earlier failure. */
static ny_code stop_nodes(local_cluster *self, ny_code code, ny_status *status) {
    for (unsigned i = 0; i < self->count; i++)
        if (self->nodes[i].process && kill(self->nodes[i].process, SIGTERM) == 0)
            (void)kill(self->nodes[i].process, SIGCONT);
    for (local_node *node = self->nodes; node < self->nodes + self->count; node++) {
        int how = 0;
        while (node->process && waitpid(node->process, &how, 0) < 0 && errno == EINTR) continue;
        if (how != 0 && code == NY_OK) code = explain_end(node, status);
    }
    return code;
}

static ny_exit serve(local_cluster *self) {
    ny_status status;
    char *target = ny_format(NY_SERVER_SCHEME "%s", ny_buffer_text(&self->masters));
    ny_code code = start_nodes(self, &status);
    if (code == NY_OK) code = await_cluster(self, target, &status);
    if (code == NY_OK) {
        print_welcome(self, target);
        tend_nodes(self);
    }
    free(target);
    return stop_nodes(self, code, &status) == NY_OK ? NY_EXIT_OK : ny_cli_failure(&status);
}

static ny_exit run(const ny_arguments *arguments) {
    local_cluster self = {.arguments = arguments, .directory = arguments->operands.items[0]};
    ny_status status;
    ny_code code = self.directory[0] && !strstr(self.directory, "://")
                       ? read_options(&self, &status)
                       : ny_fail(&status, NY_INVALID_ARGUMENT, "give a directory, not '%s'", self.directory);
    ny_exit result = code == NY_OK ? serve(&self) : ny_cli_usage_failure(arguments->command, &status);
    for (unsigned i = 0; i < NODES_MAX; i++) {
        free(self.nodes[i].directory);
        free(self.nodes[i].log_path);
    }
    ny_buffer_free(&self.masters);
    free(self.credentials);
    return result;
}

static const ny_option options[] = {
    {.name = "nodes", .value = "COUNT", .help = "How many (default 3, or as many as DIR has)"},
    {.name = "port",
     .value = "PORT",
     .help = "The first node's master port (default 7051). Each node also takes the port below its own, and the next "
             "node's is 2 higher"},
    {.name = "credentials", .value = "FILE", .help = "Secure it with these, from 'nyala credentials create'"},
    {.name = "memory-limit", .value = "SIZE", .help = "Memory for all nodes together, such as 4GiB"},
};

const ny_command ny_cluster_up_command = {
    .name = "cluster up",
    .operands = "DIR",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Run three nodes on this machine, to try a cluster out",
    .description =
        "Runs 'nyala serve' on DIR/node1, DIR/node2 and so on, joined into a cluster, until Ctrl-C or SIGTERM.\n"
        "The same command brings it back with its tables. Kudu's flags, as --name=value, go to every node;\n"
        "with --sql_port, each node takes the port after the one before.\n",
    .examples = "nyala cluster up demo\n"
                "nyala cluster up demo --nodes 5 --port 17051 --follower_unavailable_considered_failed_sec=5\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .takes_flags = true,
    .run = run,
};
