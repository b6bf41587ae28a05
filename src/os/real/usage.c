#include "os/usage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char text[4096];
} file_start;

static void read_start(const char *path, file_start *out) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? 0 : read(descriptor, out->text, sizeof out->text - 1);
    out->text[NY_MAX(size, 0)] = '\0';
    if (descriptor >= 0) (void)close(descriptor);
}

static uint64_t number_after(const file_start *file, const char *label) {
    const char *found = strstr(file->text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static uint64_t to_ms(struct timeval time) {
    return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_usec / 1000;
}

/* The first line is: cpu user nice system idle iowait irq softirq steal. */
static void read_host_times(ny_usage *usage) {
    enum { IDLE = 3, WAITING = 4, COUNT = 8 };
    file_start file;
    read_start("/proc/stat", &file);
    if (strncmp(file.text, "cpu ", 4) != 0) return;
    char *next = file.text + 4;
    for (int i = 0; i < COUNT; i++) {
        uint64_t ms = strtoull(next, &next, 10) * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
        usage->host_total_ms += ms;
        if (i != IDLE && i != WAITING) usage->host_busy_ms += ms;
    }
}

ny_usage ny_usage_read(void) {
    struct rusage own = {0};
    (void)getrusage(RUSAGE_SELF, &own);
    ny_usage usage = {.user_ms = to_ms(own.ru_utime),
                      .system_ms = to_ms(own.ru_stime),
                      .voluntary_switches = (uint64_t)own.ru_nvcsw,
                      .involuntary_switches = (uint64_t)own.ru_nivcsw};
    file_start file;
    read_start("/proc/self/status", &file);
    usage.resident_bytes = number_after(&file, "\nVmRSS:") * NY_KIB;
    usage.thread_count = number_after(&file, "\nThreads:");
    read_start("/proc/meminfo", &file);
    usage.host_memory_bytes = number_after(&file, "MemTotal:") * NY_KIB;
    usage.host_available_bytes = number_after(&file, "MemAvailable:") * NY_KIB;
    read_host_times(&usage);
    return usage;
}

uint64_t ny_volume_of(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 ? facts.st_dev : 0;
}
