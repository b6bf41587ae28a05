/* Transactions beside plain writes, alters, jobs, faults and restarts. The model knows nothing of net effects: it plays
 * a transaction's rows on copies of their keys, and at the commit plays those that succeeded once more, for good. */
#include "tablet/run.h"

enum { OPEN_MAX = 3, MIXED_KINDS = NY_OP_KIND_END };

typedef struct {
    model_key copy; /* Made by the first row that has an effect. */
    ny_timestamp first_staged, checked_from;
    uint32_t effect_count;
    int kind;
} staged_key;

typedef struct {
    size_t entry;
    uint32_t row, key;
} staged_row;

typedef struct {
    int64_t id; /* 0 if there is none in this place. */
    ny_timestamp snapshot, checked_from;
    uint32_t style;
    bool has_begun_here, is_doomed;
    staged_key *keys;
    NY_ARRAY(staged_row) rows;
} transaction;

typedef struct {
    run r;
    transaction open[OPEN_MAX];
    int64_t last_id;
    bool *is_staged; /* By key. */
    bool avoids_conflicts;
} world;

static struct { unsigned commits, conflicts, dooms, own_scans, overtaken_keys, linked_rowsets; } seen;

static void begin(world *w, transaction *t) {
    run *r = &w->r;
    *t = (transaction){.id = w->last_id += 1 + below(r, 3),
                       .snapshot = r->now - NY_MIN(below(r, 3), r->now - NY_MAX(r->horizon, 1)),
                       .checked_from = NY_TIMESTAMP_MAX,
                       .style = below(r, 5),
                       .keys = NY_NEW_ARRAY(staged_key, r->model.key_count)};
}

static void give_up_rows(run *r, const transaction *t) {
    for (size_t i = 0; i < r->log.count; i++) r->log.items[i].is_given_up |= r->log.items[i].staging.id == t->id;
}

static void forget(world *w, transaction *t) {
    for (uint32_t k = 0; k < w->r.model.key_count; k++) {
        free(t->keys[k].copy.versions.items);
        free(t->keys[k].copy.deletes.items);
    }
    free(t->keys);
    free(t->rows.items);
    *t = (transaction){0};
}

/* In some runs no two writers share a key, so that large transactions get to commit. */
static void spare_keys(world *w, const transaction *writer) {
    model *m = &w->r.model;
    m->is_spared = w->avoids_conflicts || m->inserts_in_order ? w->is_staged : NULL;
    memset(w->is_staged, 0, m->key_count);
    for (const transaction *t = w->open; t < w->open + OPEN_MAX; t++)
        for (uint32_t k = 0; t->id && (t == writer ? m->inserts_in_order : w->avoids_conflicts) && k < m->key_count;
             k++)
            w->is_staged[k] |= t->keys[k].effect_count > 0 || t->keys[k].checked_from;
}

static void copy_key(model_key *copy, const model_key *key) {
    copy->versions.count = copy->deletes.count = 0;
    if (key->versions.count) NY_PUSH(copy->versions, key->versions.items[key->versions.count - 1]);
    for (size_t i = 0; i < key->deletes.count; i++) NY_PUSH(copy->deletes, key->deletes.items[i]);
    copy->encoded = key->encoded;
}

static void check_key(staged_key *key, ny_timestamp from) {
    if (from != NY_BLIND) key->checked_from = key->checked_from ? NY_MIN(key->checked_from, from) : from;
}

static void stage_row(run *r, transaction *t, entry *e, const ny_batch *batch, staged_row row) {
    staged_key *key = &t->keys[row.key];
    if (key->effect_count == 0) copy_key(&key->copy, &r->model.keys[row.key]);
    size_t before = key->copy.versions.count + key->copy.deletes.count, ignored = e->counts.ignored;
    const ny_column *sequence = ny_schema_sequence(r->model.schema);
    const ny_batch_column *given = sequence ? ny_batch_find(batch, sequence->id) : NULL;
    int kind = (int)ny_op_kind_of(batch->ops[row.row]);
    model_apply_row(&r->model, &key->copy, r->now, batch, row.row, &e->errors, &e->counts);
    bool is_remembered = kind == NY_DELETES && given && ny_batch_sets(given, row.row) && e->counts.ignored > ignored;
    bool has_effect = is_remembered || key->copy.versions.count + key->copy.deletes.count > before;
    ny_timestamp from = e->staging.checked_from;
    if (has_effect || from != NY_CHECKED_FROM_NOW) check_key(key, NY_MIN(from, r->now));
    if (!has_effect) return;
    if (key->effect_count++ == 0) key->first_staged = r->now;
    key->kind = key->effect_count == 1 || key->kind == kind ? kind : MIXED_KINDS;
    NY_PUSH(t->rows, row);
}

static void stage(world *w, transaction *t) {
    run *r = &w->r;
    const ny_timestamp ways[] = {t->snapshot, NY_CHECKED_FROM_NOW, NY_BLIND, NY_BLIND};
    entry e = {.staging = {t->id, ways[t->style < NY_COUNT(ways) ? t->style : below(r, 3)]},
               .verdict = t->is_doomed ? NY_VERDICT_ALTERED : NY_VERDICT_OK};
    ny_status status;
    ny_batch batch;
    spare_keys(w, t);
    uint32_t *keys = model_make_batch(&r->model, &e.batch);
    assert_ok(ny_batch_decode(ny_buffer_slice(&e.batch), &batch, &status));
    for (uint32_t row = 0; row < batch.row_count && !t->is_doomed; row++)
        if (batch.ops[row] != NY_OP_SKIP) stage_row(r, t, &e, &batch, (staged_row){r->log.count, row, keys[row]});
    if (e.staging.checked_from != NY_BLIND)
        t->checked_from = NY_MIN(t->checked_from, NY_MIN(e.staging.checked_from, r->now));
    t->has_begun_here = true;
    log_and_apply(r, e);
    free(batch.columns);
    free(keys);
}

/* Whether a row of the key was born, patched or ended at or after that time. */
static bool was_touched(const model *m, const model_key *key, ny_timestamp from) {
    uint32_t ids = 0;
    for (uint32_t c = 0; c < m->schema->column_count; c++) ids |= 1U << m->schema->columns[c].id;
    const model_version *all = key->versions.items;
    for (size_t first = 0, end = 0; first < key->versions.count; first = end) {
        bool is_change = false;
        for (; end < key->versions.count && all[end].timestamp == all[first].timestamp; end++)
            is_change |= !all[end].cells || all[end].patched_ids & ids;
        if (all[first].timestamp >= from && is_change && ((first && all[first - 1].cells) || all[end - 1].cells))
            return true;
    }
    return false;
}

static bool was_written(const model_key *key, ny_timestamp from) {
    return (key->versions.count && key->versions.items[key->versions.count - 1].timestamp >= from) ||
           (key->deletes.count && key->deletes.items[key->deletes.count - 1].timestamp >= from);
}

static bool has_conflict(const run *r, const transaction *t) {
    bool has = t->checked_from < r->horizon;
    for (uint32_t k = 0; k < r->model.key_count && !has; k++)
        has = t->keys[k].checked_from && was_touched(&r->model, &r->model.keys[k], t->keys[k].checked_from);
    return has;
}

/* On a key that others have written since, several operations act as one, which the model cannot always tell. */
static bool can_be_replayed(const run *r, const transaction *t) {
    const ny_schema *schema = r->model.schema;
    bool is_plain = !ny_schema_sequence(schema);
    for (uint32_t c = 0; c < schema->column_count; c++) is_plain &= !schema->columns[c].immutable;
    for (uint32_t k = 0; k < r->model.key_count; k++) {
        const staged_key *key = &t->keys[k];
        if (key->effect_count == 0 || !was_written(&r->model.keys[k], key->first_staged)) continue;
        if (key->effect_count > 1 && !(is_plain && key->kind != MIXED_KINDS)) return false;
        seen.overtaken_keys++;
    }
    return true;
}

static void commit_in_model(run *r, const transaction *t, ny_timestamp timestamp) {
    ny_status status;
    ny_row_errors errors = {0};
    ny_write_counts counts = {0};
    for (size_t at = 0; at < t->rows.count;) {
        ny_batch batch;
        size_t index = t->rows.items[at].entry;
        assert_ok(ny_batch_decode(ny_buffer_slice(&r->log.items[index].batch), &batch, &status));
        uint8_t *ops = ny_alloc(batch.row_count);
        for (uint32_t row = 0; row < batch.row_count; row++)
            ops[row] = (uint8_t)(NY_OP_INSERT_IGNORE + ny_op_kind_of(batch.ops[row]));
        batch.ops = ops;
        for (; at < t->rows.count && t->rows.items[at].entry == index; at++)
            model_apply_row(&r->model, &r->model.keys[t->rows.items[at].key], timestamp, &batch, t->rows.items[at].row,
                            &errors, &counts);
        free(ops);
        free(batch.columns);
    }
    r->model.live_rows += counts.inserted - counts.deleted;
    free(errors.items);
}

static void step_behind_the_fence(run *r) {
    uint32_t choice = below(r, 12);
    if (choice < 8) advance_job(r);
    else if (choice < 11) check_scans(r);
    else restart(r, (ny_sim_loss)below(r, 3));
}

static unsigned count_linked(const run *r) {
    const ny_manifest *manifest = r->job->manifest;
    unsigned count = 0;
    for (size_t i = 0; i < manifest->rowsets.count; i++)
        count += manifest->rowsets.items[i]->file->facts.number < r->job->view->manifest->next_file_number &&
                 manifest->rowsets.items[i]->facts.first_born == r->job->commit.timestamp;
    return count;
}

/* The entry is in the log while its jobs run into faults, so a restart finishes the commit. Scans stay below it. */
static void commit(run *r, const transaction *t) {
    entry e = {
        .position = {r->log.count + 1, 1, r->now + 1}, .staging.id = t->id, .step = COMMIT, .committed_at = r->now};
    commit_in_model(r, t, e.committed_at);
    NY_PUSH(r->log, e);
    while (ny_tablet_get_stats(r->tablet).applied.index < e.position.index) {
        if (!ny_tablet_defer_commit(r->tablet, t->id, e.committed_at)) apply_entry(r, &e);
        else if (!r->job) r->job = ny_tablet_begin_flush(r->tablet, ny_slice_of("owner"));
        else step_behind_the_fence(r);
        if (r->job_has_run && r->job->plan.kind == NY_PLAN_COMMIT) seen.linked_rowsets += count_linked(r);
    }
    r->now += 2;
    check(r, ny_tablet_get_stats(r->tablet).live_rows == r->model.live_rows);
    seen.commits++;
}

static void abort_transaction(world *w, transaction *t) {
    give_up_rows(&w->r, t);
    log_and_apply(&w->r, (entry){.staging.id = t->id, .step = ABORT});
    forget(w, t);
}

static void check_others_are_busy(world *w, const transaction *fenced) {
    for (const transaction *t = w->open; t < w->open + OPEN_MAX; t++)
        if (t->id && t != fenced && !t->is_doomed)
            log_and_apply(&w->r, (entry){.staging.id = t->id, .step = FENCE, .verdict = NY_VERDICT_BUSY});
}

static void try_to_commit(world *w, transaction *t) {
    run *r = &w->r;
    ny_status status;
    bool found_conflict;
    assert_ok(ny_tablet_find_conflict(r->tablet, t->id, &found_conflict, &status));
    check(r, found_conflict == (!t->is_doomed && has_conflict(r, t)));
    seen.conflicts += found_conflict;
    ny_timestamp fenced_at = r->now;
    log_and_apply(r, (entry){.staging.id = t->id, .step = FENCE, .verdict = t->is_doomed ? NY_VERDICT_ALTERED : 0});
    if (t->is_doomed || found_conflict || !can_be_replayed(r, t)) {
        abort_transaction(w, t);
        return;
    }
    if (below(r, 4) == 0) check_others_are_busy(w, t);
    if (below(r, 4) == 0) log_and_apply(r, (entry){.staging.id = t->id, .step = FENCE});
    while (below(r, 2)) step_behind_the_fence(r);
    check(r, ny_tablet_get_stats(r->tablet).fenced_at == fenced_at);
    commit(r, t);
    check(r, ny_tablet_get_stats(r->tablet).fenced_at == 0);
    int64_t id = t->id;
    forget(w, t);
    if (below(r, 4)) return;
    entry late = {.staging.id = id, .verdict = NY_VERDICT_ENDED};
    free(model_make_batch(&r->model, &late.batch));
    log_and_apply(r, late);
    log_and_apply(r, (entry){.staging.id = id, .step = FENCE, .verdict = NY_VERDICT_ENDED});
    log_and_apply(r, (entry){.staging.id = id, .step = COMMIT, .committed_at = r->now - 1});
}

/* As when a batch has come after its transaction's decision. */
static void commit_without_fence(world *w, transaction *t) {
    log_and_apply(&w->r, (entry){.staging.id = t->id, .step = COMMIT, .committed_at = w->r.now - 1});
    forget(w, t);
}

static void scan_own_rows(world *w, const transaction *t) {
    run *r = &w->r;
    model own = r->model;
    ny_scan_spec spec = model_scan(&r->model, r->horizon, below(r, 2) ? NY_MAX(t->snapshot, r->horizon) : r->now);
    spec.is_diff = false;
    spec.transaction = t->id;
    own.keys = ny_memdup(own.keys, own.key_count * sizeof *own.keys);
    model_version *latest = NY_NEW_ARRAY(model_version, own.key_count);
    bool is_known = true;
    for (uint32_t k = 0; k < own.key_count; k++) {
        const staged_key *key = &t->keys[k];
        if (key->effect_count == 0) continue;
        is_known &= !was_written(&own.keys[k], NY_MIN(key->first_staged, spec.snapshot));
        if (key->copy.versions.count) latest[k] = key->copy.versions.items[key->copy.versions.count - 1];
        latest[k].timestamp = 0;
        own.keys[k].versions.items = &latest[k];
        own.keys[k].versions.count = 1;
    }
    ny_status status;
    open_scan scan = {.column_count = spec.column_count};
    if (t->is_doomed) {
        check(r, ny_scan_open(r->tablet, &spec, &scan.scan, &status) == NY_ABORTED);
    } else if (is_known && spec.snapshot > 0) {
        scan.expected = model_expect(&own, &spec);
        assert_ok(ny_scan_open(r->tablet, &spec, &scan.scan, &status));
        check(r, ny_scan_row_bound(scan.scan) >= scan.expected.count);
        seen.own_scans++;
        /* One that is held must not see later batches, and outlives the transaction. */
        if (!r->held.scan && below(r, 3) == 0) r->held = scan;
        else check(r, scan_is_right(&scan));
    }
    free(latest);
    free(own.keys);
}

static bool have_same_columns(const ny_schema *a, const ny_schema *b) {
    bool same = a->column_count == b->column_count;
    for (uint32_t c = 0; same && c < a->column_count; c++) {
        const ny_column *left = &a->columns[c], *right = &b->columns[c];
        same = left->id == right->id && left->generation == right->generation &&
               left->is_sequence == right->is_sequence &&
               ny_value_identical(ny_type_physical(left->type), ny_column_write_default(left),
                                  ny_column_write_default(right));
    }
    return same;
}

static void alter(world *w, void (*change)(model *m)) {
    run *r = &w->r;
    const ny_schema *before = ny_schema_retain(r->model.schema);
    change(&r->model);
    model_follower_free(&r->follower); /* Its rows may be of an old type. */
    r->follower = (model_follower){0};
    for (transaction *t = w->open; t < w->open + OPEN_MAX; t++) {
        if (!t->has_begun_here || have_same_columns(before, r->model.schema)) continue;
        t->is_doomed = true;
        give_up_rows(r, t);
        seen.dooms++;
    }
    ny_schema_release(before);
    log_and_apply(r, (entry){.schema = ny_schema_retain(r->model.schema)});
}

static void step_transaction(world *w, uint32_t endings_in_100) {
    transaction *t = &w->open[below(&w->r, OPEN_MAX)];
    uint32_t choice = below(&w->r, 100);
    if (!t->id) begin(w, t);
    else if (choice < endings_in_100) try_to_commit(w, t);
    else if (choice == 99) abort_transaction(w, t);
    else if (choice == 98) commit_without_fence(w, t);
    else if (choice >= 70) scan_own_rows(w, t);
    else stage(w, t);
}

static void step_world(world *w, bool has_sequences, uint32_t endings_in_100) {
    run *r = &w->r;
    uint32_t choice = below(r, 400);
    if (choice < 200) {
        step_transaction(w, endings_in_100);
    } else if (choice < 230) {
        spare_keys(w, NULL);
        write_batch(r);
    } else if (choice < 355) {
        advance_job(r);
    } else if (choice < 380) {
        check_scans(r);
    } else if (choice < 388) {
        end_held_scan(r);
        if (below(r, 2)) r->held = start_scan(r, random_snapshot(r));
    } else if (choice < 394) {
        restart(r, (ny_sim_loss)below(r, 3));
    } else if (choice < 396) {
        alter(w, below(r, 3) ? model_alter : has_sequences ? model_choose_sequence : model_retype);
    } else if (choice < 398) {
        r->horizon += 1 + below(r, (uint32_t)(r->now - r->horizon) / 2);
        log_and_apply(r, (entry){.horizon = r->horizon});
    } else {
        forget_deletes(r, r->now - below(r, (uint32_t)NY_MIN(r->now, 100)));
    }
}

static void run_world(unsigned seed, bool has_sequences) {
    world w = {.avoids_conflicts = seed % 3 == 0};
    run *r = &w.r;
    begin_run(r, seed);
    r->model.inserts_in_order = seed % 7 >= 4;
    w.is_staged = ny_alloc(r->model.key_count);
    if (has_sequences) alter(&w, model_choose_sequence);
    uint32_t endings_in_100 = 3 + below(r, 25);
    for (r->step = 0; r->step < 400; r->step++) step_world(&w, has_sequences, endings_in_100);
    for (transaction *t = w.open; t < w.open + OPEN_MAX; t++)
        if (t->id) try_to_commit(&w, t);
    forget_deletes(r, r->now);
    compact_and_check(r); /* Which finds no staged file left. */
    end_run(r);
    free(w.is_staged);
}

static void transactions_agree_with_the_model(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(42) || seed <= 21; seed++) run_world(seed, false);
    assert_true(seen.commits > 50 && seen.conflicts > 20 && seen.dooms > 0 && seen.own_scans > 100);
    assert_true(seen.overtaken_keys > 0 && seen.linked_rowsets > 0 && jobs_committed[NY_PLAN_COMMIT] > 0);
}

static void late_writes_lose_in_transactions_too(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(14) || seed <= 7; seed++) run_world(seed, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transactions_agree_with_the_model),
        cmocka_unit_test(late_writes_lose_in_transactions_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
