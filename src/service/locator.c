#include "service/locator.h"

#include <ctype.h>

#include "column/format.h"
#include "os/command.h"
#include "os/file.h"
#include "runtime/log.h"

enum { HOSTS_MAX = 4096, COMMAND_TIMEOUT_MS = 10000, RETRY_MICROS = 60 * 1000 * 1000 };

typedef struct {
    char *host;
    ny_location location;
    uint64_t asked_micros;
} known_host;

struct ny_locator {
    ny_names words;
    ny_mutex mutex; /* Guards the rest. */
    NY_ARRAY(known_host) hosts;
    size_t next_victim;
};

ny_locator *ny_locator_create(const char *command) {
    ny_names words = {0};
    while (*(command += strspn(command, " "))) {
        size_t size = strcspn(command, " ");
        NY_PUSH(words, ny_format("%.*s", (int)size, command));
        command += size;
    }
    if (words.count == 0) return NULL;
    ny_locator *locator = NY_NEW(ny_locator);
    locator->words = words;
    ny_mutex_init(&locator->mutex);
    return locator;
}

void ny_locator_free(ny_locator *locator) {
    if (!locator) return;
    for (size_t i = 0; i < locator->hosts.count; i++) free(locator->hosts.items[i].host);
    free(locator->hosts.items);
    ny_names_free(&locator->words);
    ny_mutex_destroy(&locator->mutex);
    free(locator);
}

static bool has_only(ny_slice text, const char *punctuation) {
    for (size_t i = 0; i < text.size; i++)
        if (!isalnum(text.data[i]) && (text.data[i] == 0 || !strchr(punctuation, text.data[i]))) return false;
    return text.size > 0;
}

static ny_code run_command(const ny_locator *locator, const char *host, ny_location *out, ny_status *status) {
    /* A tablet server names its own host, which must not pass for an option or a path. */
    if (host[0] == '-' || !has_only(ny_slice_of(host), ".-_:%"))
        return ny_fail(status, NY_INVALID_ARGUMENT, "that is no host name");
    char **arguments = NY_NEW_ARRAY(char *, locator->words.count + 2);
    memcpy(arguments, locator->words.items, locator->words.count * sizeof *arguments);
    arguments[locator->words.count] = (char *)host;
    ny_buffer output = {0};
    ny_code code = ny_command_run(arguments, COMMAND_TIMEOUT_MS, sizeof out->text - 1, &output, status);
    ny_slice text = ny_buffer_slice(&output);
    while (text.size && isspace(text.data[text.size - 1])) text.size--;
    while (text.size && isspace(text.data[0])) text = (ny_slice){text.data + 1, text.size - 1};
    if (code == NY_OK && has_only(text, "/._-") && text.data[0] == '/') memcpy(out->text, text.data, text.size);
    else if (code == NY_OK)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "%s is no location, such as /dc1/rack2", ny_quote(text).text);
    ny_buffer_free(&output);
    free(arguments);
    return code;
}

static known_host *find_locked(const ny_locator *locator, const char *host) {
    for (size_t i = 0; i < locator->hosts.count; i++)
        if (strcmp(locator->hosts.items[i].host, host) == 0) return &locator->hosts.items[i];
    return NULL;
}

static known_host *add_locked(ny_locator *locator, const char *host) {
    if (locator->hosts.count < HOSTS_MAX) NY_PUSH(locator->hosts, (known_host){0});
    known_host *known = &locator->hosts.items[locator->next_victim++ % HOSTS_MAX];
    free(known->host);
    known->host = ny_strdup(host);
    return known;
}

ny_location ny_locator_find(ny_locator *locator, const char *host) {
    uint64_t now = ny_os_monotonic_micros(ny_os_real());
    ny_mutex_lock(&locator->mutex);
    known_host *known = find_locked(locator, host);
    ny_location location = known ? known->location : (ny_location){0};
    bool is_answered = known && (*location.text || now < known->asked_micros + RETRY_MICROS);
    ny_mutex_unlock(&locator->mutex);
    if (is_answered) return location;

    ny_status status;
    if (run_command(locator, host, &location, &status) != NY_OK)
        ny_log(NY_LOG_WARNING, "--location_mapping_cmd for %s: %s", ny_quote_text(host).text, status.message);
    ny_mutex_lock(&locator->mutex);
    known = find_locked(locator, host);
    if (!known) known = add_locked(locator, host);
    known->location = location;
    known->asked_micros = now;
    ny_mutex_unlock(&locator->mutex);
    return location;
}
