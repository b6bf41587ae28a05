#include "runtime/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "os/lock.h"
#include "os/os.h"

static const char *const level_names[] = {
    [NY_LOG_ERROR] = "error", [NY_LOG_WARNING] = "warning", [NY_LOG_INFO] = "info", [NY_LOG_DEBUG] = "debug"};

static _Atomic ny_log_level level_set;

void ny_log_set_level(ny_log_level level) {
    level_set = level;
}

static bool is_wanted(ny_log_level level) {
    if (level <= level_set) return true;
    const char *wanted = getenv("NYALA_LOG");
    for (size_t i = level; wanted && i < NY_COUNT(level_names); i++)
        if (strcmp(wanted, level_names[i]) == 0) return true;
    return false;
}

static void put_time(ny_buffer *line) {
    int64_t micros = ny_os_wall_micros(ny_os_real());
    time_t seconds = micros / 1000000;
    struct tm parts;
    char text[32];
    if (gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%FT%T", &parts))
        ny_put_format(line, "%s.%06dZ ", text, (int)(micros % 1000000));
}

/* A ring of the latest lines. */
static struct {
    ny_mutex mutex;
    uint64_t written_bytes;
    uint8_t bytes[128 * NY_KIB];
} recent = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void remember(const ny_buffer *line) {
    ny_mutex_lock(&recent.mutex);
    for (size_t i = 0; i < line->size; i++) recent.bytes[recent.written_bytes++ % sizeof recent.bytes] = line->data[i];
    ny_mutex_unlock(&recent.mutex);
}

void ny_log_copy_recent(ny_buffer *out) {
    ny_mutex_lock(&recent.mutex);
    uint64_t at = recent.written_bytes - NY_MIN(recent.written_bytes, sizeof recent.bytes);
    bool is_whole = at == 0;
    for (; at < recent.written_bytes; at++) {
        uint8_t byte = recent.bytes[at % sizeof recent.bytes];
        if (is_whole) ny_put_u8(out, byte);
        is_whole |= byte == '\n';
    }
    ny_mutex_unlock(&recent.mutex);
}

void ny_log(ny_log_level level, const char *format, ...) {
    if (!is_wanted(level)) return;
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    ny_buffer line = {0};
    put_time(&line);
    ny_put_format(&line, "%s: ", level_names[level]);
    for (const uint8_t *at = (const uint8_t *)message; *at; at++) {
        if (*at < ' ' || *at == 0x7f) ny_put_format(&line, "\\x%02x", *at);
        else ny_put_u8(&line, *at);
    }
    ny_put_u8(&line, '\n');
    (void)fwrite(line.data, 1, line.size, stderr);
    remember(&line);
    ny_buffer_free(&line);
}
