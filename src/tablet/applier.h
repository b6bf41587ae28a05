/* The part of applying a batch that changes nothing: finding its keys, and working out what each row does. */
#pragma once

#include "tablet/probe.h"

typedef struct {
    uint32_t row; /* Of the batch. */
    ny_place target;
    uint32_t added_by; /* The batch row that adds the target, or NY_NO_ROW if it exists already. */
} ny_planned_patch;

typedef struct {
    const ny_view *view;
    const ny_schema *schema;
    const ny_batch *batch;
    ny_arena arena;
    const ny_batch_column **columns; /* As in the schema; NULL where the batch has none. */
    ny_batch_column automatic_ids;
    int64_t auto_increment;
    ny_vector keys;
    uint32_t *sorted; /* The rows that count, by key and then in batch order. */
    uint32_t sorted_count;

    /* For each distinct key: where its rows start in `sorted`, its live row and, with a sequence column, its highest.
     */
    ny_probe_keys distinct;
    uint32_t *starts;
    ny_place *places;
    ny_sequence *highest;

    uint64_t *sets_all;       /* Rows that give every column, and so replace the stored row. */
    uint64_t *sets_immutable; /* NULL if there are none. */
    bool *adds_row, *has_effect;
    uint8_t *faults;
    NY_ARRAY(ny_place) deaths;
    NY_ARRAY(ny_planned_patch) patches;
    ny_write_counts counts;

    /* With a sequence column. */
    const ny_batch_column *sequence_column; /* NULL if the batch lacks it. */
    ny_sequence default_sequence;
    ny_sequence *sequences; /* By row: the one that it gives and, once it is played, the one that it took. */
    bool *adds_marker;
} ny_applier;

/* Writer. `has_ids`: inserts bring the values of an auto-incrementing column. Free it even after a failure. */
NY_MUST_USE ny_code ny_applier_find_keys(ny_applier *a, const ny_tablet *tablet, const ny_batch *batch, bool has_ids,
                                         ny_status *status);
void ny_applier_play(ny_applier *a); /* Goes by `places` and `highest`. */
void ny_applier_report(const ny_applier *a, ny_row_errors *errors, ny_write_counts *counts);
void *ny_applier_zeros(ny_applier *a, size_t size); /* They last as long as it does. */
void ny_applier_free(ny_applier *a);

/* Writer. Applies a batch of staged rows, which have their ids, and whose errors were reported long ago. */
NY_MUST_USE ny_code ny_tablet_apply_committed(ny_tablet *tablet, ny_log_position position, const ny_batch *batch,
                                              ny_status *status);
