#include "auth/ranger/resource.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

#include "base/ascii.h"
#include "column/format.h"
#include "column/utf8.h"

/* Beyond Unicode, so no name holds them. */
enum { ANY_RUN = 0x200000, ANY_ONE, THE_USER, BROKEN_BYTES = 0x300000 };

const char *const ny_level_names[NY_LEVELS] = {"database", "table", "column"};

static locale_t unicode;
static void load_unicode(void) {
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static uint32_t take_folded_char(ny_slice *text) {
    size_t size = ny_utf8_char_bytes(*text);
    uint32_t code = text->data[0];
    if (size > 1) code &= 0xffU >> (size + 1);
    for (size_t i = 1; i < size; i++) code = code << 6 | (text->data[i] & 0x3fU);
    *text = ny_text_after(*text, NY_MAX(size, 1));
    if (size == 0) return BROKEN_BYTES + code;
    if (size == 1) return ny_text_is_letter((uint8_t)code) ? code | 0x20 : code;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unicode);
    return unicode ? towlower_l(towupper_l(code, unicode), unicode) : code; /* Both ways, as Java compares. */
}

static uint32_t *alloc_chars(ny_arena *arena, ny_slice text) {
    return ny_arena_alloc(arena, (text.size + 1) * sizeof(uint32_t));
}

ny_folded ny_fold(const char *text, ny_arena *arena) {
    ny_slice rest = ny_slice_of(text);
    uint32_t *chars = alloc_chars(arena, rest);
    size_t count = 0;
    while (rest.size) chars[count++] = take_folded_char(&rest);
    return (ny_folded){chars, count};
}

static ny_folded compile_pattern(const char *text, ny_arena *arena) {
    ny_slice rest = ny_slice_of(text);
    uint32_t *chars = alloc_chars(arena, rest);
    size_t count = 0;
    while (rest.size) {
        if (ny_text_take(&rest, "\\\\")) chars[count++] = '\\';
        else if (ny_text_take(&rest, "\\{")) chars[count++] = '{';
        else if (ny_text_take(&rest, "{USER}")) chars[count++] = THE_USER;
        else if (ny_text_take(&rest, "*")) chars[count++] = ANY_RUN;
        else if (ny_text_take(&rest, "?")) chars[count++] = ANY_ONE;
        else chars[count++] = take_folded_char(&rest);
    }
    return (ny_folded){chars, count};
}

/* Moves *at past what one mark or character of a pattern stands for. */
static bool step(uint32_t wanted, ny_folded name, size_t *at, ny_folded user) {
    size_t size = wanted == THE_USER ? user.count : 1;
    if (size > name.count - *at) return false;
    if (wanted == THE_USER) {
        if (size && memcmp(name.chars + *at, user.chars, size * sizeof *user.chars) != 0) return false;
    } else if (wanted != ANY_ONE && wanted != name.chars[*at]) {
        return false;
    }
    *at += size;
    return true;
}

/* Only the last * is ever retried, so the time is at most the product of the lengths. */
static bool pattern_matches(ny_folded pattern, ny_folded name, ny_folded user) {
    size_t next = 0, at = 0, after_run = 0, run_end = 0;
    while (next < pattern.count || at < name.count) {
        if (next < pattern.count && pattern.chars[next] == ANY_RUN) {
            after_run = ++next;
            run_end = at;
        } else if (next < pattern.count && step(pattern.chars[next], name, &at, user)) {
            next++;
        } else {
            if (after_run == 0 || run_end == name.count) return false;
            next = after_run;
            at = ++run_end;
        }
    }
    return true;
}

static bool is_everything(const ny_resource_level *level) {
    return level->pattern_count == 0 && !level->has_expression;
}

static ny_truth level_matches(const ny_resource_level *level, ny_folded name, ny_folded user) {
    if (is_everything(level)) return ny_truth_of(!level->is_excludes);
    if (name.count == 1 && name.chars[0] == '*') return NY_NO; /* Ranger takes this name for all names. */
    ny_truth found = level->has_expression ? NY_MAYBE : NY_NO;
    for (size_t i = 0; i < level->pattern_count && found != NY_YES; i++)
        if (pattern_matches(level->patterns[i], name, user)) found = NY_YES;
    return level->is_excludes ? ny_not(found) : found;
}

ny_truth ny_resource_relate(const ny_resource *resource, const ny_target *target, ny_folded user, ny_relation *how) {
    *how = resource->depth < target->depth ? NY_IS_ABOVE : NY_IS_TARGET;
    ny_truth related = ny_truth_of(resource->depth > 0);
    for (unsigned i = 0; i < resource->depth && related != NY_NO; i++) {
        const ny_resource_level *level = &resource->levels[i];
        if (i < target->depth) related = ny_both(related, level_matches(level, target->names[i], user));
        else if (!is_everything(level)) *how = NY_IS_BELOW;
        else if (level->is_excludes) related = NY_NO;
    }
    return related;
}

static bool any_holds(ny_name_set values, const char *part) {
    for (size_t i = 0; i < values.count; i++)
        if (strstr(values.items[i], part)) return true;
    return false;
}

static int level_breadth(ny_name_set values, bool is_excludes, bool is_recursive) {
    if (values.count == 0) return 0;
    if (ny_name_set_has(values, "*") || ny_name_set_has(values, "")) return 25;
    int wildcards = any_holds(values, "*") ? 10 : any_holds(values, "?") ? 5 : 0;
    return wildcards + 5 * is_excludes + 5 * is_recursive;
}

static void read_level(ny_json_reader *reader, const json_t *object, const ny_resource_rules *rules,
                       ny_resource *resource) {
    const char *key = ny_level_names[resource->depth];
    bool is_bare = json_is_array(json_object_get(object, key));
    const json_t *parts = is_bare ? NULL : ny_json_member(reader, object, key, JSON_OBJECT);
    ny_name_set values = is_bare ? ny_name_set_read(reader, object, key) : ny_name_set_read(reader, parts, "values");
    if (values.count == 0) ny_json_fail(reader, "the %s has no 'values'; write [\"*\"] for all", key);
    int known = !!json_object_get(parts, "values") + !!json_object_get(parts, "isExcludes") +
                !!json_object_get(parts, "isRecursive");
    if (json_object_size(parts) > (size_t)known)
        ny_json_note(reader, "a %s has members beside 'values', 'isExcludes' and 'isRecursive', which have no effect",
                     key);

    ny_resource_level *level = &resource->levels[resource->depth++];
    level->is_excludes = ny_json_flag(reader, parts, "isExcludes", false);
    resource->breadth += level_breadth(values, level->is_excludes, ny_json_flag(reader, parts, "isRecursive", false));
    for (size_t i = 0; i < values.count; i++)
        if (values.items[i][0] && values.items[i][strspn(values.items[i], "*")] == 0) return;

    resource->is_dynamic |= any_holds(values, "\\") || any_holds(values, "}");
    ny_folded *patterns = ny_json_alloc(reader, values.count, sizeof *patterns);
    level->patterns = patterns;
    for (size_t i = 0; i < values.count; i++) {
        const char *value = values.items[i];
        if (strstr(value, "${{") || (rules->has_owner_macro && strstr(value, "{OWNER}"))) level->has_expression = true;
        else if (*value) patterns[level->pattern_count++] = compile_pattern(value, reader->arena);
    }
}

ny_resource ny_resource_read(ny_json_reader *reader, json_t *object, const ny_resource_rules *rules) {
    ny_resource resource = {0};
    while (resource.depth < NY_LEVELS && json_object_get(object, ny_level_names[resource.depth]))
        read_level(reader, object, rules, &resource);
    if (resource.depth > 0 && resource.depth == json_object_size(object)) return resource;
    if (!rules->allows_other_kinds)
        ny_json_fail(reader, "resources must be a 'database', perhaps with a 'table', and then perhaps a 'column'");
    return (ny_resource){0};
}
