#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "os/real/real.h"

void ny_real_give_up(const char *what, int error) {
    (void)fprintf(stderr, "nyala: cannot %s: %s\n", what, strerror(error));
    abort();
}

int ny_real_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *context) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < NY_COUNT(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) return error;
    char short_name[NY_THREAD_NAME_BYTES];
    (void)snprintf(short_name, sizeof short_name, "%s", name);
    (void)pthread_setname_np(*thread, short_name);
    return 0;
}

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    NY_ASSERT(clock_gettime(clock, &time) == 0);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static int64_t wall_micros(ny_os *os) {
    (void)os;
    return read_clock(CLOCK_REALTIME);
}

static uint64_t monotonic_micros(ny_os *os) {
    (void)os;
    return (uint64_t)read_clock(CLOCK_MONOTONIC);
}

static void random_bytes(ny_os *os, void *bytes, size_t size) {
    (void)os;
    int error = uv_random(NULL, NULL, bytes, size, 0, NULL);
    if (error) ny_real_give_up("get random bytes", -error);
}

static void wait_natively(ny_condition *condition, ny_mutex *mutex) {
    NY_ASSERT(pthread_cond_wait(&condition->native, mutex) == 0); // NOLINT(cert-con36-c,cert-con54-cpp,bugprone-spur*)
}

/* Reads up to two leading numbers; "max", like a missing file, gives 0. */
static void read_numbers(const char *directory, const char *name, uint64_t numbers[2]) {
    char text[64] = "", *end = NULL, *path = ny_format("%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    free(path);
    if (file && !fgets(text, sizeof text, file)) text[0] = '\0';
    if (file) (void)fclose(file);
    numbers[0] = strtoull(text, &end, 10);
    numbers[1] = strtoull(end, NULL, 10);
}

/* libuv knows only version 1 of control groups. In version 2, every ancestor's limit counts. */
static void apply_control_group_limits(ny_os *os) {
    char line[1024] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return;
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) found = strncmp(line, "0::/", 4) == 0;
    (void)fclose(file);
    if (!found) return;
    static const char root[] = "/sys/fs/cgroup";
    char *group = ny_format("%s%.*s", root, (int)strcspn(line + 3, "\n"), line + 3);
    for (; strlen(group) >= strlen(root); *strrchr(group, '/') = '\0') {
        uint64_t memory[2], cpu[2];
        read_numbers(group, "memory.max", memory);
        read_numbers(group, "cpu.max", cpu);
        if (memory[0]) os->memory_bytes = NY_MIN(os->memory_bytes, memory[0]);
        if (cpu[0] && cpu[1]) os->core_count = (unsigned)NY_MIN(os->core_count, (cpu[0] + cpu[1] - 1) / cpu[1]);
    }
    free(group);
}

static void prepare_descriptors(void) {
    /* Were standard output closed, a database file could take its number and receive what is printed. */
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++)
        if (fcntl(number, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0) ny_real_give_up("open /dev/null", errno);
    /* Many segments stay open, and the usual soft limit is only 1,024. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

static ny_os machine = {
    .files = &ny_real_files,
    .wall_micros = wall_micros,
    .monotonic_micros = monotonic_micros,
    .random_bytes = random_bytes,
    .create_pool = ny_real_create_pool,
    .create_loop = ny_real_create_loop,
    .wait = wait_natively,
};

static void inspect_machine(void) {
    prepare_descriptors();
    machine.core_count = uv_available_parallelism();
    uint64_t total = uv_get_total_memory(), allowed = uv_get_constrained_memory();
    machine.memory_bytes = allowed ? NY_MIN(total, allowed) : total;
    apply_control_group_limits(&machine);
}

ny_os *ny_os_real(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    NY_ASSERT(pthread_once(&once, inspect_machine) == 0);
    return &machine;
}
