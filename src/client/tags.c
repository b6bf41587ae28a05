#include "client/tags.h"

#include "catalog/companion.h"
#include "client/companion.h"
#include "column/format.h"

/* Tables as their companions, which have the tags. */
typedef NY_ARRAY(const ny_table *) companions;

static void companions_free(companions *list) {
    for (size_t i = 0; i < list->count; i++) ny_table_release(list->items[i]);
    free((void *)list->items);
}

static ny_code add_companion(ny_client *client, const char *table_name, companions *list, ny_status *status) {
    const ny_table *companion = NULL;
    ny_code code = ny_client_open_companion(client, table_name, "tags", &companion, status);
    bool is_new = code == NY_OK;
    for (size_t i = 0; is_new && i < list->count; i++) is_new = !ny_id_equal(&list->items[i]->id, &companion->id);
    if (is_new) NY_PUSH(*list, companion);
    else ny_table_release(companion);
    return code;
}

static ny_code open_companions(ny_client *client, const char *const *table_names, size_t count, companions *out,
                               ny_status *status) {
    ny_names all = {0};
    ny_code code = count ? NY_OK : ny_client_list_tables(client, &all, status);
    for (size_t i = 0; code == NY_OK && i < count; i++) code = add_companion(client, table_names[i], out, status);
    for (size_t i = 0; code == NY_OK && i < all.count; i++) {
        code = add_companion(client, all.items[i], out, status);
        if (code == NY_NOT_FOUND) code = NY_OK; /* It has been dropped meanwhile. */
    }
    ny_names_free(&all);
    return code;
}

ny_code ny_client_list_tags(ny_client *client, const char *table_name, ny_listed_tags *out, ny_status *status) {
    companions tables = {0};
    ny_code code = open_companions(client, &table_name, table_name != NULL, &tables, status);
    for (size_t i = 0; code == NY_OK && i < tables.count; i++) {
        const ny_table *table = tables.items[i];
        for (const ny_tag *tag = table->tags; tag < table->tags + table->tag_count; tag++)
            NY_PUSH(*out, (ny_listed_tag){ny_companion_base_name(table->name), ny_strdup(tag->name), tag->position});
    }
    companions_free(&tables);
    return code;
}

void ny_listed_tags_free(ny_listed_tags *tags) {
    for (size_t i = 0; i < tags->count; i++) {
        free(tags->items[i].table_name);
        free(tags->items[i].name);
    }
    free(tags->items);
    *tags = (ny_listed_tags){0};
}

ny_code ny_client_find_tag(ny_client *client, const char *table_name, const char *name, ny_timestamp *position,
                           ny_status *status) {
    ny_listed_tags tags = {0};
    const ny_listed_tag *found = NULL;
    ny_code code = ny_client_list_tags(client, table_name, &tags, status);
    for (size_t i = 0; code == NY_OK && i < tags.count; i++) {
        const ny_listed_tag *tag = &tags.items[i];
        if (strcmp(tag->name, name) != 0) continue;
        if (found && found->position != tag->position)
            code = ny_fail(status, NY_INVALID_ARGUMENT,
                           "tables %s and %s have tag %s at different times; read each FOR SYSTEM_TIME AS OF TAG %s",
                           found->table_name, tag->table_name, name, name);
        found = tag;
    }
    if (code == NY_OK && found) *position = found->position;
    else if (code == NY_OK && table_name)
        code = ny_fail(status, NY_NOT_FOUND, "table %s has no tag %s; see SHOW TAGS", table_name,
                       ny_quote_text(name).text);
    else if (code == NY_OK)
        code = ny_fail(status, NY_NOT_FOUND, "no table has the tag %s; see SHOW TAGS", ny_quote_text(name).text);
    ny_listed_tags_free(&tags);
    return code;
}

static ny_code blame(const ny_table *companion, ny_code code, ny_status *status) {
    char *table_name = ny_companion_base_name(companion->name);
    if (code != NY_OK) ny_status_prefix(status, "table %s", table_name);
    free(table_name);
    return code;
}

/* A position of 0 drops the tag. */
static ny_code put_tag(ny_client *client, const ny_table *companion, const char *name, ny_timestamp position,
                       bool replaces, ny_status *status) {
    ny_arena arena = {0};
    ny_alter_step steps[2];
    uint32_t count = 0;
    if (replaces || !position) steps[count++] = ny_tag_drop_step(name, &arena);
    if (position) steps[count++] = ny_tag_step(name, position, &arena);
    ny_code code = ny_client_alter_companion(client, companion, steps, count, status);
    ny_arena_free(&arena);
    return blame(companion, code, status);
}

static ny_code check_history(ny_client *client, const ny_table *companion, ny_timestamp position, ny_status *status) {
    const ny_table *current = NULL;
    bool has_expired = false;
    ny_code code = ny_client_open_table(client, companion->name, &current, status);
    /* The snapshot is past the position, so that nothing is stamped below that any more. */
    if (code == NY_OK)
        code = ny_client_probe_history(client, current, position, NY_MAX(ny_companion_now(current), position + 1),
                                       &has_expired, status);
    ny_table_release(current);
    if (has_expired)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "its history at %s has expired",
                       ny_instant_name(ny_timestamp_micros(position)).text);
    return blame(companion, code, status);
}

/* Leaves in the list those that are to get the tag. */
static ny_code choose_tables(const ny_tag_request *request, companions *tables, ny_status *status) {
    for (size_t i = 0; request->clash == NY_TAG_MUST_BE_NEW && i < tables->count; i++)
        if (ny_table_find_tag(tables->items[i], request->name))
            return blame(tables->items[i], ny_fail(status, NY_ALREADY_PRESENT, "tag %s already exists", request->name),
                         status);
    size_t kept = 0;
    for (size_t i = 0; i < tables->count; i++) {
        const ny_table *table = tables->items[i];
        if (request->clash == NY_TAG_KEEPS_OLD && ny_table_find_tag(table, request->name)) ny_table_release(table);
        else tables->items[kept++] = table;
    }
    tables->count = kept;
    return NY_OK;
}

/* The companions are from before the request, and so say what each table had. */
static void take_back(ny_client *client, const char *name, const companions *tables, size_t count, ny_status *cause) {
    bool is_whole = true;
    for (size_t i = 0; i < count; i++) {
        ny_status failure;
        const ny_tag *old = ny_table_find_tag(tables->items[i], name);
        is_whole &= put_tag(client, tables->items[i], name, old ? old->position : 0, true, &failure) == NY_OK;
    }
    if (!is_whole) ny_status_prefix(cause, "some tables may have the tag all the same (see SHOW TAGS)");
}

/* History may expire until a tag is in place, so only the check after that counts. One before it spares an old tag. */
static ny_code tag_tables(ny_client *client, const ny_tag_request *request, const companions *tables,
                          ny_status *status) {
    bool replaces = request->clash == NY_TAG_REPLACES_OLD;
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && replaces && i < tables->count; i++)
        code = check_history(client, tables->items[i], request->position, status);
    size_t tagged_count = 0;
    while (code == NY_OK && tagged_count < tables->count) {
        code = put_tag(client, tables->items[tagged_count], request->name, request->position, replaces, status);
        tagged_count += code == NY_OK || code == NY_NETWORK_ERROR || code == NY_TIMED_OUT || code == NY_ABORTED;
    }
    for (size_t i = 0; code == NY_OK && i < tables->count; i++)
        code = check_history(client, tables->items[i], request->position, status);
    if (code != NY_OK) take_back(client, request->name, tables, tagged_count, status);
    return code;
}

ny_code ny_client_create_tag(ny_client *client, ny_tag_request *request, ny_status *status) {
    companions tables = {0};
    ny_code code = ny_tag_check_name(request->name, status);
    if (code == NY_OK) code = open_companions(client, request->table_names, request->table_count, &tables, status);
    if (code == NY_OK && tables.count == 0) code = ny_fail(status, NY_NOT_FOUND, "there are no tables to tag");
    if (code == NY_OK) code = choose_tables(request, &tables, status);
    if (code == NY_OK && !request->position) request->position = ny_client_snapshot(client);
    if (code == NY_OK) code = tag_tables(client, request, &tables, status);
    request->changed_count = code == NY_OK ? tables.count : 0;
    companions_free(&tables);
    return code;
}

ny_code ny_client_drop_tag(ny_client *client, ny_tag_request *request, ny_status *status) {
    companions tables = {0};
    request->changed_count = 0;
    ny_code code = open_companions(client, request->table_names, request->table_count, &tables, status);
    for (size_t i = 0; code == NY_OK && i < tables.count; i++) {
        if (!ny_table_find_tag(tables.items[i], request->name)) continue;
        code = put_tag(client, tables.items[i], request->name, 0, false, status);
        request->changed_count += code == NY_OK;
    }
    companions_free(&tables);
    return code;
}

static const char *keep(char *text, ny_arena *arena) {
    const char *kept = ny_arena_text(arena, text, strlen(text));
    free(text);
    return kept;
}

const char *ny_tag_summarize_creation(const ny_tag_request *request, ny_arena *arena) {
    size_t count = request->changed_count;
    if (count == 0) return keep(ny_format("Tag %s already exists", request->name), arena);
    return keep(ny_format("Created tag %s on %zu table%s, at %s", request->name, count, count == 1 ? "" : "s",
                          ny_instant_name(ny_timestamp_micros(request->position)).text),
                arena);
}

const char *ny_tag_summarize_drop(const ny_tag_request *request, ny_arena *arena) {
    size_t count = request->changed_count;
    if (count == 0) return keep(ny_format("Tag %s does not exist", request->name), arena);
    return keep(ny_format("Dropped tag %s from %zu table%s", request->name, count, count == 1 ? "" : "s"), arena);
}
