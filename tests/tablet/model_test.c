/* A tablet beside the model, under seeded writes, alters, jobs in every stage, faults, restarts and old snapshots. */
#include <pthread.h>
#include <stdio.h>

#include "os/simulated.h"
#include "tablet/job.h"
#include "tablet/model_feed.h"
#include "testing.h"

#define PATH "/tablet"
#define check(r, condition) ((condition) ? (void)0 : fail_step(r, #condition))

typedef struct {
    ny_log_position position;
    const ny_schema *schema; /* One of these four. */
    ny_timestamp horizon, forgotten_below;
    ny_buffer batch;
    ny_row_errors errors;
    ny_write_counts counts;
} entry;

typedef struct {
    ny_scan *scan;
    uint32_t column_count;
    model_digest expected;
} open_scan;

typedef struct {
    unsigned seed, step;
    model model;
    ny_budget budget;
    ny_tablet_env env;
    ny_tablet *tablet;
    NY_ARRAY(entry) log;
    ny_timestamp now, horizon;
    ny_tablet_job *job;
    bool job_has_run;
    open_scan held;
    model_follower follower;
} run;

static unsigned jobs_committed[NY_PLAN_COMMIT + 1];

static void fail_step(const run *r, const char *what) {
    fail_msg("seed %u, step %u: %s", r->seed, r->step, what);
    abort();
}

static uint32_t below(run *r, uint32_t bound) {
    return ny_random_below(&r->model.random, bound);
}

static void apply(run *r, const entry *e) {
    if (e->schema) {
        ny_tablet_apply_schema(r->tablet, e->position, e->schema);
    } else if (e->horizon) {
        ny_tablet_apply_horizon(r->tablet, e->position, e->horizon);
    } else if (e->forgotten_below) {
        ny_tablet_apply_forget(r->tablet, e->position, e->forgotten_below);
    } else {
        ny_status status;
        ny_batch batch;
        ny_row_errors errors = {0};
        ny_write_counts counts = {0};
        assert_ok(ny_batch_decode(ny_buffer_slice(&e->batch), &batch, &status));
        assert_ok(ny_tablet_apply_batch(r->tablet, e->position, &batch, &errors, &counts, &status));
        check(r, memcmp(&counts, &e->counts, sizeof counts) == 0);
        check(r, errors.count == e->errors.count);
        check(r, errors.count == 0 || memcmp(errors.items, e->errors.items, errors.count * sizeof *errors.items) == 0);
        free(errors.items);
        free(batch.columns);
    }
}

static void log_and_apply(run *r, entry e) {
    e.position = (ny_log_position){r->log.count + 1, 1, r->now++};
    NY_PUSH(r->log, e);
    apply(r, &e);
    check(r, ny_tablet_get_stats(r->tablet).live_rows == r->model.live_rows);
}

static void write_batch(run *r) {
    entry e = {0};
    model_write(&r->model, r->now, &e.batch, &e.errors, &e.counts);
    log_and_apply(r, e);
}

/* It doubles the cost of a run. */
static bool checks_feed(const run *r) {
    return r->seed % 5 == 2;
}

static open_scan start_scan(run *r, ny_timestamp snapshot) {
    ny_status status;
    ny_scan_spec spec =
        (!checks_feed(r) || below(r, 4) ? model_scan : model_changes_scan)(&r->model, r->horizon, snapshot);
    open_scan started = {.column_count = spec.column_count};
    started.expected =
        spec.is_changes ? model_expect_changes(&r->model, &spec, r->horizon) : model_expect(&r->model, &spec);
    assert_ok(ny_scan_open(r->tablet, &spec, &started.scan, &status));
    check(r, ny_scan_row_bound(started.scan) >= started.expected.count);
    return started;
}

/* Two readers take turns. */
static bool scan_is_right(open_scan *scan) {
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

static ny_timestamp random_snapshot(run *r) {
    return below(r, 3) ? r->horizon + below(r, (uint32_t)(r->now - r->horizon + 1)) : r->now;
}

static void check_stats(run *r) {
    const ny_column *column = &r->model.schema->columns[below(r, r->model.schema->column_count)];
    ny_timestamp snapshot = random_snapshot(r);
    ny_status status;
    ny_column_stats stats;
    assert_ok(ny_tablet_column_stats(r->tablet, column->id, &stats, &status));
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

static void follow(run *r) {
    const char *fault = model_follow(&r->follower, &r->model, r->tablet, r->now);
    if (fault) fail_step(r, fault);
}

static void check_scans(run *r) {
    if (checks_feed(r)) follow(r);
    for (unsigned i = 0; i < 3; i++) {
        open_scan scan = start_scan(r, random_snapshot(r));
        check(r, scan_is_right(&scan));
    }
    check_stats(r);
    if (r->horizon == 0) return;
    ny_status status;
    ny_scan *scan;
    check(r,
          ny_scan_open(r->tablet, &(ny_scan_spec){.snapshot = r->horizon - 1}, &scan, &status) == NY_INVALID_ARGUMENT);
}

static void end_held_scan(run *r) {
    if (r->held.scan) check(r, scan_is_right(&r->held));
}

static void open_and_replay(run *r) {
    ny_status status;
    assert_ok(ny_tablet_open(&r->env, PATH, &r->tablet, &status));
    assert_ok(ny_dir_sync(r->env.os, PATH, &status)); /* As an owner must, before it relies on the manifest. */
    for (size_t i = ny_tablet_get_stats(r->tablet).flushed.index; i < r->log.count; i++) apply(r, &r->log.items[i]);
    check(r, ny_tablet_get_stats(r->tablet).live_rows == r->model.live_rows);
}

static bool finish_job(run *r) {
    jobs_committed[r->job->plan.kind] += r->job->committed;
    bool sound = ny_tablet_job_finish(r->job);
    r->job = NULL;
    r->job_has_run = false;
    return sound;
}

static void restart(run *r, ny_sim_loss loss) {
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
static void advance_job(run *r) {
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

static void take_step(run *r) {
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

static void compact_and_check(run *r) {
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

static void begin_run(run *r, unsigned seed) {
    static const uint32_t key_counts[] = {6, 100, 1500, 5000};
    *r = (run){.seed = seed, .now = 1, .budget = {"test", SIZE_MAX}};
    model_init(&r->model, seed, key_counts[seed % NY_COUNT(key_counts)]);
    r->env = (ny_tablet_env){.os = ny_sim_create(seed), .budget = &r->budget};
    r->env.cache = ny_cache_create(below(r, 3) ? 8 * NY_MIB : 32 * NY_KIB);
    r->env.rowset_bytes = 32 * NY_KIB << below(r, 6);
    ny_status status;
    assert_ok(
        ny_tablet_create(&r->env, PATH, r->model.schema, (ny_log_position){0}, ny_slice_of(""), &r->tablet, &status));
}

static void end_run(run *r) {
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

static void tablet_agrees_with_the_model(void **state) {
    (void)state;
    model_follower all = {0};
    for (unsigned seed = 1; seed <= test_seeds(120) || seed <= 12; seed++) {
        run r;
        begin_run(&r, seed);
        for (r.step = 0; r.step < 400; r.step++) take_step(&r);
        compact_and_check(&r);
        all.windows_done += r.follower.windows_done;
        all.stops_inside_updates += r.follower.stops_inside_updates;
        all.expiries += r.follower.expiries;
        end_run(&r);
    }
    assert_true(all.windows_done > 0 && all.stops_inside_updates > 0 && all.expiries > 0);
    for (int kind = NY_PLAN_FLUSH; kind <= NY_PLAN_COMBINE; kind++) assert_true(jobs_committed[kind] > 0);
}

static void choose_sequence(run *r) {
    model_choose_sequence(&r->model);
    log_and_apply(r, (entry){.schema = ny_schema_retain(r->model.schema)});
}

static void forget_deletes(run *r, ny_timestamp before) {
    model_forget_deletes(&r->model, before);
    log_and_apply(r, (entry){.forgotten_below = before});
}

static void take_step_in_sequence(run *r) {
    uint32_t choice = below(r, 200);
    if (choice < 1 || (choice < 20 && !ny_schema_sequence(r->model.schema))) choose_sequence(r);
    else if (choice < 5) forget_deletes(r, r->now - below(r, (uint32_t)NY_MIN(r->now, 100)));
    else if (choice < 8) restart(r, (ny_sim_loss)below(r, 3));
    else take_step(r);
}

static void late_writes_lose_as_in_the_model(void **state) {
    (void)state;
    uint64_t late = 0, won = 0;
    for (unsigned seed = 1; seed <= test_seeds(12) || seed <= 4; seed++) {
        run r;
        begin_run(&r, seed);
        for (r.step = 0; r.step < 400; r.step++) take_step_in_sequence(&r);
        forget_deletes(&r, r.now);
        compact_and_check(&r); /* Which finds no file of markers left. */
        check(&r, ny_tablet_get_stats(r.tablet).oldest_marker == NY_TIMESTAMP_MAX);
        for (size_t i = 0; i < r.log.count; i++) {
            late += r.log.items[i].counts.late;
            won += r.log.items[i].counts.updated;
        }
        end_run(&r);
    }
    assert_true(late > won / 10 && won > late / 10);
    assert_true(jobs_committed[NY_PLAN_MERGE_MARKERS] > 0);
}

static void columns_change_type_as_in_the_model(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(15) || seed <= 8; seed++) {
        run r;
        begin_run(&r, seed);
        for (r.step = 0; r.step < 300; r.step++) {
            if (below(&r, 12) == 0) {
                model_retype(&r.model);
                model_follower_free(&r.follower); /* Its rows are of the old type, so it starts again. */
                r.follower = (model_follower){0};
                log_and_apply(&r, (entry){.schema = ny_schema_retain(r.model.schema)});
            }
            take_step(&r);
        }
        compact_and_check(&r);
        end_run(&r);
    }
}

static void *scan_on_a_thread(void *scan) {
    return scan_is_right(scan) ? scan : NULL;
}

static void *run_job_on_a_thread(void *job) {
    ny_status status;
    return ny_tablet_job_run(job, &status) == NY_OK ? job : NULL;
}

static void scans_and_jobs_run_beside_the_writer(void **state) {
    (void)state;
    for (unsigned seed = 0; seed < test_seeds(4); seed++) {
        run r;
        begin_run(&r, 4 * seed + 3);
        for (r.step = 0; r.step < 30; r.step++) {
            pthread_t scanner, worker;
            void *right, *done;
            open_scan scan = start_scan(&r, random_snapshot(&r));
            advance_job(&r);
            assert_int_equal(pthread_create(&scanner, NULL, scan_on_a_thread, &scan), 0);
            assert_int_equal(pthread_create(&worker, NULL, run_job_on_a_thread, r.job), 0);
            for (unsigned i = 0; i < 4; i++) write_batch(&r);
            assert_int_equal(pthread_join(worker, &done), 0);
            check(&r, done && finish_job(&r));
            assert_int_equal(pthread_join(scanner, &right), 0);
            check(&r, right);
        }
        end_run(&r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tablet_agrees_with_the_model),
        cmocka_unit_test(late_writes_lose_as_in_the_model),
        cmocka_unit_test(columns_change_type_as_in_the_model),
        cmocka_unit_test(scans_and_jobs_run_beside_the_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
