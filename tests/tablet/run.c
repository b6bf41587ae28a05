#include "tablet/run.h"

#include "tablet/scan_shortcuts.h"

unsigned jobs_committed[NY_PLAN_COMMIT + 1];

void fail_step(const run *r, const char *what) {
    fail_msg("seed %u, step %u: %s", r->seed, r->step, what);
    abort();
}

uint32_t below(run *r, uint32_t bound) {
    return ny_random_below(&r->model.random, bound);
}

static void apply_step(run *r, const entry *e) {
    ny_status status;
    int64_t id = e->staging.id;
    if (e->step == FENCE) check(r, ny_tablet_apply_fence(r->tablet, e->position, id) == e->verdict);
    if (e->step == ABORT) ny_tablet_apply_abort(r->tablet, e->position, id);
    if (e->step != COMMIT) return;
    while (ny_tablet_defer_commit(r->tablet, id, e->committed_at)) {
        r->job = ny_tablet_begin_flush(r->tablet, ny_slice_of("owner"));
        assert_ok(ny_tablet_job_run(r->job, &status));
        check(r, finish_job(r));
    }
    assert_ok(ny_tablet_apply_commit(r->tablet, e->position, id, e->committed_at, &status));
}

static void apply_batch(run *r, const entry *e) {
    ny_status status;
    ny_batch batch;
    ny_row_errors errors = {0};
    ny_write_counts counts = {0};
    ny_staging_verdict verdict = NY_VERDICT_OK;
    assert_ok(ny_batch_decode(ny_buffer_slice(&e->batch), &batch, &status));
    if (e->staging.id)
        assert_ok(
            ny_tablet_apply_staged(r->tablet, e->position, e->staging, &batch, &errors, &counts, &verdict, &status));
    else assert_ok(ny_tablet_apply_batch(r->tablet, e->position, &batch, &errors, &counts, &status));
    check(r, verdict == e->verdict);
    if (!e->is_given_up) {
        check(r, memcmp(&counts, &e->counts, sizeof counts) == 0);
        check(r, errors.count == e->errors.count);
        check(r, errors.count == 0 || memcmp(errors.items, e->errors.items, errors.count * sizeof *errors.items) == 0);
    }
    free(errors.items);
    free(batch.columns);
}

void apply_entry(run *r, const entry *e) {
    if (e->schema) {
        ny_tablet_apply_schema(r->tablet, e->position, e->schema);
    } else if (e->horizon) {
        ny_tablet_apply_horizon(r->tablet, e->position, e->horizon);
    } else if (e->forgotten_below) {
        ny_tablet_apply_forget(r->tablet, e->position, e->forgotten_below);
    } else if (e->step != STAGE) {
        apply_step(r, e);
    } else {
        apply_batch(r, e);
    }
}

void log_and_apply(run *r, entry e) {
    e.position = (ny_log_position){r->log.count + 1, 1, r->now++};
    NY_PUSH(r->log, e);
    apply_entry(r, &e);
    check(r, ny_tablet_get_stats(r->tablet).live_rows == r->model.live_rows);
}

void write_batch(run *r) {
    entry e = {0};
    model_write(&r->model, r->now, &e.batch, &e.errors, &e.counts);
    log_and_apply(r, e);
}

/* It doubles the cost of a run. */
static bool checks_feed(const run *r) {
    return r->seed % 5 == 2;
}

open_scan start_scan(run *r, ny_timestamp snapshot) {
    ny_status status;
    ny_scan_spec spec =
        (!checks_feed(r) || below(r, 4) ? model_scan : model_changes_scan)(&r->model, r->horizon, snapshot);
    open_scan started = {.column_count = spec.column_count};
    started.expected =
        spec.is_changes ? model_expect_changes(&r->model, &spec, r->horizon) : model_expect(&r->model, &spec);
    assert_ok(ny_scan_open(r->tablet, &spec, &started.scan, &status));
    check(r, ny_scan_row_bound(started.scan) >= started.expected.count);
    uint64_t count;
    if (ny_scan_knows_row_count(started.scan, &count)) check(r, count == started.expected.count);
    if ((r->now + snapshot) % 3 == 0) ny_scan_turn_round(started.scan);
    return started;
}

/* Two readers take turns. */
bool scan_is_right(open_scan *scan) {
    ny_scan_reader *readers[] = {ny_scan_reader_open(scan->scan), ny_scan_reader_open(scan->scan)};
    model_digest found = {0};
    ny_status status = {0};
    for (unsigned turn = 0, idle = 0; idle < 2; turn++) {
        ny_rows rows;
        if (ny_scan_reader_next(readers[turn % 2], &rows, &status) != NY_OK) break;
        model_digest_rows(&found, &rows, scan->column_count);
        idle = rows.count ? 0 : idle + 1;
    }
    if (status.code != NY_OK) print_error("%s\n", status.message);
    ny_scan_reader_close(readers[0]);
    ny_scan_reader_close(readers[1]);
    ny_scan_close(scan->scan);
    scan->scan = NULL;
    return status.code == NY_OK && found.count == scan->expected.count && found.sum == scan->expected.sum;
}

ny_timestamp random_snapshot(run *r) {
    return below(r, 3) ? r->horizon + below(r, (uint32_t)(r->now - r->horizon + 1)) : r->now;
}

static void check_stats(run *r) {
    const ny_column *column = &r->model.schema->columns[below(r, r->model.schema->column_count)];
    ny_timestamp snapshot = random_snapshot(r);
    ny_status status;
    ny_column_stats stats;
    assert_ok(ny_tablet_column_stats(r->tablet, column->id, &stats, &status));
    if (ny_tablet_get_stats(r->tablet).fenced_at) {
        check(r, !stats.has_range && !stats.never_null);
        return;
    }
    for (uint32_t key = 0; key < r->model.key_count; key++) {
        ny_value cell;
        if (!model_cell(&r->model, key, snapshot, column, &cell)) continue;
        ny_physical physical = ny_type_physical(column->type);
        check(r, !(cell.is_null && stats.never_null));
        if (cell.is_null || physical == NY_F32 || physical == NY_F64) continue;
        ny_int128 value = physical != NY_BYTES ? cell.integer : cell.bytes.size ? cell.bytes.data[0] : 0;
        check(r, stats.has_range && stats.min <= value && value <= stats.max);
        check(r, physical != NY_BYTES || cell.bytes.size <= stats.longest_cell);
    }
}

static void check_row_count(run *r, ny_timestamp snapshot) {
    ny_status status;
    ny_scan *scan;
    ny_scan_spec spec = {.snapshot = snapshot};
    assert_ok(ny_scan_open(r->tablet, &spec, &scan, &status));
    uint64_t count;
    if (ny_scan_knows_row_count(scan, &count)) check(r, count == model_expect(&r->model, &spec).count);
    else check(r, snapshot < r->now || ny_tablet_get_stats(r->tablet).fenced_at);
    ny_scan_close(scan);
}

static void follow(run *r) {
    const char *fault = model_follow(&r->follower, &r->model, r->tablet, r->now);
    if (fault) fail_step(r, fault);
}

void check_scans(run *r) {
    if (checks_feed(r)) follow(r);
    for (unsigned i = 0; i < 3; i++) {
        open_scan scan = start_scan(r, random_snapshot(r));
        check(r, scan_is_right(&scan));
    }
    check_stats(r);
    check_row_count(r, r->now);
    check_row_count(r, NY_MAX(r->horizon, r->now - NY_MIN(r->now, 2)));
    if (r->horizon == 0) return;
    ny_status status;
    ny_scan *scan;
    check(r,
          ny_scan_open(r->tablet, &(ny_scan_spec){.snapshot = r->horizon - 1}, &scan, &status) == NY_INVALID_ARGUMENT);
}

void end_held_scan(run *r) {
    if (r->held.scan) check(r, scan_is_right(&r->held));
}

static void open_and_replay(run *r) {
    ny_status status;
    assert_ok(ny_tablet_open(&r->env, PATH, &r->tablet, &status));
    assert_ok(ny_dir_sync(r->env.os, PATH, &status)); /* As an owner must, before it relies on the manifest. */
    for (size_t i = ny_tablet_get_stats(r->tablet).flushed.index; i < r->log.count; i++)
        apply_entry(r, &r->log.items[i]);
    check(r, ny_tablet_get_stats(r->tablet).live_rows == r->model.live_rows);
}

bool finish_job(run *r) {
    jobs_committed[r->job->plan.kind] += r->job->committed;
    bool sound = ny_tablet_job_finish(r->job);
    r->job = NULL;
    r->job_has_run = false;
    return sound;
}

void restart(run *r, ny_sim_loss loss) {
    uint64_t flushed = ny_tablet_get_stats(r->tablet).flushed.index;
    if (r->job) (void)finish_job(r);
    ny_tablet_close(r->tablet);
    end_held_scan(r);
    check(r, r->budget.used_bytes == 0);
    ny_sim_restart(r->env.os, loss);
    open_and_replay(r);
    check(r, ny_tablet_get_stats(r->tablet).flushed.index >= flushed);
}

static void run_job_into_fault(run *r) {
    ny_os *sim = r->env.os;
    ny_status status;
    uint32_t fault = below(r, 4);
    if (fault == 0) ny_tablet_job_cancel(r->job);
    if (fault == 1) ny_sim_set_capacity(sim, ny_sim_used_bytes(sim) + below(r, 30000));
    if (fault == 2) ny_sim_fail_change(sim, 1 + below(r, 20));
    if (fault == 3) {
        end_held_scan(r);
        ny_sim_cut_power(sim, 1 + below(r, 20));
    }
    ny_code code = ny_tablet_job_run(r->job, &status);
    check(r, code != NY_CORRUPTION);
    ny_sim_set_capacity(sim, (uint64_t)1 << 40);
    ny_sim_fail_change(sim, 0);
    if (!finish_job(r) || fault == 3) restart(r, (ny_sim_loss)below(r, 3));
}

/* Each stage is a step of its own, so that writes, alters and scans fall between them. */
void advance_job(run *r) {
    ny_status status;
    if (!r->job) {
        r->job = below(r, 5) < 3 ? ny_tablet_begin_upkeep(r->tablet, below(r, 12) == 0) : NULL;
        if (!r->job) r->job = ny_tablet_begin_flush(r->tablet, ny_slice_of("owner"));
    } else if (r->job_has_run) {
        check(r, finish_job(r));
    } else if (below(r, 10) == 0) {
        run_job_into_fault(r);
    } else {
        assert_ok(ny_tablet_job_run(r->job, &status));
        r->job_has_run = true;
    }
}

void take_step(run *r) {
    uint32_t choice = below(r, 200);
    if (choice < 70) {
        write_batch(r);
    } else if (choice < 160) {
        advance_job(r);
    } else if (choice < 185) {
        check_scans(r);
    } else if (choice < 192) {
        end_held_scan(r);
        r->held = start_scan(r, random_snapshot(r));
    } else if (choice < 196) {
        model_alter(&r->model);
        log_and_apply(r, (entry){.schema = ny_schema_retain(r->model.schema)});
    } else if (choice < 198) {
        r->horizon += 1 + below(r, (uint32_t)(r->now - r->horizon) / 2);
        log_and_apply(r, (entry){.horizon = r->horizon});
    } else {
        restart(r, (ny_sim_loss)below(r, 3));
    }
}

static void count_sound_file(void *context, const char *path, uint64_t size_bytes, const ny_status *problem) {
    (void)size_bytes;
    if (problem) fail_msg("%s: %s", path, problem->message);
    ++*(size_t *)context;
}

static void do_job(run *r, ny_tablet_job *job) {
    ny_status status;
    r->job = job;
    if (!r->job_has_run) assert_ok(ny_tablet_job_run(job, &status));
    check(r, finish_job(r));
}

void compact_and_check(run *r) {
    if (r->job) do_job(r, r->job);
    end_held_scan(r);
    while (ny_tablet_get_stats(r->tablet).flushed.index < r->log.count)
        do_job(r, ny_tablet_begin_flush(r->tablet, ny_slice_of("")));
    unsigned jobs = 0;
    for (ny_tablet_job *job; (job = ny_tablet_begin_upkeep(r->tablet, true)); check(r, ++jobs < 1000)) do_job(r, job);
    check(r, ny_tablet_get_stats(r->tablet).overlap <= 1);
    check_scans(r);

    /* Once history has expired, nothing of it is left, and the directory holds only what the manifest names. */
    r->horizon = r->now;
    log_and_apply(r, (entry){.horizon = r->horizon});
    for (ny_tablet_job *job; (job = ny_tablet_begin_upkeep(r->tablet, false)); check(r, ++jobs < 1000)) do_job(r, job);
    restart(r, NY_SIM_LOSE_NONE);
    check(r, ny_tablet_get_stats(r->tablet).history_bytes == 0);
    size_t named = 0;
    ny_names names = {0};
    ny_status status;
    ny_tablet_verify(&r->env, PATH, count_sound_file, &named);
    assert_ok(ny_dir_list(r->env.os, PATH, &names, &status));
    check(r, names.count == named && named == 1 + ny_tablet_get_stats(r->tablet).rowset_count);
    ny_names_free(&names);
    check_scans(r);
}

void begin_run(run *r, unsigned seed) {
    static const uint32_t key_counts[] = {6, 100, 1500, 5000};
    *r = (run){.seed = seed, .now = 1, .budget = {.name = "test", .limit_bytes = SIZE_MAX}};
    model_init(&r->model, seed, key_counts[seed % NY_COUNT(key_counts)]);
    r->env = (ny_tablet_env){.os = ny_sim_create(seed), .budget = &r->budget};
    r->env.cache = ny_cache_create(below(r, 3) ? 8 * NY_MIB : 32 * NY_KIB);
    r->env.rowset_bytes = 32 * NY_KIB << below(r, 6);
    ny_status status;
    assert_ok(
        ny_tablet_create(&r->env, PATH, r->model.schema, (ny_log_position){0}, ny_slice_of(""), &r->tablet, &status));
}

void end_run(run *r) {
    r->held = start_scan(r, r->now);
    ny_tablet_drop(r->tablet);
    end_held_scan(r);
    check(r, ny_sim_used_bytes(r->env.os) == 0 && r->budget.used_bytes == 0);
    for (size_t i = 0; i < r->log.count; i++) {
        ny_schema_release(r->log.items[i].schema);
        ny_buffer_free(&r->log.items[i].batch);
        free(r->log.items[i].errors.items);
    }
    free(r->log.items);
    ny_cache_free(r->env.cache);
    ny_sim_free(r->env.os);
    model_follower_free(&r->follower);
    model_free(&r->model);
}

void choose_sequence(run *r) {
    model_choose_sequence(&r->model);
    log_and_apply(r, (entry){.schema = ny_schema_retain(r->model.schema)});
}

void forget_deletes(run *r, ny_timestamp before) {
    model_forget_deletes(&r->model, before);
    log_and_apply(r, (entry){.forgotten_below = before});
}
