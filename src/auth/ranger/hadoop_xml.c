#include "auth/ranger/hadoop_xml.h"

#include <expat.h>
#include <limits.h>

enum { NAME, VALUE, FINAL, FIELDS };
enum { SUBSTITUTIONS_MAX = 20 }; /* As in Hadoop. It ends a value that names itself. */

static const char *const field_names[FIELDS] = {"name", "value", "final"};

typedef struct {
    ny_hadoop_config *config;
    XML_Parser parser;
    const char *problem;
    size_t depth, field; /* FIELDS outside one. */
    ny_buffer fields[FIELDS];
} reader;

static size_t field_named(const char *name) {
    size_t field = 0;
    while (field < FIELDS && strcmp(name, field_names[field]) != 0) field++;
    return field;
}

static void refuse(reader *state, const char *problem) {
    if (!state->problem) state->problem = problem;
    XML_StopParser(state->parser, XML_FALSE);
}

static void begin_element(void *context, const char *name, const char **attributes) {
    reader *state = context;
    if (state->depth++ == 0 && strcmp(name, "configuration") != 0) refuse(state, "it must begin with <configuration>");
    if (strstr(name, ":include")) refuse(state, "XInclude is not supported; put those properties here");
    state->field = field_named(name);
    if (state->field < FIELDS) state->fields[state->field].size = 0;
    if (strcmp(name, "property") != 0) return;
    for (size_t i = 0; i < FIELDS; i++) state->fields[i].size = 0;
    for (; attributes[0]; attributes += 2) {
        size_t field = field_named(attributes[0]);
        if (field < FIELDS) ny_put_text(&state->fields[field], attributes[1]);
    }
}

static void add_text(void *context, const char *text, int size) {
    reader *state = context;
    if (state->field < FIELDS) ny_put_bytes(&state->fields[state->field], text, (size_t)size);
}

static const char *keep_trimmed(ny_arena *arena, ny_buffer *buffer) {
    static const char spaces[] = " \t\r\n";
    const char *text = ny_buffer_text(buffer);
    text += strspn(text, spaces);
    size_t size = strlen(text);
    while (size && strchr(spaces, text[size - 1])) size--;
    return ny_arena_text(arena, text, size);
}

static void end_element(void *context, const char *name) {
    reader *state = context;
    state->depth--;
    state->field = FIELDS;
    if (strcmp(name, "property") != 0) return;
    ny_arena *arena = &state->config->arena;
    ny_hadoop_property property = {keep_trimmed(arena, &state->fields[NAME]),
                                   keep_trimmed(arena, &state->fields[VALUE]),
                                   strcmp(keep_trimmed(arena, &state->fields[FINAL]), "true") == 0};
    NY_PUSH(state->config->properties, property);
    for (size_t i = 0; i < FIELDS; i++) state->fields[i].size = 0;
}

static int refuse_entity(XML_Parser parser, const char *context, const char *base, const char *system_id,
                         const char *public_id) {
    (void)parser, (void)context, (void)base, (void)system_id, (void)public_id;
    return XML_STATUS_ERROR;
}

ny_code ny_hadoop_config_parse(ny_hadoop_config *config, ny_slice xml, ny_status *status) {
    if (xml.size > INT_MAX) return ny_fail(status, NY_INVALID_ARGUMENT, "it is too large");
    reader state = {.config = config, .parser = XML_ParserCreate(NULL), .field = FIELDS};
    NY_ASSERT(state.parser);
    XML_SetUserData(state.parser, &state);
    XML_SetElementHandler(state.parser, begin_element, end_element);
    XML_SetCharacterDataHandler(state.parser, add_text);
    XML_SetExternalEntityRefHandler(state.parser, refuse_entity);
    ny_code code = NY_OK;
    if (XML_Parse(state.parser, (const char *)xml.data, (int)xml.size, XML_TRUE) != XML_STATUS_OK)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "line %lu: %s", XML_GetCurrentLineNumber(state.parser),
                       state.problem ? state.problem : XML_ErrorString(XML_GetErrorCode(state.parser)));
    XML_ParserFree(state.parser);
    for (size_t i = 0; i < FIELDS; i++) ny_buffer_free(&state.fields[i]);
    return code;
}

static const char *find(const ny_hadoop_config *config, const char *name) {
    const char *value = NULL;
    for (size_t i = 0; i < config->properties.count; i++) {
        const ny_hadoop_property *property = &config->properties.items[i];
        if (strcmp(property->name, name) != 0) continue;
        value = property->value;
        if (property->is_final) break;
    }
    return value;
}

const char *ny_hadoop_config_get(ny_hadoop_config *config, const char *name) {
    const char *value = find(config, name);
    if (!value) return "";
    for (int i = 0; i < SUBSTITUTIONS_MAX; i++) {
        const char *start = strstr(value, "${"), *end = start ? strchr(start, '}') : NULL;
        if (!end) break;
        const char *key = ny_arena_text(&config->arena, start + 2, (size_t)(end - start - 2));
        const char *replacement = strncmp(key, "env.", 4) == 0 ? getenv(key + 4) : find(config, key);
        if (!replacement) break;
        char *replaced = ny_format("%.*s%s%s", (int)(start - value), value, replacement, end + 1);
        value = ny_arena_text(&config->arena, replaced, strlen(replaced));
        free(replaced);
    }
    return value;
}

void ny_hadoop_config_free(ny_hadoop_config *config) {
    ny_arena_free(&config->arena);
    free(config->properties.items);
    *config = (ny_hadoop_config){0};
}
