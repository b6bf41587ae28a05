/* The values of flags. */
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "base/bytes.h"
#include "os/lock.h"
#include "runtime/flag_store.h"

enum { VALUE_BYTES_MAX = 64 << 10 };
enum { FIXED, LIVE };

typedef struct {
    const char *name, *help;
    ny_flag_kind kind;
    bool is_live;
    size_t offset;
    int64_t number, least, most; /* The default of a switch or a number, and its range. */
    const char *text;
} definition;

#define SWITCH(name, value, when, help)                                                                                \
    {#name, help, NY_FLAG_SWITCH, when, offsetof(ny_flags, name), value, 0, 1, NULL},
#define NUMBER(name, value, least, most, when, help)                                                                   \
    {#name, help, NY_FLAG_NUMBER, when, offsetof(ny_flags, name), value, least, most, NULL},
#define TEXT(name, value, help) {#name, help, NY_FLAG_TEXT, FIXED, offsetof(ny_flags, name), 0, 0, 0, value},
static const definition definitions[] = {NY_FLAG_LIST(SWITCH, NUMBER, TEXT)};

/* Kudu's flags that protect something, each with the values that ask for nothing. */
static const struct {
    const char *name, *harmless[2], *lack;
} protections[] = {
    {"encrypt_data_at_rest", {"false"}, "encrypt its files"},
};

typedef struct {
    char *name, *value;
} ignored_flag;

struct ny_flag_store {
    ny_arena texts;
    ny_mutex mutex; /* Guards `ignored`, and orders changes. */
    NY_ARRAY(ignored_flag) ignored;
};

static const definition *find_definition(const char *name) {
    for (size_t i = 0; i < NY_COUNT(definitions); i++)
        if (strcmp(definitions[i].name, name) == 0) return &definitions[i];
    return NULL;
}

ny_flag_kind ny_flag_kind_of(const char *name) {
    const definition *flag = find_definition(name);
    return flag ? flag->kind : ny_kudu_flag_kind(name);
}

static char *copy_text(ny_arena *arena, const char *text) {
    return ny_arena_text(arena, text, strlen(text));
}

char *ny_flag_name(ny_arena *arena, const char *text, size_t size) {
    char *name = ny_arena_text(arena, text, size);
    for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-')) *dash = '_';
    return name;
}

static void store_value(ny_flags *flags, const definition *flag, int64_t number, const char *text) {
    void *field = (char *)flags + flag->offset;
    if (flag->kind == NY_FLAG_SWITCH) *(atomic_bool *)field = number != 0;
    else if (flag->kind == NY_FLAG_NUMBER) *(_Atomic int64_t *)field = number;
    else *(const char **)field = copy_text(&flags->store->texts, text);
}

static ny_flag_report report_of(ny_flags *flags, const definition *flag, ny_arena *arena) {
    void *field = (char *)flags + flag->offset;
    ny_flag_report report = {.name = flag->name, .help = flag->help, .is_live = flag->is_live};
    if (flag->kind == NY_FLAG_TEXT) {
        report.value = ny_flag_shown(arena, flag->name, *(const char **)field);
        report.is_default = strcmp(*(const char **)field, flag->text) == 0;
        return report;
    }
    int64_t number = flag->kind == NY_FLAG_SWITCH ? *(atomic_bool *)field : *(_Atomic int64_t *)field;
    char *digits = ny_format("%" PRId64, number);
    report.value = flag->kind == NY_FLAG_NUMBER ? copy_text(arena, digits) : number ? "true" : "false";
    report.is_default = number == flag->number;
    free(digits);
    return report;
}

ny_flags *ny_flags_create(void) {
    ny_flags *flags = NY_NEW(ny_flags);
    flags->store = NY_NEW(struct ny_flag_store);
    ny_mutex_init(&flags->store->mutex);
    for (size_t i = 0; i < NY_COUNT(definitions); i++)
        store_value(flags, &definitions[i], definitions[i].number, definitions[i].text);
    return flags;
}

void ny_flags_free(ny_flags *flags) {
    if (!flags) return;
    struct ny_flag_store *store = flags->store;
    for (size_t i = 0; i < store->ignored.count; i++) free(store->ignored.items[i].value);
    free(store->ignored.items);
    ny_arena_free(&store->texts);
    ny_mutex_destroy(&store->mutex);
    free(store);
    free(flags);
}

static bool read_switch(const char *value, int64_t *out) {
    static const char *const words[] = {"0", "1", "f", "t", "false", "true", "n", "y", "no", "yes"};
    for (size_t i = 0; i < NY_COUNT(words); i++) {
        *out = (int64_t)(i % 2);
        if (strcasecmp(value, words[i]) == 0) return true;
    }
    return false;
}

/* A leading zero does not mean octal. */
static bool read_number(const char *value, int64_t *out) {
    char *end;
    errno = 0;
    *out = strtoll(value, &end, strncasecmp(value, "0x", 2) == 0 ? 16 : 10);
    return errno == 0 && end != value && *end == '\0';
}

static bool is_fraction(const char *value) {
    char *end;
    (void)strtod(value, &end);
    return end != value && *end == '\0';
}

static ny_code read_value(const char *name, const char *value, int64_t *number, ny_status *status) {
    ny_flag_kind kind = ny_flag_kind_of(name);
    const definition *flag = find_definition(name);
    const char *expected = NULL;
    if (strlen(value) > VALUE_BYTES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--%s must be at most 64 KiB long", name);
    if (kind == NY_FLAG_SWITCH && !read_switch(value, number)) expected = "true or false";
    else if (kind == NY_FLAG_NUMBER && !read_number(value, number)) expected = "a whole number";
    else if (kind == NY_FLAG_FRACTION && !is_fraction(value)) expected = "a number";
    if (expected) return ny_fail(status, NY_INVALID_ARGUMENT, "--%s must be %s, not '%.200s'", name, expected, value);
    if (flag && (*number < flag->least || *number > flag->most))
        return ny_fail(status, NY_INVALID_ARGUMENT, "--%s must be from %" PRId64 " to %" PRId64 ", not %s", name,
                       flag->least, flag->most, value);
    return NY_OK;
}

static ignored_flag *find_ignored(const struct ny_flag_store *store, const char *name) {
    for (size_t i = 0; i < store->ignored.count; i++)
        if (strcmp(store->ignored.items[i].name, name) == 0) return &store->ignored.items[i];
    return NULL;
}

static void remember_ignored(struct ny_flag_store *store, const char *name, const char *value) {
    if (!find_ignored(store, name)) NY_PUSH(store->ignored, (ignored_flag){.name = copy_text(&store->texts, name)});
    ignored_flag *flag = find_ignored(store, name);
    free(flag->value);
    flag->value = ny_strdup(value);
}

ny_code ny_flags_set(ny_flags *flags, const char *name, const char *value, ny_status *status) {
    int64_t number = 0;
    ny_code code = read_value(name, value, &number, status);
    if (code != NY_OK) return code;
    const definition *flag = find_definition(name);
    if (flag) store_value(flags, flag, number, value);
    else if (ny_kudu_flag_kind(name) == NY_FLAG_SWITCH) remember_ignored(flags->store, name, number ? "true" : "false");
    else remember_ignored(flags->store, name, value);
    return NY_OK;
}

ny_code ny_flags_check_protection(const ny_flags *flags, ny_status *status) {
    for (size_t i = 0; i < NY_COUNT(protections); i++) {
        const ignored_flag *given = find_ignored(flags->store, protections[i].name);
        const char *const *harmless = protections[i].harmless;
        if (!given || strcasecmp(given->value, harmless[0]) == 0) continue;
        if (harmless[1] && strcasecmp(given->value, harmless[1]) == 0) continue;
        return ny_fail(status, NY_NOT_SUPPORTED,
                       "--%s=%.200s asks for protection that Nyala cannot give: it does not %s yet", given->name,
                       given->value, protections[i].lack);
    }
    return NY_OK;
}

static bool can_change(const char *name) {
    for (size_t i = 0; i < NY_COUNT(protections); i++)
        if (strcmp(protections[i].name, name) == 0) return false;
    const definition *flag = find_definition(name);
    return !flag || flag->is_live;
}

static const char *shown_value(const ignored_flag *flag, ny_arena *arena) {
    return ny_flag_shown(arena, flag->name, flag->value);
}

ny_code ny_flags_change(ny_flags *flags, const char *name, const char *value, ny_arena *arena, const char **old_value,
                        ny_status *status) {
    name = ny_flag_name(arena, name, strlen(name));
    if (ny_flag_kind_of(name) == NY_FLAG_UNKNOWN) return ny_fail(status, NY_NOT_FOUND, "unknown flag --%.200s", name);
    if (!can_change(name)) return ny_fail(status, NY_ILLEGAL_STATE, "--%s cannot change while the server runs", name);
    const definition *flag = find_definition(name);
    ny_mutex_lock(&flags->store->mutex);
    const ignored_flag *ignored = find_ignored(flags->store, name);
    *old_value = flag ? report_of(flags, flag, arena).value : ignored ? shown_value(ignored, arena) : "";
    ny_code code = ny_flags_set(flags, name, value, status);
    ny_mutex_unlock(&flags->store->mutex);
    return code;
}

void ny_flags_report(ny_flags *flags, ny_arena *arena, ny_flag_reports *out) {
    struct ny_flag_store *store = flags->store;
    for (size_t i = 0; i < NY_COUNT(definitions); i++) NY_PUSH(*out, report_of(flags, &definitions[i], arena));
    ny_mutex_lock(&store->mutex);
    for (size_t i = 0; i < store->ignored.count; i++) {
        const ignored_flag *flag = &store->ignored.items[i];
        NY_PUSH(*out, (ny_flag_report){.name = flag->name, .value = shown_value(flag, arena)});
    }
    ny_mutex_unlock(&store->mutex);
}
