#include "tablet/layout.h"

typedef struct {
    ny_slice key;
    bool is_last;
    const ny_rowset *rowset;
} end_point;

static int by_key(const void *a, const void *b) {
    const end_point *left = a, *right = b;
    int order = ny_slice_compare(left->key, right->key);
    if (order == 0) order = left->is_last - right->is_last;
    return order ? order
                 : (left->rowset->facts.id > right->rowset->facts.id) -
                       (left->rowset->facts.id < right->rowset->facts.id);
}

static double key_as_number(ny_slice key, size_t skipped) {
    double number = 0;
    for (size_t i = skipped; i < skipped + 6; i++) number = number * 256 + (i < key.size ? key.data[i] : 0);
    return number;
}

/* Adds a rowset's weight to the gaps between end points, as if its keys were spread evenly. */
static void spread(const ny_extent *extent, const end_point *points, double *gap_weights) {
    ny_slice first = extent->rowset->facts.first_key, last = extent->rowset->facts.last_key;
    size_t common = 0;
    while (common < first.size && common < last.size && first.data[common] == last.data[common]) common++;
    double span = key_as_number(last, common) - key_as_number(first, common);
    if (span <= 0) {
        gap_weights[extent->first_rank] += extent->weight;
        return;
    }
    for (uint32_t rank = extent->first_rank; rank < extent->last_rank; rank++)
        gap_weights[rank] += extent->weight *
                             (key_as_number(points[rank + 1].key, common) - key_as_number(points[rank].key, common)) /
                             span;
}

static void rank_ends(ny_layout *layout, const end_point *points, uint32_t point_count) {
    NY_ARRAY(ny_extent *) open = {0};
    for (uint32_t rank = 0; rank < point_count; rank++) {
        const ny_rowset *rowset = points[rank].rowset;
        if (!points[rank].is_last) {
            uint64_t weight =
                NY_MAX(rowset->facts.decoded_bytes, (uint64_t)rowset->facts.row_count * NY_ROW_WEIGHT_MIN);
            layout->items[layout->count] = (ny_extent){.rowset = rowset, .weight = (double)weight, .first_rank = rank};
            NY_PUSH(open, &layout->items[layout->count++]);
            layout->overlap = NY_MAX(layout->overlap, (uint32_t)open.count);
            continue;
        }
        for (size_t i = 0; i < open.count; i++) {
            if (open.items[i]->rowset != rowset) continue;
            open.items[i]->last_rank = rank;
            open.items[i] = open.items[--open.count];
        }
    }
    free((void *)open.items);
}

ny_layout ny_layout_of(const ny_manifest *manifest) {
    end_point *points = NY_NEW_ARRAY(end_point, 2 * manifest->rowsets.count);
    uint32_t point_count = 0;
    for (size_t i = 0; i < manifest->rowsets.count; i++) {
        const ny_rowset *rowset = manifest->rowsets.items[i];
        if (rowset->facts.is_history) continue;
        points[point_count++] = (end_point){rowset->facts.first_key, false, rowset};
        points[point_count++] = (end_point){rowset->facts.last_key, true, rowset};
    }
    qsort(points, point_count, sizeof *points, by_key);
    ny_layout layout = {.items = NY_NEW_ARRAY(ny_extent, point_count / 2)};
    rank_ends(&layout, points, point_count);

    double *below = NY_NEW_ARRAY(double, point_count + 1);
    for (size_t i = 0; i < layout.count; i++) spread(&layout.items[i], points, below + 1);
    for (uint32_t rank = 1; rank <= point_count; rank++) below[rank] += below[rank - 1];
    for (size_t i = 0; i < layout.count; i++) {
        layout.items[i].start = below[layout.items[i].first_rank];
        layout.items[i].stop = below[layout.items[i].last_rank];
    }
    free(below);
    free(points);
    return layout;
}

static int by_time(const void *a, const void *b) {
    ny_timestamp left = ((const ny_history_file *)a)->needed_until, right = ((const ny_history_file *)b)->needed_until;
    return (left > right) - (left < right);
}

ny_history ny_layout_history(const ny_manifest *manifest) {
    ny_history history = {0};
    for (size_t i = 0; i < manifest->rowsets.count; i++) {
        const ny_rowset *rowset = manifest->rowsets.items[i];
        if (rowset->facts.is_history)
            NY_PUSH(history, (ny_history_file){rowset->facts.last_died, rowset->file->facts.identity.size_bytes});
    }
    ny_file_list files = ny_manifest_own_files(manifest);
    for (size_t i = 0; i < files.count; i++) {
        const ny_file_facts *facts = &files.items[i]->facts;
        if (facts->kind == NY_FILE_UNDO) NY_PUSH(history, (ny_history_file){facts->newest, facts->identity.size_bytes});
    }
    free((void *)files.items);
    if (history.count) qsort(history.items, history.count, sizeof *history.items, by_time);
    return history;
}
