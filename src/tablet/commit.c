/* Puts a transaction's rows in place. A small one is applied as one batch. A large one is a job, which works on a
 * private copy of the flushed tablet and then swaps the manifest, so that a crash leaves all of it or nothing. */
#include "tablet/applier.h"
#include "tablet/staged_reader.h"
#include "tablet/state.h"

enum { SMALL_PARTS_OF_ROWSET = 8, BATCH_PARTS_OF_ROWSET = 16, FLUSH_PARTS_OF_ROWSET = 2, ROW_BYTES_MIN = 64 };

/* NULL unless the transaction has rows that this commit applies to. */
static ny_staged *find_fenced(const ny_tablet *tablet, int64_t transaction, ny_timestamp committed_at) {
    ny_staged *staged = ny_staged_find(tablet, transaction);
    if (!staged || !staged->rows) return NULL;
    bool is_fenced = staged->facts.open.fenced_at != 0 && staged->facts.open.fenced_at < committed_at;
    return is_fenced || NY_PLANTED("commit_without_fence") ? staged : NULL;
}

/* A batch has a cell for every row in each column that any row sets. */
static uint64_t batch_bytes(const ny_schema *schema, const ny_staged *staged) {
    uint64_t row_bytes = 0, row_count = staged->rows->stats.live_rows;
    for (uint32_t c = schema->key_count; c < schema->column_count; c++)
        if (ny_bit(staged->facts.used_columns, c))
            row_bytes += NY_MAX(ny_physical_width(ny_type_physical(schema->columns[c].type)), sizeof(uint32_t));
    return NY_MAX(staged->facts.open.staged_bytes, row_count * NY_MAX(row_bytes, ROW_BYTES_MIN));
}

static bool fits_memory(const ny_tablet *tablet, const ny_staged *staged) {
    const ny_tablet_env *env = &tablet->home->env;
    uint64_t bytes = batch_bytes(tablet->view->schema, staged);
    if (bytes > env->rowset_bytes / SMALL_PARTS_OF_ROWSET) return false;
    /* Rows that were never flushed give back what they take. */
    return staged->rows->stats.disk_bytes == 0 || !env->budget ||
           atomic_load(&env->budget->used_bytes) + bytes <= env->budget->limit_bytes;
}

bool ny_tablet_defer_commit(ny_tablet *tablet, int64_t transaction, ny_timestamp committed_at) {
    if (tablet->deferred_commit.id) return true;
    const ny_staged *staged = find_fenced(tablet, transaction, committed_at);
    if (!staged || fits_memory(tablet, staged)) return false;
    tablet->deferred_commit = (ny_commit){transaction, committed_at};
    ny_tablet_note_applied(tablet, tablet->stats.applied, 0);
    return true;
}

static ny_code apply_next_batch(ny_tablet *tablet, ny_staged_reader *reader, size_t bytes, ny_log_position position,
                                ny_status *status) {
    ny_code code = ny_staged_reader_next(reader, bytes, status);
    if (code != NY_OK || reader->count == 0) return code;
    ny_batch batch = ny_staged_reader_batch(reader);
    return ny_tablet_apply_committed(tablet, position, &batch, status);
}

static ny_code apply_in_memory(ny_tablet *tablet, const ny_staged *staged, ny_log_position position,
                               ny_status *status) {
    size_t bytes = tablet->deferred_commit.id ? tablet->home->env.rowset_bytes / BATCH_PARTS_OF_ROWSET : SIZE_MAX;
    ny_staged_reader reader;
    ny_staged_reader_open(&reader, tablet->view->schema, staged, true);
    ny_staged_reader_aim(&reader, staged->rows->view->parts.items, staged->rows->view->parts.count);
    ny_code code;
    do code = apply_next_batch(tablet, &reader, bytes, position, status);
    while (code == NY_OK && reader.count > 0);
    ny_staged_reader_close(&reader);
    return code;
}

ny_code ny_tablet_apply_commit(ny_tablet *tablet, ny_log_position position, int64_t transaction,
                               ny_timestamp committed_at, ny_status *status) {
    const ny_staged *staged = find_fenced(tablet, transaction, committed_at);
    ny_log_position as_of = {position.index, position.term, committed_at};
    ny_code code = staged ? apply_in_memory(tablet, staged, as_of, status) : NY_OK;
    if (code != NY_OK) return code;
    tablet->deferred_commit = (ny_commit){0};
    ny_staged_end(tablet, transaction);
    ny_tablet_note_applied(tablet, position, 0);
    return NY_OK;
}

typedef struct {
    ny_tablet_job *job;
    ny_tablet *copy;
    ny_log_position position;
    size_t batch_bytes;
    bool can_replace_rows; /* An upsert that sets every column ends the row that it finds. */
    ny_staged_reader keys, rows;
    NY_ARRAY(ny_place) replaced; /* By the rowset at hand. */
    NY_ARRAY(const ny_rowset *) linked;
} committer;

static ny_code flush_copy(committer *c, size_t from_bytes, ny_status *status) {
    size_t bytes = c->copy->stats.memory_bytes;
    if (bytes == 0 || bytes < from_bytes) return ny_job_go_on(c->job, status);
    ny_tablet_job *flush = ny_tablet_begin_flush(c->copy, ny_buffer_slice(&c->job->manifest->owner_state));
    flush->outer = c->job;
    ny_code code = ny_job_write_files(flush, status);
    flush->committed = code == NY_OK;
    NY_ASSERT(ny_tablet_job_finish(flush));
    return code;
}

static bool are_whole_rows(const ny_staged_reader *keys) {
    bool are_whole = true;
    for (uint32_t row = 0; row < keys->count; row++)
        are_whole &= keys->effects[row] == NY_STAGED_INSERT || keys->effects[row] == NY_STAGED_UPSERT;
    return are_whole;
}

/* Whether applying the key's staged row would add just that row. */
static bool would_be_added(const committer *c, const ny_applier *a, uint32_t key) {
    uint32_t row = a->distinct.rows[key];
    bool is_upsert = c->keys.effects[row] == NY_STAGED_UPSERT;
    if (a->places[key].part && !(is_upsert && c->can_replace_rows && ny_staged_reader_sets_all(&c->keys, row)))
        return NY_PLANTED("link_over_any_row");
    if (!a->highest) return true;
    uint32_t index = (uint32_t)(ny_schema_sequence(a->schema) - a->schema->columns);
    if (is_upsert && !ny_staged_reader_sets(&c->keys, row, index)) return false;
    return ny_sequence_of(ny_vector_get(&a->columns[index]->values, row)) >= a->highest[key];
}

static ny_code probe_for_link(committer *c, bool *can_link, ny_status *status) {
    ny_applier a;
    ny_batch batch = ny_staged_reader_batch(&c->keys);
    ny_code code = ny_applier_find_keys(&a, c->copy, &batch, true, status);
    for (uint32_t key = 0; code == NY_OK && *can_link && key < a.distinct.count; key++) {
        *can_link = would_be_added(c, &a, key);
        if (a.places[key].part) NY_PUSH(c->replaced, a.places[key]);
    }
    ny_applier_free(&a);
    return code;
}

static bool any_overlaps(const ny_rowset_list *list, const ny_rowset_facts *facts) {
    for (size_t i = 0; i < list->count; i++) {
        const ny_rowset_facts *other = &list->items[i]->facts;
        if (!other->is_history && ny_slice_compare(other->first_key, facts->last_key) <= 0 &&
            ny_slice_compare(facts->first_key, other->last_key) <= 0)
            return true;
    }
    return false;
}

/* A rowset is linked in as it is if each of its rows would be added whole. The rows that those replace are ended. */
static ny_code try_to_link(committer *c, const ny_part *part, bool *is_linked, ny_status *status) {
    const ny_manifest *before = c->job->view->manifest;
    bool must_probe = ny_schema_sequence(before->schema) || any_overlaps(&before->rowsets, &part->rowset->facts);
    *is_linked = part->rowset->attachments.count == 0;
    c->replaced.count = 0;
    ny_staged_reader_aim(&c->keys, part, 1);
    while (*is_linked) {
        ny_code code = ny_staged_reader_next(&c->keys, c->batch_bytes, status);
        if (code == NY_OK && c->keys.count == 0) break;
        if (code == NY_OK) *is_linked = are_whole_rows(&c->keys);
        if (code == NY_OK && *is_linked && must_probe) code = probe_for_link(c, is_linked, status);
        if (code != NY_OK) return code;
    }
    if (!*is_linked) return NY_OK;
    /* No reader has the copy, so this needs no lock. */
    for (size_t i = 0; i < c->replaced.count; i++)
        ny_deltas_kill(c->replaced.items[i].part->active, c->replaced.items[i].row, c->position.timestamp);
    ny_tablet_note_applied(c->copy, c->position, 0);
    NY_PUSH(c->linked, part->rowset);
    return NY_OK;
}

static ny_code commit_part(committer *c, const ny_part *part, ny_status *status) {
    size_t flush_bytes = c->job->home->env.rowset_bytes / FLUSH_PARTS_OF_ROWSET;
    bool is_linked = false;
    ny_code code = part->rowset ? try_to_link(c, part, &is_linked, status) : NY_OK;
    if (code == NY_OK) code = flush_copy(c, flush_bytes, status);
    ny_staged_reader_aim(&c->rows, part, !is_linked);
    while (code == NY_OK) {
        code = apply_next_batch(c->copy, &c->rows, c->batch_bytes, c->position, status);
        if (code != NY_OK || c->rows.count == 0) break;
        code = flush_copy(c, flush_bytes, status);
    }
    return code;
}

static ny_code link_rowset(ny_manifest *manifest, const ny_rowset *staged, const ny_schema *staged_schema,
                           ny_timestamp born, ny_status *status) {
    if (manifest->next_rowset_id >= INT32_MAX)
        return ny_fail(status, NY_RUNTIME_ERROR, "%s: the tablet has used up its rowset ids", staged->file->home->path);
    const ny_schema *schema = manifest->schema;
    uint64_t own_bytes = staged->facts.row_count * (1 + (1 + ny_staged_mask_words(schema)) * sizeof(uint64_t));
    ny_rowset_facts facts = staged->facts;
    facts.id = manifest->next_rowset_id++;
    facts.first_born = facts.last_born = born;
    facts.column_count = schema->column_count;
    facts.column_id_end = staged_schema->columns[schema->column_count].id;
    facts.decoded_bytes -= NY_MIN(own_bytes, facts.decoded_bytes);
    NY_PUSH(manifest->rowsets, ny_rowset_create(&facts, staged->file));
    return NY_OK;
}

/* It stays at the entry before the commit, with the transaction fenced and empty, so the commit is applied as ever. */
static ny_code make_manifest(const committer *c, const ny_schema *staged_schema, ny_status *status) {
    ny_tablet_job *job = c->job;
    ny_manifest *manifest = ny_manifest_copy(c->copy->view->manifest);
    manifest->position = job->manifest->position;
    ny_manifest_copy_staged(manifest, job->view->manifest);
    if (!NY_PLANTED("commit_job_keeps_staged_rows")) ny_manifest_put_staged_rows(manifest, job->commit.id, NULL);
    ny_manifest_release(job->manifest);
    job->manifest = manifest;
    ny_code code = NY_OK;
    for (size_t i = 0; i < c->linked.count && code == NY_OK; i++)
        code = link_rowset(manifest, c->linked.items[i], staged_schema, job->commit.timestamp, status);
    return code;
}

static bool can_replace_rows(const ny_schema *schema) {
    for (uint32_t c = schema->key_count; c < schema->column_count; c++)
        if (schema->columns[c].immutable) return false;
    return schema->column_count > schema->key_count;
}

/* The writer applies nothing until this job has finished, so the job may read what is the writer's. */
ny_code ny_job_commit_staged(ny_tablet_job *job, ny_status *status) {
    const ny_staged *staged = ny_staged_find(job->tablet, job->commit.id);
    const ny_view *view = staged->rows->view;
    const ny_schema *schema = job->manifest->schema;
    ny_manifest_clear_staged(job->manifest);
    committer c = {.job = job,
                   .copy = ny_tablet_start(job->home, job->manifest),
                   .position = {job->manifest->position.index + 1, job->manifest->position.term, job->commit.timestamp},
                   .batch_bytes = job->home->env.rowset_bytes / BATCH_PARTS_OF_ROWSET,
                   .can_replace_rows = can_replace_rows(schema)};
    ny_staged_reader_open(&c.keys, schema, staged, false);
    ny_staged_reader_open(&c.rows, schema, staged, true);
    ny_code code = NY_OK;
    for (size_t i = view->parts.count; i-- > 0 && code == NY_OK;) code = commit_part(&c, &view->parts.items[i], status);
    if (code == NY_OK) code = flush_copy(&c, 0, status);
    if (code == NY_OK) code = make_manifest(&c, view->schema, status);
    ny_staged_reader_close(&c.keys);
    ny_staged_reader_close(&c.rows);
    ny_tablet_close(c.copy);
    free(c.replaced.items);
    free((void *)c.linked.items);
    return code;
}
