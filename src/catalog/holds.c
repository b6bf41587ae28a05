/* The rules of consumers' holds, and their form as properties. */
#include <inttypes.h>

#include "catalog/companion.h"
#include "catalog/draft.h"
#include "catalog/tags.h"
#include "column/format.h"

ny_code ny_consumer_check_name(const char *name, ny_status *status) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    size_t size = strspn(name, allowed);
    if (size > 0 && size <= NY_CONSUMER_NAME_BYTES_MAX && !name[size]) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "a consumer's name is 1 to %d ASCII letters, digits, '_', '-' and '.', not %s",
                   NY_CONSUMER_NAME_BYTES_MAX, ny_quote_text(name).text);
}

static ny_code check_hold(const ny_hold *hold, ny_status *status) {
    ny_code code = ny_consumer_check_name(hold->consumer, status);
    if (code != NY_OK) return code;
    size_t size = 0;
    while (hold->cursor[size] >= ' ' && hold->cursor[size] <= '~') size++;
    if (hold->position > NY_TIMESTAMP_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the position of consumer %s is no timestamp", hold->consumer);
    if (hold->cursor[size])
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the cursor of consumer %s must be printable ASCII, but its byte %zu is not", hold->consumer,
                       size + 1);
    if (size <= NY_CURSOR_BYTES_MAX) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "the cursor of consumer %s may have at most %d bytes, but has %zu",
                   hold->consumer, NY_CURSOR_BYTES_MAX, size);
}

static ny_code fail_too_many(ny_status *status) {
    return ny_fail(status, NY_INVALID_ARGUMENT, "a table may have at most %d consumers; see SHOW CONSUMERS",
                   NY_CONSUMERS_MAX);
}

ny_code ny_holds_check(const ny_hold *holds, size_t count, ny_status *status) {
    if (count > NY_CONSUMERS_MAX) return fail_too_many(status);
    size_t cursor_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        ny_code code = check_hold(&holds[i], status);
        if (code != NY_OK) return code;
        if (i > 0 && strcmp(holds[i - 1].consumer, holds[i].consumer) >= 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "the consumers are out of order");
        cursor_bytes += strlen(holds[i].cursor);
    }
    if (cursor_bytes <= NY_CURSORS_BYTES_MAX) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "the cursors of a table's consumers may have at most %d bytes together",
                   NY_CURSORS_BYTES_MAX);
}

const char *ny_property_consumer(const char *key) {
    size_t size = strlen(NY_PROPERTY_CONSUMER);
    return strncmp(key, NY_PROPERTY_CONSUMER, size) == 0 ? key + size : NULL;
}

/* *out borrows both texts. */
static ny_code parse_hold(const char *consumer, const char *value, ny_hold *out, ny_status *status) {
    *out = (ny_hold){.consumer = consumer, .owner = ""};
    const char *at = value;
    for (; *at >= '0' && *at <= '9' && out->position <= NY_TIMESTAMP_MAX / 10; at++)
        out->position = out->position * 10 + (ny_timestamp)(*at - '0');
    out->cursor = at + (*at == ':');
    if (at > value && (*at == ':' || !*at)) return check_hold(out, status);
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "a consumer's property takes POSITION or POSITION:CURSOR, with a value of _ts as the position, "
                   "not %s",
                   ny_quote_text(value).text);
}

ny_code ny_draft_read_holds(ny_draft *draft, ny_status *status) {
    draft->holds.count = 0;
    for (size_t i = 0; i < draft->properties.count; i++) {
        const char *consumer = ny_property_consumer(draft->properties.items[i].key);
        if (!consumer) continue;
        ny_hold hold;
        ny_code code = parse_hold(consumer, draft->properties.items[i].value, &hold, status);
        if (code != NY_OK) return code;
        NY_PUSH(draft->holds, hold);
    }
    return NY_OK;
}

const ny_hold *ny_table_find_hold(const ny_table *table, const char *consumer) {
    for (uint32_t i = 0; i < table->hold_count; i++)
        if (strcmp(table->holds[i].consumer, consumer) == 0) return &table->holds[i];
    return NULL;
}

static ny_timestamp least_position(const ny_hold *holds, size_t count) {
    ny_timestamp least = NY_TIMESTAMP_MAX;
    for (size_t i = 0; i < count; i++) least = NY_MIN(least, holds[i].position);
    return least;
}

ny_timestamp ny_table_held_from(const ny_table *table) {
    return least_position(table->holds, table->hold_count);
}

static void remove_hold(ny_draft *draft, const char *consumer) {
    size_t kept = 0;
    for (size_t i = 0; i < draft->holds.count; i++)
        if (strcmp(draft->holds.items[i].consumer, consumer) != 0) draft->holds.items[kept++] = draft->holds.items[i];
    draft->holds.count = kept;
}

static ny_code apply_step(ny_draft *draft, const ny_table *before, const ny_alter_step *step, ny_timestamp latest,
                          ny_status *status) {
    const char *consumer = ny_property_consumer(step->name), *value = step->text;
    if (!consumer) return ny_draft_set_tag(draft, ny_property_tag(step->name), value, latest, status);
    ny_code code = ny_consumer_check_name(consumer, status);
    remove_hold(draft, consumer);
    if (code != NY_OK || !value || !*value) return code;
    ny_hold hold;
    code = parse_hold(consumer, value, &hold, status);
    if (code != NY_OK) return code;
    if (hold.position > latest)
        return ny_fail(status, NY_INVALID_ARGUMENT, "position %" PRIu64 " of consumer %s is in the future",
                       hold.position, consumer);
    if (draft->holds.count == (size_t)2 * NY_CONSUMERS_MAX) return fail_too_many(status); /* Later steps may drop. */
    const ny_hold *old = ny_table_find_hold(before, consumer);
    if (old) hold.owner = old->owner;
    if (step->hold_owner) hold.owner = step->hold_owner;
    NY_PUSH(draft->holds, hold);
    return NY_OK;
}

static int order_holds(const void *left, const void *right) {
    return strcmp(((const ny_hold *)left)->consumer, ((const ny_hold *)right)->consumer);
}

ny_code ny_hold_steps_check(const char *companion_name, const ny_alter_step *steps, uint32_t step_count,
                            ny_status *status) {
    for (uint32_t i = 0; i < step_count; i++)
        if (steps[i].kind != NY_SET_PROPERTY || !steps[i].name ||
            !(ny_property_consumer(steps[i].name) || ny_property_tag(steps[i].name)))
            return ny_companion_refuse(companion_name, status);
    return NY_OK;
}

ny_code ny_table_alter_holds(const ny_table *companion, const ny_alter_step *steps, uint32_t step_count,
                             ny_timestamp latest, const ny_table **out, ny_status *status) {
    *out = NULL;
    ny_draft draft = ny_draft_of(companion->base);
    ny_code code = ny_hold_steps_check(companion->name, steps, step_count, status);
    for (uint32_t i = 0; code == NY_OK && i < step_count; i++)
        code = apply_step(&draft, companion, &steps[i], latest, status);
    if (draft.holds.count > 1) qsort(draft.holds.items, draft.holds.count, sizeof(ny_hold), order_holds);
    bool holds_more = least_position(draft.holds.items, draft.holds.count) < ny_table_held_from(companion);
    bool tags_more = ny_tags_least_position(draft.tags.items, draft.tags.count) < ny_table_tagged_from(companion);
    if ((holds_more || tags_more) && !NY_PLANTED("holds_are_not_logged")) draft.schema_version++;
    if (code == NY_OK) code = ny_draft_finish(&draft, (ny_id_source){0}, out, status);
    ny_draft_free(&draft);
    return code;
}
