/* Stages a batch: plays it against the tablet's rows and the transaction's, and folds the rows that have an effect
 * into the net effects of their keys. As in apply.c, only the reading can fail, and it changes nothing. */
#include "column/schema_unchecked.h"
#include "tablet/applier.h"
#include "tablet/sequences.h"
#include "tablet/staged.h"
#include "tablet/state.h"

enum { MASK_WORDS_MAX = (NY_COLUMNS_MAX + 63) / 64 };
/* Rows that give few columns get a memtable of just those, if the others' cells would take more than both. */
enum { WASTE_BYTES_MAX = 256 << 10, ROW_WASTE_BYTES_MAX = 32 };

/* The last columns of staged rows, as arrays. */
typedef struct {
    int8_t *ops;
    ny_timestamp *checks;
    uint64_t *masks[MASK_WORDS_MAX]; /* For the words in use. */
    ny_sequence *sequences;          /* With a sequence column. */
} effects;

typedef struct {
    uint32_t row; /* Of the batch. */
    bool sets_immutables;
    uint32_t key, added_by; /* The target is that key's staged row, unless the batch row `added_by` adds it. */
} cell_patch;

typedef struct {
    ny_applier a;
    ny_tablet *rows;
    ny_view *view; /* Of `rows`, as it was probed. */
    ny_staged_facts facts;
    ny_timestamp checked_from;
    bool watches_failed_rows;
    int sequence_index; /* Or -1. */
    uint32_t words[MASK_WORDS_MAX], word_count;
    uint64_t immutables[MASK_WORDS_MAX];

    ny_place *earlier; /* By key: its staged row, if any... */
    effects by_key;    /* ...and the effect of that, which is then brought up to date. */
    effects by_row;    /* At first only the columns that each row sets. In the end, the effects of the new rows. */
    uint8_t *adds;     /* By row. */
    NY_ARRAY(uint32_t) changed_keys; /* Among those that have a staged row. */
    NY_ARRAY(cell_patch) patches;
} stager;
enum { ADDS_NOTHING, ADDS_WHOLE_ROW, ADDS_SOME_CELLS };

static const ny_column *own_column(const stager *s, uint32_t which) {
    return &s->view->schema->columns[s->a.schema->column_count + which];
}

static void note_used_columns(stager *s) {
    const ny_applier *a = &s->a;
    bool inserts = false;
    for (uint32_t row = 0; row < a->batch->row_count && !inserts; row++) inserts = ny_op_may_insert(a->batch->ops[row]);
    s->sequence_index = -1;
    for (uint32_t c = a->schema->key_count; c < a->schema->column_count; c++) {
        const ny_column *column = &a->schema->columns[c];
        if (inserts || a->columns[c] || column->is_sequence) ny_bit_set(s->facts.used_columns, c);
        if (column->immutable) ny_bit_set(s->immutables, c);
        if (column->is_sequence) s->sequence_index = (int)c;
    }
    for (uint32_t w = 0; w < ny_staged_mask_words(a->schema); w++)
        if (ny_staged_word_is_used(&s->facts, w)) s->words[s->word_count++] = w;
}

static effects make_effects(stager *s, size_t count) {
    effects made = {.ops = ny_applier_zeros(&s->a, count), .checks = ny_applier_zeros(&s->a, count * sizeof(uint64_t))};
    for (uint32_t i = 0; i < s->word_count; i++) made.masks[i] = ny_applier_zeros(&s->a, count * sizeof(uint64_t));
    if (s->sequence_index >= 0) made.sequences = ny_applier_zeros(&s->a, count * sizeof(ny_sequence));
    return made;
}

static ny_code read_own_column(const stager *s, const ny_sorted_places *places, uint32_t which, void *by_key,
                               ny_status *status) {
    const ny_column *column = own_column(s, which);
    ny_vector cells = {.physical = ny_type_physical(column->type)};
    ny_code code = ny_places_read(places, column, &cells, status);
    for (uint32_t i = 0; i < places->count && code == NY_OK; i++) {
        uint32_t key = places->entries[i].index;
        if (which == NY_STAGED_OP) ((int8_t *)by_key)[key] = ((const int8_t *)cells.values)[i];
        else ((uint64_t *)by_key)[key] = ((const uint64_t *)cells.values)[i];
    }
    ny_vector_free(&cells);
    return code;
}

static ny_code read_effects(stager *s, const ny_sorted_places *places, ny_status *status) {
    effects *found = &s->by_key;
    *found = make_effects(s, s->a.distinct.count);
    ny_code code = read_own_column(s, places, NY_STAGED_OP, found->ops, status);
    if (code == NY_OK) code = read_own_column(s, places, NY_STAGED_CHECK, found->checks, status);
    for (uint32_t i = 0; i < s->word_count && code == NY_OK; i++)
        code = read_own_column(s, places, NY_STAGED_MASKS + s->words[i], found->masks[i], status);
    if (code != NY_OK || s->sequence_index < 0) return code;
    return ny_sequences_read_rows(places, &s->view->schema->columns[s->sequence_index], found->sequences, status);
}

/* Makes the applier see each key as the transaction has left it. */
static ny_code find_earlier_rows(stager *s, ny_status *status) {
    ny_applier *a = &s->a;
    s->earlier = ny_applier_zeros(a, a->distinct.count * sizeof *s->earlier);
    ny_code code = ny_probe(s->rows->home, s->view, &a->distinct, s->earlier, status);
    if (code != NY_OK) return code;
    ny_sorted_places places = ny_places_sort(s->rows->home, s->view, s->earlier, a->distinct.count);
    if (places.count) code = read_effects(s, &places, status);
    for (uint32_t i = 0; i < places.count && code == NY_OK && !NY_PLANTED("batches_miss_each_other"); i++) {
        uint32_t key = places.entries[i].index;
        ny_staged_op op = ny_staged_op_of(s->by_key.ops[key]);
        if (op == NY_STAGED_WATCH) continue;
        a->places[key] = op == NY_STAGED_DELETE ? (ny_place){0} : s->earlier[key];
        if (a->highest && s->by_key.sequences) a->highest[key] = s->by_key.sequences[key];
    }
    free(places.entries);
    return code;
}

static void fill_masks(stager *s) {
    const ny_applier *a = &s->a;
    uint32_t row_count = a->batch->row_count;
    for (uint32_t i = 0; i < s->word_count; i++) {
        uint64_t *masks = s->by_row.masks[i], common = 0;
        uint32_t first = s->words[i] * 64, end = NY_MIN(first + 64, a->schema->column_count);
        for (uint32_t c = NY_MAX(first, a->schema->key_count); c < end; c++) {
            const ny_batch_column *column = a->columns[c];
            if (column && !column->set) common |= (uint64_t)1 << (c - first);
            for (uint32_t row = 0; column && column->set && row < row_count; row++)
                masks[row] |= (uint64_t)ny_bit(column->set, row) << (c - first);
        }
        for (uint32_t row = 0; row < row_count; row++) masks[row] |= common;
    }
}

static ny_staged_op next_op(ny_staged_op before, ny_op_kind kind) {
    if (kind == NY_DELETES) return NY_STAGED_DELETE;
    if (before == NY_STAGED_DELETE || before == NY_STAGED_REPLACE) return NY_STAGED_REPLACE;
    if (kind == NY_UPDATES) return before == NY_STAGED_WATCH ? NY_STAGED_UPDATE : before;
    return kind == NY_INSERTS ? NY_STAGED_INSERT : NY_STAGED_UPSERT;
}

/* Where a key's effect is kept while its rows are folded in. */
typedef struct {
    effects *all;
    uint32_t at;
} effect;

static uint64_t sequence_bit(const stager *s, uint32_t word) {
    bool is_here = s->sequence_index >= 0 && (uint32_t)s->sequence_index / 64 == s->words[word];
    return (uint64_t)is_here << ((uint32_t)s->sequence_index % 64);
}

/* Returns whether the row's immutable cells count. A row that adds its key's effect is that effect's first mask. */
static bool fold(const stager *s, effect into, uint32_t row) {
    int8_t *cell = &into.all->ops[into.at];
    ny_op_kind kind = ny_op_kind_of(s->a.batch->ops[row]);
    ny_staged_op before = ny_staged_op_of(*cell), op = next_op(before, kind);
    bool had_row = before == NY_STAGED_INSERT || before == NY_STAGED_UPSERT || before == NY_STAGED_REPLACE;
    bool sets_immutables = kind != NY_UPDATES && !had_row;
    for (uint32_t i = 0; i < s->word_count; i++) {
        uint64_t given = s->by_row.masks[i][row] & ~(sets_immutables ? 0 : s->immutables[s->words[i]]);
        uint64_t kept = before == NY_STAGED_WATCH ? 0 : into.all->masks[i][into.at];
        /* A delete is remembered with the sequence that the transaction gave its row. */
        if (op == NY_STAGED_DELETE) kept = (had_row ? UINT64_MAX : kept) & sequence_bit(s, i);
        if (op == NY_STAGED_REPLACE) kept |= sequence_bit(s, i);
        into.all->masks[i][into.at] = kept | given;
    }
    *cell = (int8_t)((int)op | (op == NY_STAGED_DELETE ? NY_STAGED_LACKS_DEFAULTS : *cell & NY_STAGED_LACKS_DEFAULTS));
    if (s->a.sequences) into.all->sequences[into.at] = s->a.sequences[row];
    return sets_immutables;
}

static effect add_effect(stager *s, uint32_t row, bool is_whole) {
    s->adds[row] = is_whole ? ADDS_WHOLE_ROW : ADDS_SOME_CELLS;
    s->by_row.ops[row] = is_whole ? NY_STAGED_WATCH : NY_STAGED_WATCH | NY_STAGED_LACKS_DEFAULTS;
    return (effect){&s->by_row, row};
}

static void plan_key(stager *s, uint32_t key) {
    const ny_applier *a = &s->a;
    bool is_new = !s->earlier[key].part, has_changed = false;
    effect into = {is_new ? NULL : &s->by_key, key};
    for (uint32_t i = a->starts[key]; i < a->starts[key + 1]; i++) {
        uint32_t row = a->sorted[i];
        if (!a->has_effect[row]) continue;
        bool adds = !into.all;
        if (adds) into = add_effect(s, row, ny_op_may_insert(a->batch->ops[row]));
        bool sets_immutables = fold(s, into, row);
        if (!adds) NY_PUSH(s->patches, (cell_patch){row, sets_immutables, key, is_new ? into.at : NY_NO_ROW});
        has_changed = true;
    }
    if (!has_changed && !s->watches_failed_rows) return;
    if (!into.all) into = add_effect(s, a->sorted[a->starts[key]], false);
    ny_timestamp *check = &into.all->checks[into.at];
    if (s->checked_from != NY_BLIND && (*check == NY_BLIND || s->checked_from < *check)) *check = s->checked_from;
    if (!is_new) NY_PUSH(s->changed_keys, key);
}

static ny_value sequence_value(ny_sequence sequence) {
    return sequence == NY_SEQUENCE_NULL ? (ny_value){.is_null = true} : (ny_value){.integer = sequence};
}

static ny_batch_column *column_of(stager *s, ny_physical physical, void *values) {
    ny_batch_column column = {.values = {.physical = physical, .count = s->a.batch->row_count, .values = values}};
    return ny_arena_copy(&s->a.arena, &column, sizeof column);
}

/* The cells of new rows, as in the staged rows' schema. NULL where the batch has none. */
static const ny_batch_column **gather_columns(stager *s, ny_batch_column *sequences) {
    uint32_t count = s->a.schema->column_count;
    const ny_batch_column **columns = ny_applier_zeros(&s->a, s->view->schema->column_count * sizeof(void *));
    for (uint32_t c = 0; c < count; c++) columns[c] = s->a.columns[c];
    columns[count + NY_STAGED_OP] = column_of(s, NY_I8, s->by_row.ops);
    columns[count + NY_STAGED_CHECK] = column_of(s, NY_I64, s->by_row.checks);
    for (uint32_t i = 0; i < s->word_count; i++)
        columns[count + NY_STAGED_MASKS + s->words[i]] = column_of(s, NY_I64, s->by_row.masks[i]);
    if (s->sequence_index < 0) return columns;
    sequences->values.physical = ny_type_physical(s->a.schema->columns[s->sequence_index].type);
    for (uint32_t row = 0; row < s->a.batch->row_count; row++)
        ny_vector_append_value(&sequences->values, sequence_value(s->by_row.sequences[row]));
    columns[s->sequence_index] = sequences;
    return columns;
}

static bool suits(const ny_memtable *memtable, const ny_schema *full, const ny_batch_column *const *columns,
                  uint32_t row_count) {
    size_t row_waste = 0;
    for (uint32_t c = 0; c < full->column_count; c++) {
        const ny_column *column = &full->columns[c];
        bool is_there = ny_schema_find_id(memtable->schema, column->id) >= 0;
        if (columns[c] && !is_there) return false;
        if (columns[c] || !is_there) continue;
        ny_physical physical = ny_type_physical(column->type);
        row_waste += physical != NY_BYTES        ? ny_physical_width(physical)
                     : column->has_write_default ? sizeof(uint32_t) + column->write_default.bytes.size
                                                 : sizeof(uint32_t);
    }
    return row_waste <= ROW_WASTE_BYTES_MAX || row_waste * row_count <= WASTE_BYTES_MAX;
}

static void add_memtable(ny_tablet *rows, const ny_batch_column *const *columns) {
    const ny_view *old = rows->view;
    ny_column *kept = NY_NEW_ARRAY(ny_column, old->schema->column_count);
    ny_schema draft = {old->schema->version, old->schema->key_count, 0, kept};
    for (uint32_t c = 0; c < old->schema->column_count; c++)
        if (columns[c]) kept[draft.column_count++] = old->schema->columns[c];
    const ny_schema *narrow = ny_schema_create_unchecked(&draft);
    ny_budget *budget = rows->home->env.budget;
    ny_view *view = ny_view_create(old->schema, old->manifest);
    ny_view_add(view, old->parts.items[0]);
    NY_PUSH(view->parts, (ny_part){.memtable = ny_memtable_create(narrow, budget), .active = ny_deltas_create(budget)});
    for (size_t i = 1; i < old->parts.count; i++) ny_view_add(view, old->parts.items[i]);
    ny_tablet_install_view(rows, view);
    ny_schema_release(narrow);
    free(kept);
}

/* No key has two staged rows, so any memtable that no flush has taken will do. */
static const ny_part *choose_memtable(ny_tablet *rows, const ny_batch_column *const *columns, uint32_t row_count) {
    const ny_view *view = rows->view;
    for (size_t i = 0; i < view->parts.count && view->parts.items[i].memtable; i++) {
        const ny_part *part = &view->parts.items[i];
        if (!part->frozen && suits(part->memtable, view->schema, columns, row_count)) return part;
    }
    add_memtable(rows, columns);
    return &rows->view->parts.items[1];
}

/* Returns how many it adds. `added_as` is by row. */
static uint32_t add_rows(stager *s, const ny_batch_column *const *columns, uint8_t kind, ny_timestamp timestamp,
                         ny_place *added_as) {
    uint32_t *rows = ny_arena_alloc(&s->a.arena, s->a.batch->row_count * sizeof *rows), count = 0;
    for (uint32_t row = 0; row < s->a.batch->row_count; row++) {
        rows[count] = row;
        count += s->adds[row] == kind;
    }
    if (count == 0) return 0;
    const ny_part *part = kind == ADDS_WHOLE_ROW ? s->view->parts.items : choose_memtable(s->rows, columns, count);
    const ny_schema *schema = part->memtable->schema;
    const ny_batch_column **own = ny_applier_zeros(&s->a, schema->column_count * sizeof(void *));
    for (uint32_t c = 0; c < schema->column_count; c++)
        own[c] = columns[ny_schema_find_id(s->view->schema, schema->columns[c].id)];
    for (uint32_t i = 0; added_as && i < count; i++)
        added_as[rows[i]] = (ny_place){part, part->memtable->keys.count + i};
    ny_rwlock_write(&s->rows->home->rows_lock);
    ny_memtable_append(part->memtable, schema, own, &s->a.keys, rows, count, timestamp);
    ny_rwlock_unlock(&s->rows->home->rows_lock);
    return count;
}

static void patch(ny_place target, const ny_column *column, ny_timestamp timestamp, ny_value value) {
    ny_deltas_patch(target.part->active, column, ny_type_physical(column->type), target.row, timestamp, value);
}

static void patch_cells(const stager *s, const ny_place *added_as, ny_timestamp timestamp) {
    const ny_schema *schema = s->a.schema;
    for (uint32_t c = schema->key_count; c < schema->column_count; c++) {
        const ny_batch_column *given = s->a.columns[c];
        const ny_column *column = &schema->columns[c];
        for (size_t i = 0; given && !column->is_sequence && i < s->patches.count; i++) {
            const cell_patch *planned = &s->patches.items[i];
            if (!ny_batch_sets(given, planned->row) || (column->immutable && !planned->sets_immutables)) continue;
            ny_place target = planned->added_by == NY_NO_ROW ? s->earlier[planned->key] : added_as[planned->added_by];
            patch(target, column, timestamp, ny_vector_get(&given->values, planned->row));
        }
    }
}

static void patch_effects(const stager *s, ny_timestamp timestamp) {
    const effects *now = &s->by_key;
    for (size_t at = 0; at < s->changed_keys.count; at++) {
        uint32_t key = s->changed_keys.items[at];
        ny_place target = s->earlier[key];
        patch(target, own_column(s, NY_STAGED_OP), timestamp, (ny_value){.integer = now->ops[key]});
        patch(target, own_column(s, NY_STAGED_CHECK), timestamp, (ny_value){.integer = now->checks[key]});
        for (uint32_t i = 0; i < s->word_count; i++)
            patch(target, own_column(s, NY_STAGED_MASKS + s->words[i]), timestamp,
                  (ny_value){.integer = (int64_t)now->masks[i][key]});
        if (now->sequences)
            patch(target, &s->a.schema->columns[s->sequence_index], timestamp, sequence_value(now->sequences[key]));
    }
}

/* Scans read at the time of the last batch that is noted as applied, so they see none of this before all of it. */
static void carry_out(stager *s, ny_log_position position) {
    uint32_t row_count = s->a.batch->row_count;
    s->by_row = make_effects(s, row_count);
    s->adds = ny_applier_zeros(&s->a, row_count);
    fill_masks(s);
    for (uint32_t key = 0; key < s->a.distinct.count; key++) plan_key(s, key);

    ny_batch_column sequences = {0};
    const ny_batch_column **columns = gather_columns(s, &sequences);
    ny_place *added_as = s->patches.count ? ny_applier_zeros(&s->a, row_count * sizeof *added_as) : NULL;
    uint32_t added_count = add_rows(s, columns, ADDS_WHOLE_ROW, position.timestamp, added_as);
    added_count += add_rows(s, columns, ADDS_SOME_CELLS, position.timestamp, added_as);
    ny_rwlock_write(&s->rows->home->rows_lock);
    if (added_as) patch_cells(s, added_as, position.timestamp);
    patch_effects(s, position.timestamp);
    ny_rwlock_unlock(&s->rows->home->rows_lock);
    ny_tablet_note_applied(s->rows, position, added_count);
    ny_vector_free(&sequences.values);
}

static ny_code stage(ny_tablet *tablet, stager *s, ny_log_position position, const ny_batch *batch, ny_tablet *new_rows,
                     ny_status *status) {
    ny_code code = ny_applier_find_keys(&s->a, tablet, batch, false, status);
    if (code == NY_OK) note_used_columns(s);
    if (code == NY_OK && s->a.sorted_count) code = find_earlier_rows(s, status);
    if (code != NY_OK) return code;
    if (s->checked_from != NY_BLIND) s->facts.open.checked_from = NY_MIN(s->facts.open.checked_from, s->checked_from);
    ny_staged_put(tablet, &s->facts, new_rows); /* First, since scans go by its used columns. */
    ny_applier_play(&s->a);
    if (s->a.sorted_count) carry_out(s, position);
    tablet->auto_increment = s->a.auto_increment;
    return NY_OK;
}

ny_code ny_tablet_apply_staged(ny_tablet *tablet, ny_log_position position, ny_staging staging, const ny_batch *batch,
                               ny_row_errors *errors, ny_write_counts *counts, ny_staging_verdict *verdict,
                               ny_status *status) {
    const ny_staged *staged = ny_staged_find(tablet, staging.id);
    stager s = {.facts = staged ? staged->facts : ny_staged_facts_of_new(staging.id),
                .rows = staged ? staged->rows : NULL,
                .checked_from = NY_MIN(staging.checked_from, position.timestamp),
                .watches_failed_rows = staging.checked_from != NY_BLIND && staging.checked_from != NY_CHECKED_FROM_NOW};
    s.facts.open.last_heard = position.timestamp;
    s.facts.open.staged_bytes += ny_batch_applied_bytes(batch, tablet->view->schema);
    *verdict = ny_staged_judge(tablet, staging.id);
    ny_tablet *new_rows = NULL;
    if (*verdict == NY_VERDICT_OK && !s.rows) s.rows = new_rows = ny_staged_make_rows(tablet);
    if (*verdict == NY_VERDICT_OK && (!s.rows || s.facts.open.staged_bytes > NY_STAGED_BYTES_MAX)) {
        ny_tablet_close(new_rows);
        ny_staged_doom(tablet, s.facts, *verdict = NY_VERDICT_TOO_LARGE);
    }
    ny_code code = NY_OK;
    if (*verdict == NY_VERDICT_OK) {
        s.view = ny_view_retain(s.rows->view);
        code = stage(tablet, &s, position, batch, new_rows, status);
        if (code == NY_OK) ny_applier_report(&s.a, errors, counts);
        else ny_tablet_close(new_rows);
        ny_view_release(s.view);
    }
    if (code == NY_OK) ny_tablet_note_applied(tablet, position, 0);
    ny_applier_free(&s.a);
    free(s.changed_keys.items);
    free(s.patches.items);
    return code;
}
