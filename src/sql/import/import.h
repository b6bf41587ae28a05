/* Loads CSV, TSV, JSON Lines and Parquet files into a table, in bounded memory. Prints nothing. */
#pragma once

#include "client/client.h"
#include "sql/text/text.h"

typedef enum {
    NY_IMPORT_UPSERT, /* Inserts new keys and updates rows that differ. */
    NY_IMPORT_INSERT, /* Inserts; a key that exists is a bad row. */
    NY_IMPORT_IGNORE, /* Inserts new keys and leaves stored rows alone. */
    NY_IMPORT_SYNC,   /* Upserts, and deletes the rows that the input lacks. */
    NY_IMPORT_DELETE, /* Deletes the input's keys, each with its sequence if it has one. */
} ny_import_mode;

typedef struct {
    const char *const *items;
    size_t count;
} ny_import_names;

typedef struct {
    const char *column;
    ny_type type;
} ny_import_type;

/* Columns, alone or in pairs, that could be a new table's key. */
enum { NY_KEY_CANDIDATES_MAX = 12 };
typedef struct {
    const char *columns[2];
    uint32_t column_count;
} ny_key_candidate;
typedef struct {
    ny_key_candidate candidates[NY_KEY_CANDIDATES_MAX];
    uint32_t count;
    uint64_t examined_rows;
    bool examined_all;
} ny_key_offer;
void ny_key_candidate_put(ny_buffer *out, const ny_key_candidate *candidate); /* As a flag: --key a,b */

typedef struct {
    const char *path;
    uint64_t line; /* In Parquet, the row, from 1. */
    const char *message;
    ny_slice record; /* As written. Empty for Parquet, and for a well-formed row that the table refuses. */
} ny_import_reject;

/* Borrowed for the call. Messages name the flags of `nyala import` that the fields stand for. */
typedef struct {
    const char *table;     /* `t` or `db.t`. */
    ny_import_names paths; /* At least one. "-" is standard input. */
    ny_import_mode mode;
    ny_import_names key;         /* --key: names or positions. */
    bool auto_id;                /* --auto-id: a new table's key ends with an automatic number. */
    const ny_import_type *types; /* --type */
    size_t type_count;
    ny_import_names columns;      /* --columns: the names for text files without a header. */
    ny_import_names skip_columns; /* --skip-column */
    bool add_columns;             /* --add-columns */
    bool alter_columns;           /* --alter-columns: stored columns take the types that the input needs. */
    bool allow_empty;             /* --allow-empty: sync may delete every row. */
    const char *delete_sequence;  /* --delete-sequence: what sync's deletes carry, in place of the stored rows'. */
    bool no_atomic;               /* --no-atomic */
    bool dry_run;
    uint64_t max_rejects; /* --max-rejects */
    ny_text_options text; /* The import fills in known names, temporary directory and progress. */

    /* All of these may be NULL. */
    const atomic_bool *interrupted;
    void *context;
    void (*progress)(void *context, const char *activity, double fraction); /* Called often. */
    void (*warn)(void *context, const char *message);
    ny_code (*reject)(void *context, const ny_import_reject *reject, ny_status *status);
    /* Asked when a new table has no key. Sets *choice to a candidate's index, or to offer->count for an automatic id.
     */
    ny_code (*choose_key)(void *context, const ny_key_offer *offer, uint32_t *choice, ny_status *status);
} ny_import_options;

/* Every row of the input is counted once: rows = inserted + updated + unchanged + ignored + duplicates + late +
 * rejected, and with NY_IMPORT_DELETE also + deleted. */
typedef struct {
    uint64_t rows, inserted, updated, deleted, unchanged;
    uint64_t ignored;    /* Rows that differ from stored ones, which NY_IMPORT_IGNORE left alone. */
    uint64_t duplicates; /* Rows whose key came earlier in the input. */
    uint64_t late;       /* Rows that lost to a higher sequence. A dry run knows only those below a stored row's. */
    uint64_t rejected;
    ny_text_lines lines;     /* Of the text files. */
    int64_t as_of_micros;    /* The first time that shows the whole import; after a dry run, what it was compared to. */
    bool created;            /* In a dry run, that the table would be. */
    const ny_schema *schema; /* The table's, afterwards. */
    ny_names notes;          /* What was guessed, skipped and repeated, as sentences. */
} ny_import_report;

/* A failure's message ends by saying what was written. The caller frees *report, also after a failure, when only its
 * notes mean anything. In a dry run `client` may be NULL, which stands for an empty database. */
NY_MUST_USE ny_code ny_import_run(ny_client *client, const ny_import_options *options, ny_import_report *report,
                                  ny_status *status);
void ny_import_report_free(ny_import_report *report);

/* Drops the half-made tables of imports that were killed. Only for a caller that knows that no import is running. */
void ny_import_drop_leftovers(ny_client *client);
