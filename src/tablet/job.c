/* What all jobs share: taking their input, committing the manifest, and moving the deltas that arrived meanwhile. */
#include "tablet/job.h"

#include "tablet/markers.h"
#include "tablet/retyped.h"
#include "tablet/staged.h"
#include "tablet/state.h"

static ny_tablet_job *begin(ny_tablet *tablet, ny_job_plan plan, const ny_manifest *basis) {
    NY_ASSERT(!tablet->has_job && !tablet->home->env.read_only);
    tablet->has_job = true;
    ny_tablet_job *job = NY_NEW(ny_tablet_job);
    job->tablet = tablet;
    job->home = tablet->home;
    job->plan = plan;
    job->view = ny_view_retain(tablet->view);
    job->manifest = ny_manifest_copy(basis);
    /* The horizon is committed and only rises, so a manifest may run ahead of its log position in this. */
    job->manifest->horizon = tablet->stats.horizon;
    if (NY_PLANTED("forget_ahead_of_the_log")) job->manifest->forgotten_below = tablet->stats.forgotten_below;
    return job;
}

void ny_tablet_freeze(ny_tablet *tablet, ny_slice owner_state) {
    const ny_view *old = tablet->view;
    ny_budget *budget = tablet->home->env.budget;
    ny_manifest *target = tablet->flush_target = ny_manifest_copy(old->manifest);
    target->position = tablet->stats.applied;
    target->auto_increment = tablet->auto_increment;
    target->forgotten_below = tablet->stats.forgotten_below;
    tablet->frozen_markers = tablet->markers;
    tablet->markers = NULL;
    ny_schema_release(target->schema);
    target->schema = ny_schema_retain(old->schema);
    target->owner_state.size = 0;
    ny_put_bytes(&target->owner_state, owner_state.data, owner_state.size);
    ny_staged_freeze(tablet, target);

    ny_view *view = ny_view_create(old->schema, old->manifest);
    ny_view_add_new_memtable(view, budget);
    view->parts.items[0].memtable->expected_bytes = old->parts.items[0].memtable->memory_bytes;
    for (size_t i = 0; i < old->parts.count; i++) {
        ny_part part = old->parts.items[i];
        if (part.memtable && part.memtable->keys.count == 0) continue;
        part.frozen = part.active;
        if (part.active) part.active = ny_deltas_create(budget);
        ny_view_add(view, part);
        ny_deltas_release(part.active);
    }
    ny_tablet_install_view(tablet, view);
}

ny_tablet_job *ny_tablet_begin_flush(ny_tablet *tablet, ny_slice owner_state) {
    if (tablet->deferred_commit.id && tablet->stats.flushed.index == tablet->stats.applied.index &&
        !tablet->flush_target) {
        ny_tablet_job *job = begin(tablet, (ny_job_plan){.kind = NY_PLAN_COMMIT}, tablet->view->manifest);
        job->commit = tablet->deferred_commit;
        return job;
    }
    if (!tablet->flush_target) ny_tablet_freeze(tablet, owner_state);
    ny_tablet_job *job = begin(tablet, (ny_job_plan){.kind = NY_PLAN_FLUSH}, tablet->flush_target);
    ny_staged_begin_flushes(job);
    return job;
}

ny_tablet_job *ny_tablet_begin_upkeep(ny_tablet *tablet, bool thorough) {
    /* Frozen deltas name positions that a merge would change. */
    if (tablet->flush_target || (tablet->upkeep_is_idle && !thorough)) return NULL;
    ny_staged_job inner;
    if (ny_staged_begin_merge(tablet, &inner)) {
        ny_tablet_job *job = begin(tablet, (ny_job_plan){.kind = NY_PLAN_STAGED}, tablet->view->manifest);
        NY_PUSH(job->staged_jobs, inner);
        return job;
    }
    const ny_manifest *manifest = tablet->view->manifest;
    ny_job_plan plan = ny_policy_choose(manifest, tablet->stats.horizon, tablet->home->env.rowset_bytes, thorough);
    tablet->upkeep_is_idle = plan.kind == NY_PLAN_NONE;
    return tablet->upkeep_is_idle ? NULL : begin(tablet, plan, manifest);
}

uint32_t *ny_job_track_move(ny_tablet_job *job, const ny_part *part, uint32_t row_count) {
    uint32_t *new_rows = ny_alloc(row_count * sizeof *new_rows);
    NY_PUSH(job->moves, (ny_move){part, new_rows});
    return new_rows;
}

void ny_tablet_job_cancel(ny_tablet_job *job) {
    job->cancelled = true;
}

ny_code ny_job_go_on(const ny_tablet_job *job, ny_status *status) {
    return (job->outer ? job->outer : job)->cancelled ? ny_fail(status, NY_ABORTED, "the job was cancelled") : NY_OK;
}

ny_code ny_job_begin_file(ny_tablet_job *job, ny_file_kind kind, ny_new_file *file, ny_status *status) {
    return ny_new_file_begin(file, job->home, kind, job->manifest->next_file_number++, status);
}

static void prune(ny_tablet_job *job) {
    ny_manifest *manifest = job->manifest;
    ny_markers_prune(manifest);
    for (size_t r = manifest->rowsets.count; r-- > 0;) {
        const ny_rowset *rowset = manifest->rowsets.items[r];
        uint32_t id = rowset->facts.id;
        if (ny_policy_rowset_expired(rowset, manifest->horizon)) {
            ny_manifest_remove(manifest, id);
            continue;
        }
        for (size_t a = rowset->attachments.count; a-- > 0;)
            if (ny_policy_attachment_useless(&rowset->attachments.items[a], manifest->schema, manifest->horizon))
                ny_rowset_detach(ny_manifest_edit(manifest, id), a);
    }
}

static ny_code commit(ny_tablet_job *job, ny_status *status) {
    const ny_manifest *old = job->view->manifest;
    ny_code code = ny_manifest_store(job->home, job->manifest, job->manifest->next_file_number > old->next_file_number,
                                     &job->in_doubt, status);
    job->committed = code == NY_OK;
    job->in_doubt &= !job->committed;
    ny_file_list before = ny_manifest_files(old), after = ny_manifest_files(job->manifest);
    for (size_t i = 0; i < after.count && (job->committed || job->in_doubt); i++) after.items[i]->unwanted = false;
    for (size_t i = 0; i < before.count && job->committed; i++)
        before.items[i]->unwanted = ny_file_list_find(&after, before.items[i]->facts.number) == after.count;
    free((void *)before.items);
    free((void *)after.items);
    return code;
}

ny_code ny_job_write_files(ny_tablet_job *job, ny_status *status) {
    ny_code code = ny_job_go_on(job, status); /* Before it touches a disk that may hang. */
    if (code == NY_OK) code = ny_staged_run_jobs(job, status);
    if (code != NY_OK) return code;
    switch (job->plan.kind) {
    case NY_PLAN_FLUSH: return ny_job_flush(job, status);
    case NY_PLAN_MERGE: return ny_job_merge(job, status);
    case NY_PLAN_FOLD: return ny_job_fold(job, status);
    case NY_PLAN_COMBINE: return ny_job_combine(job, status);
    case NY_PLAN_MERGE_MARKERS: return ny_markers_merge(job, status);
    case NY_PLAN_COMMIT: return ny_job_commit_staged(job, status);
    case NY_PLAN_STAGED: return NY_OK;
    default: prune(job);
    }
    return NY_OK;
}

ny_code ny_tablet_job_run(ny_tablet_job *job, ny_status *status) {
    ny_code code = ny_job_write_files(job, status);
    return code != NY_OK ? code : commit(job, status);
}

static void move_column(const ny_tablet_job *job, const ny_move *move, const ny_delta_column *column,
                        ny_deltas *const *targets) {
    const ny_column *now = ny_patched_column(job->tablet->view->schema, column->id);
    if (!now) return;
    ny_physical physical = ny_type_physical(now->type);
    ny_label room;
    for (size_t b = 0; b < column->blocks.count; b++) {
        for (uint32_t i = 0; i < column->blocks.items[b].count; i++) {
            const ny_delta *delta = &column->blocks.items[b].items[i];
            uint32_t row = move->new_rows[b * NY_BLOCK_ROWS + ny_delta_offsets(column->blocks.items[b])[i]];
            NY_ASSERT(row != NY_NO_ROW); /* Nothing changes a dead row. */
            size_t output = job->outputs.count - 1;
            while (job->outputs.items[output].first_row > row) output--;
            row -= job->outputs.items[output].first_row;
            if (column->id == NY_DIED_ID) ny_deltas_kill(targets[output], row, ny_delta_timestamp(delta));
            else if (!NY_PLANTED("drop_moved_patches"))
                ny_deltas_patch(targets[output], now, physical, row, ny_delta_timestamp(delta),
                                ny_delta_value_as(column, now, delta, &room));
        }
    }
}

/* No reader has the new view yet, so this needs no lock. */
static void move_deltas(const ny_tablet_job *job, const ny_view *view) {
    ny_deltas **targets = NY_NEW_ARRAY(ny_deltas *, job->outputs.count);
    for (size_t i = 0; i < job->outputs.count; i++)
        targets[i] = ny_view_find_rowset(view, job->outputs.items[i].rowset_id)->active;
    for (size_t m = 0; m < job->moves.count; m++) {
        const ny_deltas *deltas = job->moves.items[m].part->active;
        for (size_t c = 0; c < deltas->columns.count; c++)
            move_column(job, &job->moves.items[m], &deltas->columns.items[c], targets);
    }
    free((void *)targets);
}

static void install(ny_tablet_job *job) {
    ny_tablet *tablet = job->tablet;
    const ny_view *old = tablet->view;
    ny_view *view = ny_view_create(old->schema, job->manifest);
    for (size_t i = 0; i < old->parts.count && old->parts.items[i].memtable; i++)
        if (!old->parts.items[i].frozen) ny_view_add(view, old->parts.items[i]);
    ny_view_add_rowsets(view, old, job->home->env.budget);
    move_deltas(job, view);
    ny_manifest_release(tablet->flush_target);
    tablet->flush_target = NULL;
    ny_memtable_release(tablet->frozen_markers);
    tablet->frozen_markers = NULL;
    ny_staged_thaw(tablet);
    ny_tablet_install_view(tablet, view);
}

/* Nothing was applied meanwhile, so the manifest is all there is. What the old deltas know of the dead is stale. */
static void install_commit(const ny_tablet_job *job) {
    ny_tablet *tablet = job->tablet;
    ny_view *view = ny_view_create(tablet->view->schema, job->manifest);
    ny_view_add_new_memtable(view, job->home->env.budget);
    ny_view_add_rowsets(view, NULL, job->home->env.budget);
    ny_staged_drop_rows(tablet, job->commit.id);
    tablet->deferred_commit = (ny_commit){0};
    ny_tablet_install_view(tablet, view);
    ny_tablet_note_applied(tablet, tablet->stats.applied,
                           (int64_t)(ny_manifest_live_rows(job->manifest) - tablet->stats.live_rows));
}

bool ny_tablet_job_finish(ny_tablet_job *job) {
    ny_staged_finish_jobs(job);
    if (job->committed && job->plan.kind == NY_PLAN_COMMIT) install_commit(job);
    else if (job->committed) install(job);
    job->tablet->has_job = false;
    bool sound = !job->in_doubt;
    for (size_t i = 0; i < job->moves.count; i++) free(job->moves.items[i].new_rows);
    free(job->moves.items);
    free(job->outputs.items);
    ny_manifest_release(job->manifest);
    ny_view_release(job->view);
    free(job);
    return sound;
}
