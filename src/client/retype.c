/* The long search comes first and changes nothing. Only then is a guard placed, which keeps further misfits out; what
 * was written meanwhile is searched; and the change takes effect if that guard still stands. So a change that fails
 * has seldom touched the table, and a client that dies seldom leaves a guard for the master to clear. */
#include "client/retype.h"

#include "catalog/companion.h"
#include "client/internal.h"
#include "client/misfits.h"
#include "column/retype.h"

enum { ATTEMPTS_MAX = 3 };

typedef struct {
    ny_client *client;
    const ny_table *table; /* As it was before the search. */
    ny_timestamp searched; /* All before this has been. */
    ny_alter_step *steps;  /* The caller's, with the checked ones finishing their guards. */
    uint32_t step_count;
    NY_ARRAY(ny_alter_step) guards;
    NY_ARRAY(ny_misfit_search) searches; /* One for each guard. */
    bool is_overtaken;                   /* By another alter, so that it is worth starting again. */
} change;

bool ny_steps_change_types(const ny_alter_step *steps, uint32_t step_count) {
    for (uint32_t i = 0; i < step_count; i++)
        if (steps[i].kind == NY_RETYPE_COLUMN) return true;
    return false;
}

static ny_code plan_guards(change *self, ny_status *status) {
    const ny_schema *schema = self->table->schema;
    for (ny_alter_step *step = self->steps; step < self->steps + self->step_count; step++) {
        int index = step->kind == NY_RETYPE_COLUMN ? ny_schema_find_name(schema, step->name) : -1;
        if (index < 0) continue;
        const ny_column *column = &schema->columns[index];
        ny_column_shape shape = {step->column.type, step->column.nullable, 0};
        if (ny_column_has_shape(column, shape)) continue;
        ny_code code = ny_column_check_change(column, (uint32_t)index < schema->key_count, shape, status);
        if (code != NY_OK) return code;
        if (ny_column_widens_to(column, shape)) continue;
        step->stage = NY_RETYPE_GUARD;
        step->schema_version = schema->version;
        NY_PUSH(self->guards, *step);
        NY_PUSH(self->searches, (ny_misfit_search){self->client, column->id, shape, false});
        step->stage = NY_RETYPE_FINISH;
        step->schema_version = schema->version + 1;
    }
    return NY_OK;
}

void ny_next_trial_id(void *count, uint8_t bytes[NY_ID_BYTES]) {
    memset(bytes, 0, NY_ID_BYTES);
    ++*(uint64_t *)count;
    memcpy(bytes, count, sizeof(uint64_t));
}

/* A request that cannot work fails before the search. */
static ny_code try_on_a_copy(const change *self, ny_status *status) {
    const ny_table *guarded = NULL, *changed = NULL;
    ny_id_source ids = {ny_next_trial_id, &(uint64_t){0}};
    ny_code code = NY_OK;
    if (self->guards.count)
        code = ny_table_alter(self->table, self->guards.items, (uint32_t)self->guards.count, ids, &guarded, status);
    if (code == NY_OK)
        code = ny_table_alter(guarded ? guarded : self->table, self->steps, self->step_count, ids, &changed, status);
    ny_table_release(guarded);
    ny_table_release(changed);
    return code;
}

/* Only Nyala's tables have one. */
static ny_code check_for_feed(const change *self, ny_status *status) {
    char *name = ny_companion_name(self->table->name);
    const ny_table *companion = NULL;
    ny_code code = ny_client_open_table(self->client, name, &companion, status);
    ny_table_release(companion);
    free(name);
    return code == NY_NOT_FOUND ? ny_fail(status, NY_NOT_SUPPORTED, NY_RETYPE_UNSUPPORTED) : code;
}

static ny_code search_all(change *self, const ny_table *table, ny_status *status) {
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < self->searches.count; i++)
        code = ny_misfits_search_all(&self->searches.items[i], table, self->searched, status);
    return code;
}

static ny_code search_written(change *self, ny_status *status) {
    ny_timestamp start = self->searched;
    self->searched = ny_client_snapshot(self->client);
    const ny_table *guarded = NULL;
    ny_code code = ny_client_open_table(self->client, self->table->name, &guarded, status);
    for (size_t i = 0; code == NY_OK && i < self->searches.count; i++) {
        ny_misfit_search *search = &self->searches.items[i];
        code = ny_misfits_search_written(search, guarded, start, self->searched, status);
        bool has_expired = code == NY_INVALID_ARGUMENT && !search->has_found;
        if (has_expired && ny_schema_find_id(guarded->schema, search->column_id) >= 0)
            code = ny_misfits_search_all(search, guarded, self->searched, status);
    }
    ny_table_release(guarded);
    return code;
}

static ny_code send_guards(change *self, ny_retype_stage stage, uint32_t version, ny_status *status) {
    for (size_t i = 0; i < self->guards.count; i++) {
        self->guards.items[i].stage = stage;
        self->guards.items[i].schema_version = version;
    }
    return ny_client_send_alter(self->client, self->table->name, self->guards.items, (uint32_t)self->guards.count,
                                status);
}

static bool has_found_misfit(const change *self) {
    for (size_t i = 0; i < self->searches.count; i++)
        if (self->searches.items[i].has_found) return true;
    return false;
}

static void note_if_overtaken(change *self, uint32_t expected_version, ny_code code) {
    ny_status ignored;
    const ny_table *now = NULL;
    if (code == NY_ABORTED || has_found_misfit(self)) return;
    if (ny_client_open_table(self->client, self->table->name, &now, &ignored) != NY_OK) return;
    self->is_overtaken = now->schema->version != expected_version;
    ny_table_release(now);
}

static ny_code change_under_guard(change *self, ny_status *status) {
    uint32_t version = self->table->schema->version + 1;
    /* A tablet that lacks the guard fails the first search. So the second one ends after the last write without. */
    ny_code code = NY_PLANTED("racing_writes_are_not_checked") ? NY_OK : search_written(self, status);
    if (code == NY_OK && !NY_PLANTED("racing_writes_are_not_checked")) code = search_written(self, status);
    if (code == NY_OK)
        code = ny_client_send_alter(self->client, self->table->name, self->steps, self->step_count, status);
    if (code == NY_OK) return NY_OK;
    note_if_overtaken(self, version, code);
    ny_status later;
    if (send_guards(self, NY_RETYPE_CANCEL, version, &later) != NY_OK) self->is_overtaken = false;
    return code;
}

static ny_code check_and_change(change *self, ny_status *status) {
    uint32_t version = self->table->schema->version;
    ny_code code = check_for_feed(self, status);
    if (code == NY_OK) code = search_all(self, self->table, status);
    if (code == NY_OK) code = send_guards(self, NY_RETYPE_GUARD, version, status);
    if (code == NY_OK) return change_under_guard(self, status);
    note_if_overtaken(self, version, code);
    return code;
}

static ny_code attempt(change *self, const char *name, ny_status *status) {
    /* The snapshot comes first, so that the table has every range that it sees. */
    self->searched = ny_client_snapshot(self->client);
    ny_code code = ny_client_open_table(self->client, name, &self->table, status);
    if (code == NY_OK && self->table->is_changes) return ny_companion_refuse(name, status);
    if (code == NY_OK) code = plan_guards(self, status);
    if (code == NY_OK) code = try_on_a_copy(self, status);
    if (code != NY_OK) return code;
    if (self->guards.count) return check_and_change(self, status);
    return ny_client_send_alter(self->client, name, self->steps, self->step_count, status);
}

ny_code ny_client_retype(ny_client *client, const char *name, const ny_alter_step *steps, uint32_t step_count,
                         ny_status *status) {
    /* An open transaction's snapshot is old, and its own writes would hide stored values. */
    ny_client plain = ny_client_outside_transaction(client);
    for (unsigned attempts = 1;; attempts++) {
        change self = {
            .client = &plain, .steps = ny_memdup(steps, step_count * sizeof *steps), .step_count = step_count};
        ny_code code = attempt(&self, name, status);
        ny_table_release(self.table);
        free(self.steps);
        free(self.guards.items);
        free(self.searches.items);
        if (code == NY_OK || !self.is_overtaken || attempts == ATTEMPTS_MAX) return code;
    }
}
