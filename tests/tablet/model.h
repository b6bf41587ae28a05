/* What a tablet should hold: for each of a fixed set of keys, every version of its row. */
#pragma once

#include "base/random.h"
#include "tablet/tablet.h"

enum { MODEL_COLUMN_IDS = 24, MODEL_KEY_COLUMNS_MAX = 3 };

typedef struct {
    ny_timestamp timestamp;
    const ny_value *cells; /* By column id; NULL for a deleted row. */
    uint32_t patched_ids;  /* A bit for each column that an update set; all of them for a new row. */
    uint32_t id_end;       /* Later columns read their default. */
} model_version;

typedef struct {
    ny_timestamp timestamp;
    ny_int128 sequence;
} model_delete;

typedef struct {
    ny_value cells[MODEL_KEY_COLUMNS_MAX];
    ny_slice encoded;
    NY_ARRAY(model_version) versions;
    NY_ARRAY(model_delete) deletes; /* Every one that had a sequence, and is not forgotten. */
} model_key;

typedef struct {
    ny_random random;
    ny_arena arena;
    const ny_schema *schema;
    uint32_t next_column_id;
    model_key *keys; /* Ascending. */
    uint32_t key_count;
    uint64_t live_rows;
    uint32_t write_count;
    const bool *is_spared; /* NULL, or by key: random batches leave it out. */
    bool inserts_in_order; /* They are mostly whole rows of rising keys, as in an import. */
} model;

void model_init(model *m, uint64_t seed, uint32_t key_count);
void model_free(model *m);
void model_alter(model *m);           /* Adds, drops or changes a column. */
void model_choose_sequence(model *m); /* Makes another column, perhaps a new one, the sequence column; rarely none. */
/* Changes the type of a column, if it has one that can change. No value is checked: misfits convert too. */
void model_retype(model *m);
void model_forget_deletes(model *m, ny_timestamp before);

/* Encodes a random batch, and returns each row's key. The caller frees that. */
uint32_t *model_make_batch(model *m, ny_buffer *batch);
/* Applies one row that is not skipped. `key` need not be the model's own, whose count of rows it leaves as it is. */
void model_apply_row(model *m, model_key *key, ny_timestamp timestamp, const ny_batch *batch, uint32_t row,
                     ny_row_errors *errors, ny_write_counts *counts);
/* Writes a random batch in the log's form, applies it here, and gives the errors and counts that a tablet must. */
void model_write(model *m, ny_timestamp timestamp, ny_buffer *batch, ny_row_errors *errors, ny_write_counts *counts);

/* A random scan under the current schema. Its arrays live in the model's arena. */
ny_scan_spec model_scan(model *m, ny_timestamp horizon, ny_timestamp snapshot);

/* Rows are compared by a sum of hashes, which for an ordered scan cover each row's place too. */
typedef struct {
    uint64_t count, sum;
} model_digest;
model_digest model_expect(const model *m, const ny_scan_spec *spec);
void model_digest_rows(model_digest *digest, const ny_rows *rows, uint32_t column_count);
uint64_t model_mix(uint64_t hash, ny_physical physical, ny_value value); /* Adds a cell to a row's hash. */
bool model_passes(const ny_predicate *predicate, ny_physical physical, ny_value value);

ny_value model_version_cell(const model_version *version, const ny_column *column);
/* The cell of a key's row at a snapshot. False if it has no row then. */
bool model_cell(const model *m, uint32_t key, ny_timestamp snapshot, const ny_column *column, ny_value *cell);
