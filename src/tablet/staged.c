/* The transactions that are open in a tablet: their beginning, their fence and their end. */
#include "tablet/staged.h"

#include <inttypes.h>

#include "column/retype.h"
#include "column/schema_unchecked.h"
#include "tablet/state.h"

enum { FLUSH_WORTHY_BYTES = 256 << 10 }; /* The files of fewer rows than that can wait for the next flush. */

const ny_schema *ny_staged_schema(const ny_schema *table) {
    uint32_t extra_count = NY_STAGED_MASKS + (uint32_t)ny_staged_mask_words(table), id_end = 0;
    for (uint32_t c = 0; c < table->column_count; c++) id_end = NY_MAX(id_end, table->columns[c].id + 1);
    if (id_end > INT32_MAX - extra_count) return NULL;
    ny_schema draft = {table->version, table->key_count, table->column_count + extra_count, NULL};
    ny_column *columns = NY_NEW_ARRAY(ny_column, draft.column_count);
    for (uint32_t c = 0; c < table->column_count; c++) {
        columns[c] = table->columns[c];
        columns[c].is_sequence = columns[c].has_read_default = false;
    }
    for (uint32_t i = 0; i < extra_count; i++)
        columns[table->column_count + i] = (ny_column){.id = id_end + i,
                                                       .name = "staged",
                                                       .type.kind = i == NY_STAGED_OP ? NY_INT8 : NY_INT64,
                                                       .has_read_default = true,
                                                       .has_write_default = true};
    draft.columns = columns;
    const ny_schema *schema = ny_schema_create_unchecked(&draft);
    free(columns);
    return schema;
}

ny_code ny_staging_explain(ny_staging_verdict verdict, int64_t transaction, ny_status *status) {
    switch (verdict) {
    case NY_VERDICT_BUSY:
        return ny_fail(status, NY_SERVICE_UNAVAILABLE,
                       "the tablet is committing another transaction, or has %d open; try again",
                       NY_OPEN_TRANSACTIONS_MAX);
    case NY_VERDICT_CONFLICT:
        return ny_fail(status, NY_ABORTED, "transaction %" PRId64 " conflicts with a later change to one of its rows",
                       transaction);
    case NY_VERDICT_ALTERED:
        ny_status_set(status, NY_ABORTED,
                      "transaction %" PRId64 " has written to a table whose columns were then altered", transaction);
        status->posix_code = NY_POSIX_RUN_AGAIN;
        return status->code;
    case NY_VERDICT_TOO_LARGE:
        return ny_fail(status, NY_ABORTED, "transaction %" PRId64 " has written over %" PRIu64 " GiB to one tablet",
                       transaction, NY_STAGED_BYTES_MAX >> 30);
    case NY_VERDICT_ENDED: return ny_fail(status, NY_ABORTED, "transaction %" PRId64 " has already ended", transaction);
    case NY_VERDICT_DROPPED:
        return ny_fail(status, NY_NOT_FOUND, "transaction %" PRId64 " has written to a tablet that is gone",
                       transaction);
    default: return status->code = NY_OK;
    }
}

static size_t place_of(const ny_tablet *tablet, int64_t id) {
    size_t low = 0, high = tablet->staged.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tablet->staged.items[middle]->facts.open.id < id) low = middle + 1;
        else high = middle;
    }
    return low;
}

ny_staged *ny_staged_find(const ny_tablet *tablet, int64_t id) {
    size_t at = place_of(tablet, id);
    return at < tablet->staged.count && tablet->staged.items[at]->facts.open.id == id ? tablet->staged.items[at] : NULL;
}

void ny_staged_release(ny_staged *staged) {
    if (!ny_refs_drop(&staged->refs)) return;
    ny_tablet_close(staged->rows);
    free(staged);
}

ny_code ny_staged_pin(ny_tablet *tablet, int64_t id, ny_staged_facts *facts, ny_view **view, ny_timestamp *snapshot,
                      ny_status *status) {
    ny_mutex_lock(&tablet->mutex);
    const ny_staged *staged = ny_staged_find(tablet, id);
    *facts = staged ? staged->facts : (ny_staged_facts){0};
    *view = NULL;
    if (staged && staged->rows) {
        ny_mutex_lock(&staged->rows->mutex);
        *view = ny_view_retain(staged->rows->view);
        *snapshot = staged->rows->stats.applied.timestamp + 1;
        ny_mutex_unlock(&staged->rows->mutex);
    }
    ny_mutex_unlock(&tablet->mutex);
    return facts->open.doom ? ny_staging_explain(facts->open.doom, id, status) : NY_OK;
}

void ny_tablet_list_transactions(ny_tablet *tablet, ny_open_transactions *out) {
    ny_mutex_lock(&tablet->mutex);
    for (size_t i = 0; i < tablet->staged.count; i++) NY_PUSH(*out, tablet->staged.items[i]->facts.open);
    ny_mutex_unlock(&tablet->mutex);
}

static bool has_ended(const ny_tablet *tablet, int64_t id) {
    for (size_t i = 0; i < tablet->ended.count; i++)
        if (tablet->ended.items[i] == id) return true;
    return false;
}

ny_staging_verdict ny_staged_judge(const ny_tablet *tablet, int64_t id) {
    const ny_staged *staged = ny_staged_find(tablet, id);
    if (staged) return staged->facts.open.doom;
    if (has_ended(tablet, id) && !NY_PLANTED("late_batches_are_staged")) return NY_VERDICT_ENDED;
    return tablet->staged.count < NY_OPEN_TRANSACTIONS_MAX ? NY_VERDICT_OK : NY_VERDICT_BUSY;
}

static ny_staged *new_staged(const ny_staged_facts *facts) {
    return ny_memdup(&(ny_staged){.refs = 1, .facts = *facts}, sizeof(ny_staged));
}

void ny_staged_put(ny_tablet *tablet, const ny_staged_facts *facts, ny_tablet *new_rows) {
    ny_mutex_lock(&tablet->mutex);
    ny_staged *staged = ny_staged_find(tablet, facts->open.id);
    if (!staged) {
        size_t at = place_of(tablet, facts->open.id);
        NY_PUSH(tablet->staged, staged = new_staged(facts));
        for (size_t i = tablet->staged.count - 1; i > at; i--) tablet->staged.items[i] = tablet->staged.items[i - 1];
        tablet->staged.items[at] = staged;
    }
    staged->facts = *facts;
    if (new_rows) staged->rows = new_rows;
    ny_mutex_unlock(&tablet->mutex);
}

static ny_tablet *rows_from(ny_tablet *tablet, ny_manifest *manifest) {
    ny_tablet *rows = ny_tablet_start(tablet->home, manifest);
    rows->stats.horizon = NY_TIMESTAMP_MAX; /* Its scans pin the view in which their snapshot is the present. */
    return rows;
}

ny_tablet *ny_staged_make_rows(ny_tablet *tablet) {
    if (!tablet->staged_schema) tablet->staged_schema = ny_staged_schema(tablet->view->schema);
    if (!tablet->staged_schema) return NULL;
    ny_manifest *empty = ny_manifest_create(tablet->staged_schema, (ny_log_position){0}, (ny_slice){0});
    ny_tablet *rows = rows_from(tablet, empty);
    ny_manifest_release(empty);
    return rows;
}

static void abandon(ny_tablet *tablet, ny_staged *staged) {
    staged->is_abandoned = true;
    bool is_saved = staged->rows && (staged->rows->stats.disk_bytes > 0 || staged->rows->flush_target);
    if (is_saved && staged->facts.open.staged_bytes >= FLUSH_WORTHY_BYTES)
        tablet->last_abandoned = staged->facts.open.id;
}

/* A job may still hold the old one, so another takes its place. */
void ny_staged_drop_rows(ny_tablet *tablet, int64_t id) {
    ny_staged **slot = &tablet->staged.items[place_of(tablet, id)], *old = *slot;
    abandon(tablet, old);
    ny_mutex_lock(&tablet->mutex);
    *slot = new_staged(&old->facts);
    ny_mutex_unlock(&tablet->mutex);
    ny_staged_release(old);
}

void ny_staged_doom(ny_tablet *tablet, ny_staged_facts facts, ny_staging_verdict why) {
    facts.open.doom = why;
    facts.open.checked_from = NY_TIMESTAMP_MAX;
    ny_staged_put(tablet, &facts, NULL);
    ny_staged_drop_rows(tablet, facts.open.id);
}

void ny_staged_end(ny_tablet *tablet, int64_t id) {
    if (!has_ended(tablet, id)) {
        if (tablet->ended.count == NY_ENDED_TRANSACTIONS_MAX)
            memmove(tablet->ended.items, tablet->ended.items + 1, --tablet->ended.count * sizeof id);
        NY_PUSH(tablet->ended, id);
    }
    ny_staged *staged = ny_staged_find(tablet, id);
    if (!staged) return;
    ny_mutex_lock(&tablet->mutex);
    size_t at = place_of(tablet, id);
    for (tablet->staged.count--; at < tablet->staged.count; at++)
        tablet->staged.items[at] = tablet->staged.items[at + 1];
    ny_mutex_unlock(&tablet->mutex);
    ny_staged_release(staged);
}

ny_staging_verdict ny_tablet_apply_fence(ny_tablet *tablet, ny_log_position position, int64_t transaction) {
    const ny_staged *staged = ny_staged_find(tablet, transaction);
    ny_staged_facts facts = staged ? staged->facts : ny_staged_facts_of_new(transaction);
    ny_staging_verdict verdict = ny_staged_judge(tablet, transaction);
    if (verdict == NY_VERDICT_OK && tablet->stats.fenced_at != facts.open.fenced_at) verdict = NY_VERDICT_BUSY;
    if (verdict == NY_VERDICT_OK) {
        if (!facts.open.fenced_at) facts.open.fenced_at = position.timestamp;
        facts.open.last_heard = position.timestamp;
        ny_staged_put(tablet, &facts, NULL);
    }
    ny_tablet_note_applied(tablet, position, 0);
    return verdict;
}

void ny_tablet_apply_abort(ny_tablet *tablet, ny_log_position position, int64_t transaction) {
    ny_staged *staged = ny_staged_find(tablet, transaction);
    if (staged) abandon(tablet, staged);
    ny_staged_end(tablet, transaction);
    ny_tablet_note_applied(tablet, position, 0);
}

/* In all that decided the outcome of staged rows, or that is stored with them. */
static bool columns_are_alike(const ny_column *a, const ny_column *b) {
    return a->id == b->id && ny_type_equal(a->type, b->type) && a->nullable == b->nullable &&
           a->immutable == b->immutable && a->is_sequence == b->is_sequence &&
           ny_value_identical(ny_type_physical(a->type), ny_column_write_default(a), ny_column_write_default(b));
}

bool ny_staged_rows_survive(const ny_schema *schema, const ny_schema *next) {
    bool is_alike = schema->column_count == next->column_count && ny_schema_takes_same_cells(schema, next);
    for (uint32_t c = 0; is_alike && c < schema->column_count; c++)
        is_alike = columns_are_alike(&schema->columns[c], &next->columns[c]);
    return is_alike;
}

void ny_staged_follow_schema(ny_tablet *tablet, const ny_schema *next) {
    bool is_alike = ny_staged_rows_survive(tablet->view->schema, next);
    ny_schema_release(tablet->staged_schema);
    tablet->staged_schema = NULL;
    for (size_t i = 0; i < tablet->staged.count && !is_alike; i++) {
        const ny_staged_facts *facts = &tablet->staged.items[i]->facts;
        if (!facts->open.doom) ny_staged_doom(tablet, *facts, NY_VERDICT_ALTERED);
    }
}

void ny_staged_load(ny_tablet *tablet, const ny_manifest *manifest) {
    for (size_t i = 0; i < manifest->staged.count; i++) {
        const ny_saved_staged *saved = &manifest->staged.items[i];
        ny_staged_put(tablet, &saved->facts, saved->rows ? rows_from(tablet, saved->rows) : NULL);
    }
    for (size_t i = 0; i < manifest->ended.count; i++) NY_PUSH(tablet->ended, manifest->ended.items[i]);
}

void ny_staged_close(ny_tablet *tablet) {
    ny_staged_thaw(tablet);
    for (size_t i = 0; i < tablet->staged.count; i++) ny_staged_release(tablet->staged.items[i]);
    free((void *)tablet->staged.items);
    free(tablet->ended.items);
    ny_schema_release(tablet->staged_schema);
}

/* Any flush saves the transactions that are open just then. If each called for another, flushes would never cease. */
static bool keeps_needless_files(const ny_tablet *tablet, const ny_manifest *manifest) {
    for (size_t i = 0; i < manifest->staged.count; i++) {
        const ny_open_transaction *saved = &manifest->staged.items[i].facts.open;
        if (manifest->staged.items[i].rows && saved->id == tablet->last_abandoned) return true;
    }
    return false;
}

void ny_staged_count(const ny_tablet *tablet, const ny_view *view, ny_tablet_stats *stats) {
    stats->open_transaction_count = (uint32_t)tablet->staged.count;
    stats->fenced_at = stats->staged_bytes = stats->staged_overlap = 0;
    stats->checked_from = NY_TIMESTAMP_MAX;
    stats->wants_flush = tablet->deferred_commit.id != 0 || keeps_needless_files(tablet, view->manifest);
    for (size_t i = 0; i < tablet->staged.count; i++) {
        const ny_staged *staged = tablet->staged.items[i];
        stats->fenced_at = NY_MAX(stats->fenced_at, staged->facts.open.fenced_at);
        stats->checked_from = NY_MIN(stats->checked_from, staged->facts.open.checked_from);
        if (!staged->rows) continue;
        stats->staged_bytes += staged->facts.open.staged_bytes;
        stats->staged_overlap = NY_MAX(stats->staged_overlap, staged->rows->stats.overlap);
        stats->memory_bytes += staged->rows->stats.memory_bytes;
        stats->waiting_bytes += staged->rows->stats.waiting_bytes;
    }
}
