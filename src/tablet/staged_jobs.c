/* Flushes and merges of staged rows. Each is the usual job, short of its manifest, which goes into its host's. */
#include "tablet/staged.h"
#include "tablet/state.h"

/* Merging what may be aborted, or merged again once it is linked in, pays only when probes have become slow. */
enum { OVERLAP_MAX = 12, ROWSETS_MAX = 64 };

static ny_staged *retain(ny_staged *staged) {
    ny_refs_take(&staged->refs);
    return staged;
}

void ny_staged_freeze(ny_tablet *tablet, ny_manifest *target) {
    ny_manifest_clear_staged(target);
    for (size_t i = 0; i < tablet->staged.count; i++) {
        ny_staged *staged = tablet->staged.items[i];
        ny_tablet *rows = staged->rows;
        bool is_dirty = rows && rows->stats.applied.index > rows->stats.flushed.index;
        if (is_dirty && !NY_PLANTED("flush_forgets_staged_rows")) ny_tablet_freeze(rows, (ny_slice){0});
        NY_PUSH(target->staged,
                (ny_saved_staged){staged->facts, rows ? ny_manifest_retain(rows->view->manifest) : NULL});
        NY_PUSH(tablet->frozen_staged, retain(staged));
    }
    for (size_t i = 0; i < tablet->ended.count; i++) NY_PUSH(target->ended, tablet->ended.items[i]);
}

void ny_staged_thaw(ny_tablet *tablet) {
    for (size_t i = 0; i < tablet->frozen_staged.count; i++) ny_staged_release(tablet->frozen_staged.items[i]);
    free((void *)tablet->frozen_staged.items);
    tablet->frozen_staged = (ny_staged_list){0};
}

/* A flush that failed on a full disk must not be repeated with the very rows that have been given up to make room. */
void ny_staged_begin_flushes(ny_tablet_job *job) {
    const ny_staged_list *frozen = &job->tablet->frozen_staged;
    for (size_t i = 0; i < frozen->count; i++) {
        ny_staged *staged = frozen->items[i];
        if (staged->is_abandoned) ny_manifest_put_staged_rows(job->manifest, staged->facts.open.id, NULL);
        else if (staged->rows && staged->rows->flush_target)
            NY_PUSH(job->staged_jobs,
                    (ny_staged_job){retain(staged), ny_tablet_begin_flush(staged->rows, (ny_slice){0}),
                                    staged->facts.open.id});
    }
}

bool ny_staged_begin_merge(ny_tablet *tablet, ny_staged_job *out) {
    for (size_t i = 0; i < tablet->staged.count; i++) {
        ny_staged *staged = tablet->staged.items[i];
        if (!staged->rows || staged->facts.open.fenced_at) continue;
        const ny_tablet_stats *stats = &staged->rows->stats;
        if (stats->overlap <= OVERLAP_MAX && stats->rowset_count <= ROWSETS_MAX) continue;
        ny_tablet_job *job = ny_tablet_begin_upkeep(staged->rows, false);
        if (!job) continue;
        *out = (ny_staged_job){retain(staged), job, staged->facts.open.id};
        return true;
    }
    return false;
}

ny_code ny_staged_run_jobs(ny_tablet_job *job, ny_status *status) {
    for (size_t i = 0; i < job->staged_jobs.count; i++) {
        ny_tablet_job *inner = job->staged_jobs.items[i].job;
        inner->outer = job;
        inner->manifest->next_file_number = job->manifest->next_file_number;
        ny_code code = ny_job_write_files(inner, status);
        if (code != NY_OK) return code;
        job->manifest->next_file_number = inner->manifest->next_file_number;
        ny_manifest_put_staged_rows(job->manifest, job->staged_jobs.items[i].id, inner->manifest);
    }
    return NY_OK;
}

void ny_staged_finish_jobs(ny_tablet_job *job) {
    for (size_t i = 0; i < job->staged_jobs.count; i++) {
        const ny_staged_job *inner = &job->staged_jobs.items[i];
        inner->job->committed = job->committed;
        NY_ASSERT(ny_tablet_job_finish(inner->job));
        ny_staged_release(inner->staged);
    }
    free(job->staged_jobs.items);
}
