/* A tablet beside the model, under seeded writes, alters, jobs in every stage, faults, restarts and old snapshots. */
#include <pthread.h>

#include "tablet/run.h"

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
