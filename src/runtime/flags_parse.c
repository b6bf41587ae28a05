/* The syntax of gflags: command lines, flag files and environment variables. */
#include "base/list.h"
#include "os/file.h"
#include "runtime/flag_store.h"
#include "runtime/log.h"

/* The second also ends a cycle. */
enum { FILE_BYTES_MAX = 1 << 20, INCLUDES_MAX = 64 };

typedef struct {
    ny_flags *flags;
    ny_os *os;
    ny_arena arena;
    NY_ARRAY(const char *) unknown, excused;
    unsigned include_count;
    bool has_seen_secret; /* What makes no sense after one may be the rest of it, so it is not quoted. */
} parser;

typedef struct {
    const char *name;
    const char *value; /* NULL if the word has none. */
    ny_flag_kind kind;
} setting;

typedef ny_code list_item_fn(parser *state, const char *item, ny_status *status);
static list_item_fn read_file, read_variable, try_variable, excuse;

/* The flags that steer the parser. Each takes a list with commas. */
static list_item_fn *directive_of(const char *name) {
    if (strcmp(name, "flagfile") == 0) return read_file;
    if (strcmp(name, "fromenv") == 0) return read_variable;
    if (strcmp(name, "tryfromenv") == 0) return try_variable;
    return strcmp(name, "undefok") == 0 ? excuse : NULL;
}

static ny_flag_kind kind_of(const char *name) {
    return directive_of(name) ? NY_FLAG_TEXT : ny_flag_kind_of(name);
}

static ny_code apply(parser *state, const char *name, const char *value, ny_status *status) {
    list_item_fn *directive = directive_of(name);
    state->has_seen_secret |= ny_flag_is_secret(name);
    if (!directive) return ny_flags_set(state->flags, name, value, status);
    ny_code code = NY_OK;
    for (ny_slice item; code == NY_OK && ny_list_next(&value, ",", &item);)
        code = directive(state, ny_arena_text(&state->arena, item.data, item.size), status);
    return code;
}

/* The word begins with a dash. */
static setting split_word(parser *state, const char *word) {
    word += word[1] == '-' ? 2 : 1;
    size_t size = strcspn(word, "=");
    setting found = {.name = ny_flag_name(&state->arena, word, size), .value = word[size] ? word + size + 1 : NULL};
    found.kind = kind_of(found.name);
    if (found.value) return found;
    if (found.kind == NY_FLAG_SWITCH) found.value = "true";
    if (found.kind == NY_FLAG_UNKNOWN && strncmp(found.name, "no", 2) == 0 && kind_of(found.name + 2) == NY_FLAG_SWITCH)
        return (setting){found.name + 2, "false", NY_FLAG_SWITCH};
    return found;
}

static ny_code count_include(parser *state, ny_status *status) {
    if (++state->include_count <= INCLUDES_MAX) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "flags include others more than %d times; is there a cycle?",
                   INCLUDES_MAX);
}

static const char *quotable(const parser *state, const char *text) {
    return state->has_seen_secret ? NY_REDACTED : text;
}

static ny_code read_line(parser *state, const char *path, const char *line, ny_status *status) {
    line += strspn(line, " \t");
    if (!line[0] || line[0] == '#') return NY_OK;
    if (line[0] != '-')
        return ny_fail(status, NY_INVALID_ARGUMENT, "expected --name=value, not '%.200s'", quotable(state, line));
    setting found = split_word(state, line);
    if (found.kind == NY_FLAG_UNKNOWN) {
        ny_log(NY_LOG_WARNING, "%s: unknown flag --%s is ignored", path, found.name);
        return NY_OK;
    }
    if (!found.value) return ny_fail(status, NY_INVALID_ARGUMENT, "--%s needs a value, after '='", found.name);
    return apply(state, found.name, found.value, status);
}

static ny_code read_file(parser *state, const char *path, ny_status *status) {
    ny_buffer contents = {0};
    ny_code code = count_include(state, status);
    if (code == NY_OK) code = ny_path_read_all(state->os, path, FILE_BYTES_MAX, &contents, status);
    const char *text = ny_buffer_text(&contents);
    if (code == NY_OK && strlen(text) != contents.size)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "%s is not a flag file: it holds a zero byte", path);
    for (size_t number = 1; code == NY_OK && *text; number++) {
        size_t size = strcspn(text, "\r\n");
        code = read_line(state, path, ny_arena_text(&state->arena, text, size), status);
        if (code != NY_OK && state->include_count <= INCLUDES_MAX)
            ny_status_prefix(status, "%s, line %zu", path, number);
        text += size;
        text += *text == '\r';
        text += *text == '\n';
    }
    ny_buffer_free(&contents);
    return code;
}

static ny_code take_variable(parser *state, const char *item, bool is_needed, ny_status *status) {
    const char *name = ny_flag_name(&state->arena, item, strlen(item));
    if (kind_of(name) == NY_FLAG_UNKNOWN) {
        NY_PUSH(state->unknown, name);
        return NY_OK;
    }
    char *variable = ny_format("FLAGS_%s", name);
    const char *value = getenv(variable);
    free(variable);
    if (!value) return is_needed ? ny_fail(status, NY_INVALID_ARGUMENT, "--fromenv: FLAGS_%s is not set", name) : NY_OK;
    ny_code code = directive_of(name) ? count_include(state, status) : NY_OK;
    return code == NY_OK ? apply(state, name, value, status) : code;
}

static ny_code read_variable(parser *state, const char *item, ny_status *status) {
    return take_variable(state, item, true, status);
}

static ny_code try_variable(parser *state, const char *item, ny_status *status) {
    return take_variable(state, item, false, status);
}

static ny_code excuse(parser *state, const char *item, ny_status *status) {
    (void)status;
    NY_PUSH(state->excused, ny_flag_name(&state->arena, item, strlen(item)));
    return NY_OK;
}

static bool is_excused(const parser *state, const char *name) {
    for (size_t i = 0; i < state->excused.count; i++) {
        const char *excused = state->excused.items[i];
        if (strcmp(name, excused) == 0 || (strncmp(name, "no", 2) == 0 && strcmp(name + 2, excused) == 0)) return true;
    }
    return false;
}

/* *stray is the first word that is neither a flag nor a value. */
static ny_code read_words(parser *state, size_t count, const char *const *words, const char **stray,
                          ny_status *status) {
    ny_code code = NY_OK;
    bool flags_ended = false;
    for (size_t i = 0; code == NY_OK && i < count; i++) {
        if (flags_ended || words[i][0] != '-' || !words[i][1]) {
            if (!*stray) *stray = words[i];
            continue;
        }
        flags_ended = strcmp(words[i], "--") == 0;
        if (flags_ended) continue;
        setting found = split_word(state, words[i]);
        if (found.kind == NY_FLAG_UNKNOWN) NY_PUSH(state->unknown, found.name);
        else if (found.value || i + 1 < count)
            code = apply(state, found.name, found.value ? found.value : words[++i], status);
        else code = ny_fail(status, NY_INVALID_ARGUMENT, "--%s needs a value", found.name);
    }
    return code;
}

ny_code ny_flags_parse(ny_flags *flags, ny_os *os, size_t word_count, const char *const *words, ny_status *status) {
    parser state = {.flags = flags, .os = os};
    const char *stray = NULL;
    ny_code code = read_words(&state, word_count, words, &stray, status);
    for (size_t i = 0; code == NY_OK && i < state.unknown.count; i++)
        if (!is_excused(&state, state.unknown.items[i]))
            code = ny_fail(status, NY_INVALID_ARGUMENT, "unknown flag --%.200s", state.unknown.items[i]);
    if (code == NY_OK && stray)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "unexpected argument '%.200s'", quotable(&state, stray));
    if (code == NY_OK) code = ny_flags_check_protection(flags, status);
    free(state.unknown.items);
    free(state.excused.items);
    ny_arena_free(&state.arena);
    return code;
}
