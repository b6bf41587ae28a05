/* A tablet beside the model, with a log to replay, and the steps that seeded runs are made of. */
#pragma once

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

    ny_staging staging; /* With an id, the batch is staged, or the entry is this step. */
    enum { STAGE, FENCE, COMMIT, ABORT } step;
    ny_timestamp committed_at;
    ny_staging_verdict verdict;
    bool is_given_up; /* Its transaction's rows are, so a replay may answer otherwise. */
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

extern unsigned jobs_committed[NY_PLAN_COMMIT + 1];

void fail_step(const run *r, const char *what);
uint32_t below(run *r, uint32_t bound);
void log_and_apply(run *r, entry e);
void write_batch(run *r);
open_scan start_scan(run *r, ny_timestamp snapshot);
bool scan_is_right(open_scan *scan);
ny_timestamp random_snapshot(run *r);
void check_scans(run *r);
void end_held_scan(run *r);
bool finish_job(run *r);
void restart(run *r, ny_sim_loss loss);
void advance_job(run *r);
void take_step(run *r);
void compact_and_check(run *r);
void begin_run(run *r, unsigned seed);
void end_run(run *r);
void choose_sequence(run *r);
void forget_deletes(run *r, ny_timestamp before);
void apply_entry(run *r, const entry *e);
