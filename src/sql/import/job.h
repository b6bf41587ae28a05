/* The state of one import, and the steps that import.c runs on it. */
#pragma once

#include "sql/import/import.h"
#include "sql/import/input.h"
#include "sql/import/rows.h"

/* Rows go to the table in batches of about this size. */
#define NY_IMPORT_BATCH_BYTES (2 * NY_MIB)

/* How many of `count` rows, which take `bytes` in all, make about a batch. Readers count rows, which may be huge. */
static inline uint32_t ny_rows_per_batch(size_t count, size_t bytes) {
    return (uint32_t)NY_MIN(count, NY_IMPORT_BATCH_BYTES * count / (bytes + 1) + 1);
}

typedef struct {
    const ny_import_options *options;
    ny_import_report *report;
    ny_client *client;
    ny_engine *engine;
    const char *temp_directory;
    size_t memory_bytes; /* For rows that the import itself holds. */
    ny_arena arena;

    ny_input *inputs;
    size_t input_count;
    uint64_t input_rows; /* Of all inputs, bad rows included. */

    const ny_table *table;   /* NULL until a new one is created. */
    ny_timestamp snapshot;   /* What the input is compared to. */
    const ny_schema *schema; /* The table's as it will be. */
    /* The columns that the rows carry: the key, the other stored ones, then those that --add-columns adds. */
    NY_ARRAY(ny_column) cells;
    uint32_t key_count, stored_count;
    bool makes_ids;            /* The table numbers the rows, so all are new, and `key_count` leaves the id out. */
    const ny_column *sequence; /* The table's sequence column, or NULL. */
    uint32_t sequence_cell;    /* 0 unless the input has that column. */
    ny_value delete_sequence;  /* If the options give one. */

    const char *activity;
    bool is_surveying;
    bool has_unreadable_keys;     /* A rejected line's key is not known. */
    uint64_t spared_rows;         /* Stored rows whose key is only on a rejected or skipped line. */
    bool added_columns;           /* Or changed some. */
    bool has_read_stored_columns; /* It has begun to read the input in the types of an existing table. */
    uint64_t last_bad_line;
    bool is_in_doubt; /* Its commit was not answered. */
    ny_write_summary written;
} ny_import_job;

/* job.c */
NY_MUST_USE ny_code ny_job_advance(ny_import_job *job, uint64_t done, uint64_t total, ny_status *status);
void ny_job_note(ny_import_job *job, const char *format, ...) NY_PRINTF(2, 3);
/* Each counts a bad row, and fails if that is one too many. The first takes a message that names the line. */
NY_MUST_USE ny_code ny_job_reject_line(ny_import_job *job, const ny_input *input, const ny_text_reject *reject,
                                       ny_status *status);
NY_MUST_USE ny_code ny_job_reject_row(ny_import_job *job, const ny_import_rows *rows, uint32_t row, ny_row_fault fault,
                                      int32_t column_id, ny_status *status);
/* Counts a row whose key came before. In insert mode that is a bad row. */
NY_MUST_USE ny_code ny_job_count_repeat(ny_import_job *job, const ny_import_rows *rows, uint32_t row,
                                        ny_status *status);
const ny_batch *ny_job_batch(const ny_import_job *job, const ny_import_rows *rows, ny_op op, ny_rows_batch *view);
/* Waits for the writer, adds what it did to job->written, and closes it. Returns `code` unless that is NY_OK. */
NY_MUST_USE ny_code ny_job_finish_writer(ny_import_job *job, ny_writer *writer, ny_code code, ny_status *status);

/* atomic.c: these enclose all that the import writes. The second commits if `code` is NY_OK, and else returns it. */
NY_MUST_USE ny_code ny_job_begin_writes(ny_import_job *job, ny_status *status);
NY_MUST_USE ny_code ny_job_end_writes(ny_import_job *job, ny_code code, ny_status *status);

/* columns.c: settles the schema and the cells, and maps the inputs' columns to them. */
NY_MUST_USE ny_code ny_job_plan_columns(ny_import_job *job, ny_status *status);
bool ny_job_skips_column(const ny_import_job *job, const char *name);

/* retype.c: stored columns that the input has outgrown. The first changes a planned column that is not in the key as
 * the input needs, or to `given_type` unless that is NULL. */
NY_MUST_USE ny_code ny_job_fit_column(ny_import_job *job, ny_column *column, const ny_type *given_type,
                                      ny_status *status);
/* The column as it is planned, if the table's is yet to be changed to that. Else NULL. */
const ny_column *ny_job_retyped_column(const ny_import_job *job, uint32_t column_id);
uint32_t ny_job_list_retypes(ny_import_job *job, ny_alter_step *steps); /* Notes them too. */
void ny_job_offer_retype(ny_import_job *job, ny_status *failure); /* Adds to the message, if a change would help. */

/* sequence.c: what a sequence column changes. The first checks the options against the table and the cells. */
NY_MUST_USE ny_code ny_job_plan_sequence(ny_import_job *job, ny_status *status);
/* Whether a row of the input, or else a delete of sync, loses to a stored row. */
bool ny_job_row_is_late(const ny_import_job *job, const ny_import_rows *input, uint32_t row,
                        const ny_import_rows *stored, uint32_t stored_row);
bool ny_job_delete_is_late(const ny_import_job *job, const ny_import_rows *stored, uint32_t stored_row);
/* Whether the later rows of a key are written after its first, and the table decides between them. */
bool ny_job_replays_repeats(const ny_import_job *job);

/* key_choice.c: finds unique columns and asks which to take. No columns in *choice means an automatic id. */
NY_MUST_USE ny_code ny_job_choose_key(ny_import_job *job, ny_key_candidate *choice, ny_status *status);

/* feed.c: one pass over all inputs. The sink gets good rows, in order, a batch at a time, and may change them. */
typedef ny_code ny_feed_sink(void *context, ny_import_rows *rows, ny_status *status);
typedef enum {
    NY_FEED_FIRST,        /* Bad rows are rejected. */
    NY_FEED_AGAIN,        /* The same rows again; bad ones are passed over in silence. */
    NY_FEED_KEYS,         /* NY_ORIGIN_KEY_ONLY rows, of bad lines too as far as their keys can be read. */
    NY_FEED_SKIPPED_KEYS, /* The same of lines that were guessed to be no rows. One without a readable key is none. */
} ny_feed_pass;
/* With `as_inserts`, a row must also give every column that a new row needs. */
NY_MUST_USE ny_code ny_job_feed(ny_import_job *job, ny_feed_pass pass, bool as_inserts, ny_feed_sink *sink,
                                void *context, ny_status *status);
/* Removes the rows that the table would refuse for `op`, and rejects them unless `silent`. */
NY_MUST_USE ny_code ny_job_drop_bad_rows(ny_import_job *job, ny_import_rows *rows, ny_op op, bool silent,
                                         ny_status *status);

/* load.c: writes the input to an empty table while reading it. With `undo`, bad input takes its rows out again,
 * should the import not be atomic. */
NY_MUST_USE ny_code ny_job_load(ny_import_job *job, bool undo, ny_status *status);

/* diff.c: compares the input with the table, and collects what has to be written. */
typedef struct ny_changes ny_changes;
NY_MUST_USE ny_code ny_job_diff(ny_import_job *job, ny_changes *changes, ny_status *status);
