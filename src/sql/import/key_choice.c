/* Finds the columns that could be a new table's key: single ones or, if there are none, pairs. Rows are compared by
 * hash, and only as many as memory allows. The import itself reports any key that repeats. */
#include <inttypes.h>

#include "base/hash.h"
#include "column/format.h"
#include "sql/import/job.h"

enum { PAIRED_COLUMNS_MAX = 40, EXAMINED_ROWS_MAX = 2000000 };

typedef struct {
    uint64_t *slots; /* 0 is free. */
    size_t slot_count, used_count;
} hash_set;

typedef struct {
    const char *name;
    ny_type type;
    int position;              /* In the current input. */
    bool has_gaps;             /* A row has no value. */
    NY_ARRAY(uint64_t) hashes; /* Of the current rows. */
} usable_column;

typedef struct {
    uint32_t first, second; /* The same for a single column. */
    hash_set seen;
} contender;

typedef struct {
    ny_import_job *job;
    NY_ARRAY(usable_column) columns;
    NY_ARRAY(contender) contenders;
    uint64_t examined_rows;
    bool stopped_early;
} search;

static bool place(hash_set *set, uint64_t hash) {
    size_t at = hash & (set->slot_count - 1);
    while (set->slots[at] && set->slots[at] != hash) at = (at + 1) & (set->slot_count - 1);
    bool is_new = !set->slots[at];
    set->slots[at] = hash;
    set->used_count += is_new;
    return is_new;
}

static bool add_if_new(hash_set *set, uint64_t hash) {
    if (2 * set->used_count >= set->slot_count) {
        hash_set old = *set;
        *set = (hash_set){.slot_count = NY_MAX(2 * old.slot_count, 16)};
        set->slots = NY_NEW_ARRAY(uint64_t, set->slot_count);
        for (size_t i = 0; i < old.slot_count; i++)
            if (old.slots[i]) place(set, old.slots[i]);
        free(old.slots);
    }
    return place(set, hash ? hash : 1);
}

static void hash_column(usable_column *column, const ny_vector *cells, uint32_t count) {
    NY_RESERVE(column->hashes, count);
    size_t width = ny_physical_width(cells->physical);
    for (uint32_t row = 0; row < count && !column->has_gaps; row++) {
        column->has_gaps = ny_vector_is_null(cells, row);
        column->hashes.items[row] = ny_hash(width ? (ny_slice){(const uint8_t *)cells->values + row * width, width}
                                                  : ny_vector_bytes(cells, row));
    }
}

static bool stays_unique(const search *self, contender *candidate, uint32_t count) {
    const usable_column *first = &self->columns.items[candidate->first];
    const usable_column *second = &self->columns.items[candidate->second];
    if (first->has_gaps || second->has_gaps) return false;
    for (uint32_t row = 0; row < count; row++)
        if (!add_if_new(&candidate->seen, first->hashes.items[row] * 0x9e3779b97f4a7c16U + second->hashes.items[row]))
            return false;
    return true;
}

static void examine(search *self, const ny_text_rows *rows) {
    for (size_t i = 0; i < self->columns.count; i++) {
        usable_column *column = &self->columns.items[i];
        if (!column->has_gaps) hash_column(column, &rows->columns[column->position].values, rows->row_count);
    }
    size_t kept = 0, bytes = 0;
    for (size_t i = 0; i < self->contenders.count; i++) {
        contender candidate = self->contenders.items[i];
        if (stays_unique(self, &candidate, rows->row_count)) {
            self->contenders.items[kept++] = candidate;
            bytes += candidate.seen.slot_count * sizeof(uint64_t);
        } else {
            free(candidate.seen.slots);
        }
    }
    self->contenders.count = kept;
    self->examined_rows += rows->row_count;
    self->stopped_early = self->examined_rows < self->job->input_rows &&
                          (bytes > self->job->memory_bytes / 2 || self->examined_rows >= EXAMINED_ROWS_MAX);
}

static bool goes_on(const search *self) {
    return self->contenders.count > 0 && !self->stopped_early;
}

static ny_code examine_input(search *self, ny_input *input, ny_status *status) {
    ny_code code = NY_OK;
    ny_input_rewind(input);
    for (size_t i = 0; code == NY_OK && i < self->columns.count; i++) {
        usable_column *column = &self->columns.items[i];
        column->position = ny_input_find(input, column->name);
        column->has_gaps |= column->position < 0;
        if (!column->has_gaps) code = ny_input_bind(input, (uint32_t)column->position, column->type, false, status);
    }
    while (code == NY_OK && goes_on(self)) {
        ny_text_rows rows;
        code = ny_input_read(input, &rows, status);
        if (code != NY_OK || rows.at_end) break;
        if (rows.row_count > 0) examine(self, &rows);
        code = ny_job_advance(self->job, self->examined_rows, NY_MIN(self->job->input_rows, EXAMINED_ROWS_MAX), status);
    }
    ny_input_rewind(input);
    return code;
}

static ny_code run_contest(search *self, ny_status *status) {
    self->examined_rows = 0;
    self->stopped_early = false;
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && goes_on(self) && i < self->job->input_count; i++)
        code = examine_input(self, &self->job->inputs[i], status);
    return code;
}

static void list_usable_columns(search *self) {
    const ny_import_job *job = self->job;
    for (uint32_t i = 0; i < job->inputs[0].column_count; i++) {
        const char *name = job->inputs[0].columns[i].name;
        if (ny_job_skips_column(job, name)) continue;
        ny_type type = ny_inputs_choose_type(job->inputs, job->input_count, name, false);
        if (ny_type_can_be_key(type)) NY_PUSH(self->columns, (usable_column){.name = name, .type = type});
    }
}

static ny_code make_offer(ny_import_job *job, ny_key_offer *offer, ny_status *status) {
    search self = {.job = job};
    job->activity = "Looking for a key";
    list_usable_columns(&self);
    for (uint32_t i = 0; i < self.columns.count; i++) NY_PUSH(self.contenders, (contender){.first = i, .second = i});
    ny_code code = run_contest(&self, status);
    if (code == NY_OK && self.contenders.count == 0) {
        uint32_t paired = (uint32_t)NY_MIN(self.columns.count, PAIRED_COLUMNS_MAX);
        for (uint32_t i = 0; i < paired; i++)
            for (uint32_t j = i + 1; j < paired; j++) NY_PUSH(self.contenders, (contender){.first = i, .second = j});
        code = run_contest(&self, status);
    }
    *offer = (ny_key_offer){.examined_rows = self.examined_rows, .examined_all = !self.stopped_early};
    for (size_t i = 0; i < self.contenders.count; i++) {
        const contender *winner = &self.contenders.items[i];
        if (offer->count < NY_KEY_CANDIDATES_MAX)
            offer->candidates[offer->count++] =
                (ny_key_candidate){{self.columns.items[winner->first].name, self.columns.items[winner->second].name},
                                   winner->first == winner->second ? 1 : 2};
        free(winner->seen.slots);
    }
    for (size_t i = 0; i < self.columns.count; i++) free(self.columns.items[i].hashes.items);
    free(self.columns.items);
    free(self.contenders.items);
    return code;
}

void ny_key_candidate_put(ny_buffer *out, const ny_key_candidate *candidate) {
    ny_buffer list = {0};
    for (uint32_t i = 0; i < candidate->column_count; i++) {
        if (i > 0) ny_put_u8(&list, ',');
        if (strpbrk(candidate->columns[i], ",\"")) ny_sql_put_name(&list, candidate->columns[i]);
        else ny_put_text(&list, candidate->columns[i]);
    }
    const char *text = ny_buffer_text(&list);
    bool is_plain = !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_,.-")];
    ny_put_format(out, "--key %s", is_plain ? text : ny_quote_text(text).text);
    ny_buffer_free(&list);
}

static ny_code refuse(const ny_key_offer *offer, ny_status *status) {
    ny_buffer text = {0};
    if (offer->count == 0)
        ny_put_text(&text, "No column or pair of columns is unique. Pass --key with more columns, or");
    else if (offer->examined_all) ny_put_text(&text, "These are unique in the input:");
    else ny_put_format(&text, "These are unique in the first %" PRIu64 " rows:", offer->examined_rows);
    for (uint32_t i = 0; i < offer->count && text.size < sizeof status->message / 2; i++) {
        ny_put_text(&text, "\n  ");
        ny_key_candidate_put(&text, &offer->candidates[i]);
    }
    ny_status_set(status, NY_INVALID_ARGUMENT, "a new table needs a key. %s%s --auto-id to number the rows.",
                  ny_buffer_text(&text), offer->count ? "\nPass one of them, or" : "");
    ny_buffer_free(&text);
    return NY_INVALID_ARGUMENT;
}

ny_code ny_job_choose_key(ny_import_job *job, ny_key_candidate *choice, ny_status *status) {
    const ny_import_options *options = job->options;
    ny_key_offer offer;
    ny_code code = make_offer(job, &offer, status);
    if (code != NY_OK) return code;
    if (!options->choose_key) return refuse(&offer, status);
    uint32_t index = offer.count;
    code = options->choose_key(options->context, &offer, &index, status);
    *choice = index < offer.count ? offer.candidates[index] : (ny_key_candidate){0};
    return code;
}
