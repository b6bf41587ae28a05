/* A maintenance job. While it runs it reads only files and frozen memory, and edits its own copy of the manifest. */
#pragma once

#include "tablet/policy.h"
#include "tablet/view.h"

/* Where the live rows of a rewritten part went: each has its number among all of the job's live rows. */
typedef struct {
    const ny_part *part;
    uint32_t *new_rows;
} ny_move;

typedef struct {
    uint32_t rowset_id, first_row;
} ny_job_output;

typedef struct {
    ny_staged *staged;
    ny_tablet_job *job; /* Of its rows. */
    int64_t id;
} ny_staged_job;

struct ny_tablet_job {
    ny_tablet *tablet;
    ny_tablet_home *home;
    ny_job_plan plan;
    ny_view *view;
    ny_manifest *manifest;
    NY_ARRAY(ny_move) moves;
    NY_ARRAY(ny_job_output) outputs;
    uint32_t live_rows_written;
    atomic_bool cancelled;
    bool committed, in_doubt;

    NY_ARRAY(ny_staged_job) staged_jobs;
    const ny_tablet_job *outer; /* The job that this one is a part of, or NULL. */
    ny_commit commit;           /* Of NY_PLAN_COMMIT. */
};

uint32_t *ny_job_track_move(ny_tablet_job *job, const ny_part *part, uint32_t row_count);
NY_MUST_USE ny_code ny_job_go_on(const ny_tablet_job *job, ny_status *status); /* NY_ABORTED once it is cancelled. */
NY_MUST_USE ny_code ny_job_begin_file(ny_tablet_job *job, ny_file_kind kind, ny_new_file *file, ny_status *status);

NY_MUST_USE ny_code ny_job_write_files(ny_tablet_job *job, ny_status *status); /* A run, short of the manifest. */
NY_MUST_USE ny_code ny_job_flush(ny_tablet_job *job, ny_status *status);
NY_MUST_USE ny_code ny_job_merge(ny_tablet_job *job, ny_status *status);
NY_MUST_USE ny_code ny_job_fold(ny_tablet_job *job, ny_status *status);
NY_MUST_USE ny_code ny_job_combine(ny_tablet_job *job, ny_status *status);
