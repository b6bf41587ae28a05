/* Like is merged with like, four or more at a time, so a row is rewritten about once each time the tablet quadruples.
 */
#include "tablet/policy.h"

#include "tablet/markers.h"

enum {
    TIER_INPUTS_MIN = 4,
    TIER_RATIO = 3, /* Sizes within this factor are alike. */
    FULL_INPUTS_MAX = 8,
    OVERLAP_MAX = 8,
    TINY_BYTES = 64 << 10, /* Anything smaller costs as much to rewrite as this. */
    DEAD_PERCENT_MAX = 40,
    FOLD_AT_ONE_ROW_IN = 16,
    FOLD_PATCHES_MIN = 64,
    REDO_FILES_MAX = 16, /* On one column of a rowset, when they are too large to combine. */
};

bool ny_policy_rowset_expired(const ny_rowset *rowset, ny_timestamp horizon) {
    return rowset->facts.is_history && rowset->facts.last_died < horizon;
}

bool ny_policy_attachment_useless(const ny_attachment *attachment, const ny_schema *schema, ny_timestamp horizon) {
    if (attachment->file->facts.kind == NY_FILE_UNDO && attachment->file->facts.newest < horizon) return true;
    return attachment->column_id != NY_DIED_ID && ny_schema_find_id(schema, attachment->column_id) < 0;
}

static bool wants_prune(const ny_manifest *manifest, ny_timestamp horizon) {
    for (size_t i = 0; i < manifest->marker_runs.count; i++)
        if (ny_marker_run_is_forgotten(manifest->marker_runs.items[i], manifest)) return true;
    for (size_t r = 0; r < manifest->rowsets.count; r++) {
        const ny_rowset *rowset = manifest->rowsets.items[r];
        if (ny_policy_rowset_expired(rowset, horizon)) return true;
        for (size_t a = 0; a < rowset->attachments.count; a++)
            if (ny_policy_attachment_useless(&rowset->attachments.items[a], manifest->schema, horizon)) return true;
    }
    return false;
}

static ny_job_plan merge_of(const ny_extent *const *extents, size_t count) {
    ny_job_plan plan = {.kind = NY_PLAN_MERGE, .count = (uint32_t)count};
    for (size_t i = 0; i < count; i++) plan.rowsets[i] = extents[i]->rowset;
    return plan;
}

static int compare_doubles(double a, double b) {
    return (a > b) - (a < b);
}

static int by_weight(const void *a, const void *b) {
    return compare_doubles((*(const ny_extent *const *)a)->weight, (*(const ny_extent *const *)b)->weight);
}

/* Its share of the rows in its key range. Rowsets of one sorted run have about the same. */
static double density(const ny_extent *extent) {
    return extent->weight / NY_MAX(extent->stop - extent->start, 1);
}

static int by_density(const void *a, const void *b) {
    return compare_doubles(density(*(const ny_extent *const *)a), density(*(const ny_extent *const *)b));
}

static ny_job_plan gather_small(const ny_layout *layout, double rowset_bytes) {
    NY_ARRAY(const ny_extent *) small = {0};
    for (size_t i = 0; i < layout->count; i++)
        if (layout->items[i].weight * 2 * TIER_INPUTS_MIN <= rowset_bytes) NY_PUSH(small, &layout->items[i]);
    if (small.count) qsort((void *)small.items, small.count, sizeof(const ny_extent *), by_weight);
    ny_job_plan plan = {0};
    for (size_t first = 0; first < small.count && !plan.kind; first++) {
        double limit = TIER_RATIO * NY_MAX(small.items[first]->weight, TINY_BYTES), total = 0;
        size_t end = first;
        for (; end < small.count && end - first < NY_MERGE_INPUTS_MAX && small.items[end]->weight <= limit; end++) {
            total += small.items[end]->weight;
            if (total * 2 > rowset_bytes) break;
        }
        if (end - first >= TIER_INPUTS_MIN) plan = merge_of(small.items + first, end - first);
    }
    free((void *)small.items);
    return plan;
}

typedef struct {
    ny_job_plan plan;
    double gain; /* Probes saved for each byte rewritten. */
} candidate;

static void consider(candidate *best, const ny_extent *const *extents, size_t count, double depth_min) {
    double start = extents[0]->start, stop = extents[0]->stop, widths = 0, weight = 0;
    for (size_t i = 0; i < count; i++) {
        start = NY_MIN(start, extents[i]->start);
        stop = NY_MAX(stop, extents[i]->stop);
        widths += extents[i]->stop - extents[i]->start;
        weight += extents[i]->weight;
    }
    double gain = (widths - (stop - start)) / weight;
    if (widths >= depth_min * (stop - start) && (!best->plan.kind || gain > best->gain))
        *best = (candidate){merge_of(extents, count), gain};
}

/* Sweeps the key space, and at each rowset's first key looks at those that cover it. */
static ny_job_plan reduce_overlap(const ny_layout *layout) {
    NY_ARRAY(const ny_extent *) covering = {0};
    candidate best = {0};
    for (size_t i = 0; i < layout->count; i++) {
        size_t kept = 0;
        for (size_t j = 0; j < covering.count; j++)
            if (covering.items[j]->last_rank > layout->items[i].first_rank) covering.items[kept++] = covering.items[j];
        covering.count = kept;
        NY_PUSH(covering, &layout->items[i]);
        qsort((void *)covering.items, covering.count, sizeof(const ny_extent *), by_density);
        for (size_t first = 0; first + TIER_INPUTS_MIN <= covering.count; first++) {
            size_t end = first;
            while (end < covering.count && end - first < FULL_INPUTS_MAX &&
                   density(covering.items[end]) <= TIER_RATIO * density(covering.items[first]))
                end++;
            if (end - first >= TIER_INPUTS_MIN) consider(&best, covering.items + first, end - first, 2.5);
        }
        if (covering.count > OVERLAP_MAX) consider(&best, covering.items, TIER_INPUTS_MIN, 0);
    }
    free((void *)covering.items);
    return best.plan;
}

typedef struct {
    uint64_t patches, bytes;
    uint32_t files;
} redo_load;

static redo_load redo_on(const ny_rowset *rowset, uint32_t column_id) {
    redo_load load = {0};
    ny_attachments attachments = ny_rowset_attachments(rowset, column_id);
    for (size_t i = 0; i < attachments.count; i++) {
        if (attachments.items[i].file->facts.kind != NY_FILE_REDO) continue;
        load.patches += attachments.items[i].count;
        load.bytes += attachments.items[i].decoded_bytes;
        load.files++;
    }
    return load;
}

bool ny_policy_wants_fold(const ny_rowset *rowset, uint32_t column_id) {
    redo_load load = redo_on(rowset, column_id);
    return load.files > REDO_FILES_MAX ||
           (load.patches >= FOLD_PATCHES_MIN && load.patches * FOLD_AT_ONE_ROW_IN >= rowset->facts.row_count);
}

static ny_plan_kind cure_for(const ny_rowset *rowset, const ny_schema *schema, size_t rowset_bytes) {
    if (rowset->attachments.count == 0) return NY_PLAN_NONE;
    redo_load deaths = redo_on(rowset, NY_DIED_ID);
    if (deaths.patches * 100 >= (uint64_t)rowset->facts.row_count * DEAD_PERCENT_MAX) return NY_PLAN_MERGE;
    if (deaths.files > 2 * REDO_FILES_MAX) return NY_PLAN_MERGE;
    ny_plan_kind cure = NY_PLAN_NONE;
    uint64_t bytes = rowset->facts.decoded_bytes;
    for (uint32_t c = schema->key_count; c < schema->column_count; c++) {
        const ny_column *column = &schema->columns[c];
        if (!ny_policy_wants_fold(rowset, column->id)) continue;
        cure = NY_PLAN_FOLD;
        if (ny_type_physical(column->type) != NY_BYTES) continue;
        bytes += redo_on(rowset, column->id).bytes;
        if (column->has_read_default) bytes += column->read_default.bytes.size * rowset->facts.row_count;
    }
    /* Longer strings may outgrow the rowset, and only a merge splits one. */
    return cure && bytes > 3 * (uint64_t)rowset_bytes ? NY_PLAN_MERGE : cure;
}

static ny_job_plan cure_patched(const ny_layout *layout, const ny_schema *schema, size_t rowset_bytes) {
    for (size_t i = 0; i < layout->count; i++) {
        ny_plan_kind cure = cure_for(layout->items[i].rowset, schema, rowset_bytes);
        if (cure) return (ny_job_plan){.kind = cure, .count = 1, .rowsets = {layout->items[i].rowset}};
    }
    return (ny_job_plan){0};
}

static int by_order(const void *a, const void *b) {
    uint64_t left = (*(ny_tablet_file *const *)a)->facts.order, right = (*(ny_tablet_file *const *)b)->facts.order;
    return (left > right) - (left < right);
}

static ny_job_plan combine_patch_files(const ny_manifest *manifest, ny_file_kind kind, size_t rowset_bytes) {
    ny_file_list files = ny_manifest_own_files(manifest);
    size_t count = 0;
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i]->facts.kind == kind) files.items[count++] = files.items[i];
    if (count) qsort((void *)files.items, count, sizeof(ny_tablet_file *), by_order);
    ny_job_plan plan = {0};
    for (size_t first = 0; first < count && !plan.kind; first++) {
        uint64_t total = 0, largest = 0;
        for (size_t end = first + 1; end <= count && end - first <= NY_MERGE_INPUTS_MAX; end++) {
            uint64_t bytes = files.items[end - 1]->facts.decoded_bytes;
            total += bytes;
            largest = NY_MAX(largest, bytes);
            if (total * 2 > rowset_bytes) break;
            if (end - first < TIER_INPUTS_MIN || (largest > TINY_BYTES && largest * 2 > total)) continue;
            plan = (ny_job_plan){.kind = NY_PLAN_COMBINE, .count = (uint32_t)(end - first)};
            for (size_t i = first; i < end; i++) plan.files[i - first] = files.items[i];
        }
    }
    free((void *)files.items);
    return plan;
}

static bool is_clean(const ny_rowset *rowset, const ny_schema *schema) {
    for (size_t i = 0; i < rowset->attachments.count; i++)
        if (rowset->attachments.items[i].file->facts.kind != NY_FILE_UNDO) return false;
    return !ny_rowset_has_dropped_columns(rowset, schema);
}

/* The leftmost rowset that overlaps the next, is small beside it, or is not clean. */
static ny_job_plan tidy_leftmost(const ny_layout *layout, const ny_schema *schema, double rowset_bytes) {
    for (size_t first = 0; first < layout->count; first++) {
        const ny_extent *extents[FULL_INPUTS_MAX] = {&layout->items[first]};
        uint32_t reach = extents[0]->last_rank;
        double weight = extents[0]->weight;
        size_t count = 1;
        for (; count < FULL_INPUTS_MAX && first + count < layout->count; count++) {
            const ny_extent *next = extents[count] = &layout->items[first + count];
            weight += next->weight;
            if (next->first_rank > reach && weight * 2 > rowset_bytes) break;
            reach = NY_MAX(reach, next->last_rank);
        }
        if (count > 1 || !is_clean(extents[0]->rowset, schema)) return merge_of(extents, count);
    }
    return (ny_job_plan){0};
}

/* By the rules for rowsets. Unless `thorough`, a run that is partly forgotten can wait until it is so in full. */
static ny_job_plan merge_markers(const ny_manifest *manifest, size_t rowset_bytes, bool thorough) {
    const ny_rowset_list *runs = &manifest->marker_runs;
    if (runs->count == 0) return (ny_job_plan){0};
    ny_layout layout = ny_layout_of_markers(manifest);
    ny_job_plan plan = gather_small(&layout, (double)rowset_bytes);
    if (!plan.kind) plan = reduce_overlap(&layout);
    if (!plan.kind && thorough) plan = tidy_leftmost(&layout, manifest->schema, (double)rowset_bytes);
    free(layout.items);
    for (size_t i = 0; i < runs->count && !plan.kind && thorough; i++)
        if (runs->items[i]->facts.first_born < manifest->forgotten_below)
            plan = (ny_job_plan){.kind = NY_PLAN_MERGE, .count = 1, .rowsets = {runs->items[i]}};
    if (plan.kind) plan.kind = NY_PLAN_MERGE_MARKERS;
    return plan;
}

ny_job_plan ny_policy_choose(const ny_manifest *manifest, ny_timestamp horizon, size_t rowset_bytes, bool thorough) {
    if (wants_prune(manifest, horizon)) return (ny_job_plan){.kind = NY_PLAN_PRUNE};
    ny_layout layout = ny_layout_of(manifest);
    ny_job_plan plan = gather_small(&layout, (double)rowset_bytes);
    if (!plan.kind) plan = reduce_overlap(&layout);
    if (!plan.kind && thorough) plan = tidy_leftmost(&layout, manifest->schema, (double)rowset_bytes);
    if (!plan.kind) plan = merge_markers(manifest, rowset_bytes, thorough);
    if (!plan.kind) plan = cure_patched(&layout, manifest->schema, rowset_bytes);
    if (!plan.kind) plan = combine_patch_files(manifest, NY_FILE_REDO, rowset_bytes);
    if (!plan.kind) plan = combine_patch_files(manifest, NY_FILE_UNDO, rowset_bytes);
    free(layout.items);
    return plan;
}

/* For each rank of a rowset's first or last key: how many earlier ranks more than OVERLAP_MAX rowsets cover. */
static uint32_t *count_deep_ranks(const ny_layout *layout) {
    size_t rank_count = 2 * layout->count;
    bool *opens = NY_NEW_ARRAY(bool, rank_count);
    for (size_t i = 0; i < layout->count; i++) opens[layout->items[i].first_rank] = true;
    uint32_t *deep = NY_NEW_ARRAY(uint32_t, rank_count + 1);
    for (size_t rank = 0, depth = 0; rank < rank_count; rank++) {
        depth = opens[rank] ? depth + 1 : depth - 1;
        deep[rank + 1] = deep[rank] + (depth > OVERLAP_MAX);
    }
    free(opens);
    return deep;
}

uint64_t ny_policy_debt_bytes(const ny_layout *layout, const ny_schema *schema, size_t rowset_bytes) {
    ny_job_plan next = gather_small(layout, (double)rowset_bytes);
    if (!next.kind) next = reduce_overlap(layout);
    if (!next.kind) next = cure_patched(layout, schema, rowset_bytes);
    if (!next.kind) return 0;
    uint32_t *deep = count_deep_ranks(layout);
    uint64_t bytes = 0;
    for (size_t i = 0; i < layout->count; i++) {
        const ny_extent *extent = &layout->items[i];
        bool is_owed = deep[extent->last_rank] > deep[extent->first_rank];
        for (uint32_t j = 0; j < next.count; j++) is_owed |= next.rowsets[j] == extent->rowset;
        if (is_owed) bytes += extent->rowset->file->facts.identity.size_bytes;
    }
    free(deep);
    return bytes;
}
