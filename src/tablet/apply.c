/* Applies a batch: find each key's live row, work out the net effect of its operations, then change memory at once.
 * Only the first step can fail, and it changes nothing. */
#include "column/gather.h"
#include "column/key.h"
#include "tablet/applier.h"
#include "tablet/sequences.h"
#include "tablet/sort.h"
#include "tablet/state.h"

void *ny_applier_zeros(ny_applier *a, size_t size) {
    return memset(ny_arena_alloc(&a->arena, size), 0, size);
}

static ny_code match_columns(ny_applier *a, ny_status *status) {
    a->columns = ny_applier_zeros(a, a->schema->column_count * sizeof(const ny_batch_column *));
    for (uint32_t i = 0; i < a->batch->column_count; i++) {
        const ny_batch_column *column = &a->batch->columns[i];
        int index = ny_schema_find_id(a->schema, column->id);
        if (index < 0 || column->values.physical != ny_type_physical(a->schema->columns[index].type))
            return ny_fail(status, NY_CORRUPTION, "a logged batch has column %u, which does not fit the schema",
                           column->id);
        a->columns[index] = column;
    }
    return NY_OK;
}

static void assign_automatic_ids(ny_applier *a) {
    uint32_t last = a->schema->key_count - 1;
    if (!a->schema->columns[last].auto_incrementing) return;
    const ny_batch_column *given = a->columns[last];
    int64_t *ids = ny_applier_zeros(a, a->batch->row_count * sizeof *ids);
    if (given) memcpy(ids, given->values.values, a->batch->row_count * sizeof *ids);
    for (uint32_t row = 0; row < a->batch->row_count; row++) {
        ny_op op = a->batch->ops[row];
        if (op == NY_OP_UPSERT || op == NY_OP_UPSERT_IGNORE) a->auto_increment = NY_MAX(a->auto_increment, ids[row]);
        if (op != NY_OP_INSERT && op != NY_OP_INSERT_IGNORE) continue;
        if (a->auto_increment == INT64_MAX) a->faults[row] = NY_ROW_AUTO_INCREMENT_EXHAUSTED;
        else ids[row] = ++a->auto_increment;
    }
    a->automatic_ids.values = (ny_vector){.physical = NY_I64, .count = a->batch->row_count, .values = ids};
    a->columns[last] = &a->automatic_ids;
}

static void classify_updates(ny_applier *a) {
    size_t words = ny_bitmap_words(a->batch->row_count);
    a->sets_all = ny_arena_alloc(&a->arena, words * sizeof(uint64_t));
    /* With only key columns there is nothing to replace. */
    memset(a->sets_all, a->schema->column_count > a->schema->key_count ? 0xff : 0, words * sizeof(uint64_t));
    for (uint32_t c = a->schema->key_count; c < a->schema->column_count; c++) {
        const ny_batch_column *column = a->columns[c];
        bool immutable = a->schema->columns[c].immutable;
        if (!column || immutable) memset(a->sets_all, 0, words * sizeof(uint64_t));
        if (column && column->set)
            for (size_t w = 0; w < words; w++) a->sets_all[w] &= column->set[w];
        if (!column || !immutable) continue;
        if (!a->sets_immutable) a->sets_immutable = ny_applier_zeros(a, words * sizeof(uint64_t));
        for (size_t w = 0; w < words; w++) a->sets_immutable[w] |= column->set ? column->set[w] : UINT64_MAX;
    }
}

static void refuse(ny_applier *a, uint32_t row, bool quietly, ny_row_fault fault) {
    if (!quietly) {
        a->faults[row] = (uint8_t)fault;
        return;
    }
    a->counts.ignored++;
    a->counts.by_kind[ny_op_kind_of(a->batch->ops[row])].errors_ignored++;
}

static void succeed(ny_applier *a, uint32_t row, uint64_t *effect_count) {
    ++*effect_count;
    a->has_effect[row] = true;
    a->counts.by_kind[ny_op_kind_of(a->batch->ops[row])].succeeded++;
}

/* What has become of one key so far in the batch. */
typedef struct {
    ny_place stored;
    bool exists, stored_row_ends;
    uint32_t added_by;
    size_t first_patch;
} key_state;

/* Ends the key's row, if it has one, and starts the one that `added_by` gives, if any. */
static void replace_row(ny_applier *a, key_state *key, uint32_t added_by) {
    key->stored_row_ends = true;
    key->exists = added_by != NY_NO_ROW;
    key->added_by = added_by;
    a->patches.count = key->first_patch;
}

NY_KERNEL void update_row(ny_applier *a, key_state *key, uint32_t row, bool skips_immutable) {
    if (a->sets_immutable && ny_bit(a->sets_immutable, row)) {
        if (!skips_immutable) {
            a->faults[row] = NY_ROW_IMMUTABLE;
            return;
        }
        a->counts.by_kind[ny_op_kind_of(a->batch->ops[row])].errors_ignored++;
    }
    succeed(a, row, &a->counts.updated);
    if (ny_bit(a->sets_all, row)) replace_row(a, key, row);
    else NY_PUSH(a->patches, (ny_planned_patch){row, key->stored, key->added_by});
}

/* Inlined into both of its loops, so that tables without a sequence column pay no call for each row. */
NY_KERNEL void play_operation(ny_applier *a, key_state *key, uint32_t row) {
    ny_op op = a->batch->ops[row];
    bool ignores = op >= NY_OP_INSERT_IGNORE;
    bool inserts = op == NY_OP_INSERT || op == NY_OP_INSERT_IGNORE;
    if (!key->exists) {
        if (inserts || op == NY_OP_UPSERT || op == NY_OP_UPSERT_IGNORE) {
            succeed(a, row, &a->counts.inserted);
            replace_row(a, key, row);
        } else {
            refuse(a, row, ignores, NY_ROW_NOT_FOUND);
        }
    } else if (inserts) {
        refuse(a, row, ignores, NY_ROW_ALREADY_PRESENT);
    } else if (op == NY_OP_DELETE || op == NY_OP_DELETE_IGNORE) {
        succeed(a, row, &a->counts.deleted);
        replace_row(a, key, NY_NO_ROW);
    } else {
        update_row(a, key, row, ignores);
    }
}

NY_KERNEL key_state begin_key(const ny_applier *a, ny_place stored) {
    return (key_state){.stored = stored, .exists = stored.part, .added_by = NY_NO_ROW, .first_patch = a->patches.count};
}

NY_KERNEL void end_key(ny_applier *a, const key_state *key) {
    if (key->stored.part && key->stored_row_ends) NY_PUSH(a->deaths, key->stored);
    if (key->added_by != NY_NO_ROW) a->adds_row[key->added_by] = true;
}

static void plan_key(ny_applier *a, ny_place stored, const uint32_t *rows, uint32_t count) {
    key_state key = begin_key(a, stored);
    for (uint32_t i = 0; i < count; i++) play_operation(a, &key, rows[i]);
    end_key(a, &key);
}

/* `highest` is the sequence of the key's row or marker. Returns whether the operation has set it. */
static bool play_in_sequence(ny_applier *a, key_state *key, uint32_t row, ny_sequence highest) {
    ny_op op = a->batch->ops[row];
    bool is_given = a->sequence_column && ny_batch_sets(a->sequence_column, row), existed = key->exists;
    if (!is_given) a->sequences[row] = !existed && ny_op_may_insert(op) ? a->default_sequence : highest;
    if (a->sequences[row] < highest || (a->sequences[row] == highest && NY_PLANTED("tie_loses"))) {
        a->counts.late++;
        return false;
    }
    if (!existed && is_given && ny_op_kind_of(op) == NY_DELETES) {
        refuse(a, row, true, NY_ROW_NOT_FOUND); /* It has overtaken its row, which is no fault. */
        a->has_effect[row] = true;
        return !NY_PLANTED("forget_unseen_keys");
    }
    uint64_t updated = a->counts.updated;
    play_operation(a, key, row);
    return key->exists != existed || a->counts.updated != updated;
}

static void plan_key_in_sequence(ny_applier *a, ny_place stored, ny_sequence highest, const uint32_t *rows,
                                 uint32_t count) {
    key_state key = begin_key(a, stored);
    uint32_t winner = NY_NO_ROW;
    for (uint32_t i = 0; i < count; i++) {
        if (!play_in_sequence(a, &key, rows[i], highest)) continue;
        winner = rows[i];
        if (!NY_PLANTED("batch_ignores_own_sequences")) highest = a->sequences[winner];
    }
    end_key(a, &key);
    if (!key.exists && winner != NY_NO_ROW && a->sequences[winner] != NY_SEQUENCE_NULL) a->adds_marker[winner] = true;
}

static void play_in_sequences(ny_applier *a) {
    const ny_column *column = ny_schema_sequence(a->schema);
    a->sequence_column = a->columns[column - a->schema->columns];
    a->default_sequence = ny_sequence_of(ny_column_write_default(column));
    a->sequences = ny_arena_alloc(&a->arena, a->batch->row_count * sizeof *a->sequences);
    a->adds_marker = ny_applier_zeros(a, a->batch->row_count);
    if (a->sequence_column) ny_sequences_widen(&a->sequence_column->values, a->sequences);
    for (uint32_t k = 0; k < a->distinct.count; k++)
        plan_key_in_sequence(a, a->places[k], a->highest[k], a->sorted + a->starts[k], a->starts[k + 1] - a->starts[k]);
}

void ny_applier_play(ny_applier *a) {
    if (a->sorted_count == 0) return;
    classify_updates(a);
    if (a->highest) {
        play_in_sequences(a);
        return;
    }
    const uint32_t *starts = a->starts;
    for (uint32_t k = 0; k < a->distinct.count; k++)
        plan_key(a, a->places[k], a->sorted + starts[k], starts[k + 1] - starts[k]);
}

static ny_code probe(ny_applier *a, const ny_tablet *tablet, ny_status *status) {
    const ny_vector **key_columns = ny_applier_zeros(a, a->schema->key_count * sizeof(const ny_vector *));
    for (uint32_t c = 0; c < a->schema->key_count; c++) {
        if (!a->columns[c]) return ny_fail(status, NY_CORRUPTION, "a logged batch lacks a key column");
        key_columns[c] = &a->columns[c]->values;
    }
    ny_keys_encode(key_columns, a->schema->key_count, &a->keys);
    ny_sort_by_key(&a->keys, a->sorted, a->sorted_count);

    uint32_t *distinct = ny_arena_alloc(&a->arena, a->sorted_count * sizeof *distinct);
    uint32_t *starts = a->starts = ny_arena_alloc(&a->arena, (a->sorted_count + 1) * sizeof *starts);
    uint32_t key_count = 0;
    for (uint32_t i = 0; i < a->sorted_count; i++) {
        uint32_t row = a->sorted[i];
        if (i && ny_key_compare(ny_vector_bytes(&a->keys, a->sorted[i - 1]), ny_vector_bytes(&a->keys, row)) == 0)
            continue;
        starts[key_count] = i;
        distinct[key_count++] = row;
    }
    starts[key_count] = a->sorted_count;

    a->places = ny_applier_zeros(a, key_count * sizeof *a->places);
    a->distinct = (ny_probe_keys){key_columns, &a->keys, distinct, key_count};
    ny_code code = ny_probe(tablet->home, a->view, &a->distinct, a->places, status);
    if (code == NY_OK && a->batch->expiry.is_set)
        code = ny_places_keep_expired(tablet, a->batch->expiry, a->places, key_count, status);
    if (code != NY_OK || !ny_schema_sequence(a->schema)) return code;
    a->highest = ny_arena_alloc(&a->arena, key_count * sizeof *a->highest);
    return ny_sequences_read(tablet, &a->distinct, a->places, a->highest, status);
}

ny_code ny_applier_find_keys(ny_applier *a, const ny_tablet *tablet, const ny_batch *batch, bool has_ids,
                             ny_status *status) {
    *a = (ny_applier){.view = tablet->view,
                      .schema = tablet->view->schema,
                      .batch = batch,
                      .arena.total_bytes = 512 + (size_t)batch->row_count * 48, /* So that its first chunk is enough. */
                      .auto_increment = tablet->auto_increment,
                      .keys.physical = NY_BYTES};
    ny_code code = match_columns(a, status);
    if (code != NY_OK) return code;
    a->adds_row = ny_applier_zeros(a, batch->row_count);
    a->has_effect = ny_applier_zeros(a, batch->row_count);
    a->faults = ny_applier_zeros(a, batch->row_count);
    if (!has_ids) assign_automatic_ids(a);
    a->sorted = ny_arena_alloc(&a->arena, batch->row_count * sizeof *a->sorted);
    for (uint32_t row = 0; row < batch->row_count; row++)
        if (batch->ops[row] != NY_OP_SKIP && !a->faults[row]) a->sorted[a->sorted_count++] = row;
    return a->sorted_count ? probe(a, tablet, status) : NY_OK;
}

void ny_applier_free(ny_applier *a) {
    free(a->deaths.items);
    free(a->patches.items);
    ny_vector_free(&a->keys);
    ny_arena_free(&a->arena);
}

static void write_patches(const ny_applier *a, ny_timestamp timestamp) {
    for (uint32_t c = a->schema->key_count; c < a->schema->column_count; c++) {
        const ny_batch_column *column = a->columns[c];
        if (!column || a->schema->columns[c].immutable) continue;
        for (size_t i = 0; i < a->patches.count; i++) {
            const ny_planned_patch *patch = &a->patches.items[i];
            if (ny_batch_sets(column, patch->row))
                ny_deltas_patch(patch->target.part->active, &a->schema->columns[c], column->values.physical,
                                patch->target.row, timestamp, ny_vector_get(&column->values, patch->row));
        }
    }
}

static void carry_out(ny_applier *a, ny_tablet_home *home, ny_timestamp timestamp) {
    const ny_part *newest = &a->view->parts.items[0];
    uint32_t *added = ny_arena_alloc(&a->arena, a->batch->row_count * sizeof *added);
    uint32_t *added_as = ny_arena_alloc(&a->arena, a->batch->row_count * sizeof *added_as);
    uint32_t added_count = 0;
    for (uint32_t row = 0; row < a->batch->row_count; row++) {
        added[added_count] = row;
        added_as[row] = newest->memtable->keys.count + added_count;
        added_count += a->adds_row[row];
    }
    for (size_t i = 0; i < a->patches.count; i++) {
        ny_planned_patch *patch = &a->patches.items[i];
        if (patch->added_by != NY_NO_ROW) patch->target = (ny_place){newest, added_as[patch->added_by]};
    }
    ny_rwlock_write(&home->rows_lock);
    for (size_t i = 0; i < a->deaths.count; i++)
        ny_deltas_kill(a->deaths.items[i].part->active, a->deaths.items[i].row, timestamp);
    ny_memtable_append(newest->memtable, a->schema, a->columns, &a->keys, added, added_count, timestamp);
    write_patches(a, timestamp);
    ny_rwlock_unlock(&home->rows_lock);
}

static void remember_deletes(ny_applier *a, ny_tablet *tablet, ny_timestamp timestamp) {
    uint32_t *rows = ny_arena_alloc(&a->arena, a->batch->row_count * sizeof *rows), count = 0;
    for (uint32_t row = 0; row < a->batch->row_count; row++) {
        rows[count] = row;
        count += a->adds_marker[row];
    }
    ny_markers_add(tablet, &a->keys, a->sequences, rows, count, timestamp);
}

static int32_t column_at_fault(const ny_applier *a, uint32_t row) {
    if (a->faults[row] != NY_ROW_IMMUTABLE) return -1;
    uint32_t c = a->schema->key_count;
    while (!a->schema->columns[c].immutable || !a->columns[c] || !ny_batch_sets(a->columns[c], row)) c++;
    return (int32_t)a->schema->columns[c].id;
}

void ny_applier_report(const ny_applier *a, ny_row_errors *errors, ny_write_counts *counts) {
    for (uint32_t row = 0; row < a->batch->row_count; row++)
        if (a->faults[row]) NY_PUSH(*errors, (ny_row_error){row, a->faults[row], column_at_fault(a, row)});
    counts->inserted += a->counts.inserted;
    counts->updated += a->counts.updated;
    counts->deleted += a->counts.deleted;
    counts->ignored += a->counts.ignored;
    counts->late += a->counts.late;
    for (size_t kind = 0; kind < NY_OP_KIND_END; kind++) {
        counts->by_kind[kind].succeeded += a->counts.by_kind[kind].succeeded;
        counts->by_kind[kind].errors_ignored += a->counts.by_kind[kind].errors_ignored;
    }
}

static void take_effect(ny_applier *a, ny_tablet *tablet, ny_log_position position) {
    ny_applier_play(a);
    if (a->sorted_count) carry_out(a, tablet->home, position.timestamp);
    if (a->adds_marker) remember_deletes(a, tablet, position.timestamp);
    tablet->auto_increment = a->auto_increment;
    ny_tablet_note_applied(tablet, position, (int64_t)a->counts.inserted - (int64_t)a->counts.deleted);
}

ny_code ny_tablet_apply_batch(ny_tablet *tablet, ny_log_position position, const ny_batch *batch, ny_row_errors *errors,
                              ny_write_counts *counts, ny_status *status) {
    ny_applier a;
    ny_code code = ny_applier_find_keys(&a, tablet, batch, false, status);
    if (code == NY_OK) {
        take_effect(&a, tablet, position);
        ny_applier_report(&a, errors, counts);
    }
    ny_applier_free(&a);
    return code;
}

ny_code ny_tablet_apply_committed(ny_tablet *tablet, ny_log_position position, const ny_batch *batch,
                                  ny_status *status) {
    ny_applier a;
    ny_code code = ny_applier_find_keys(&a, tablet, batch, !NY_PLANTED("commit_numbers_rows_again"), status);
    if (code == NY_OK) take_effect(&a, tablet, position);
    ny_applier_free(&a);
    return code;
}
