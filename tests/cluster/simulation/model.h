/* What the clients have asked for and been told, and the checks that it is one history.
 *
 * A row is a key, a value and padding. Each write inserts a marker row under a key of its own, and then changes some of
 * the few keys that all writes to the tablet share. Its number is the value of all its rows. Writers retry until they
 * are answered, so in the end every write has a timestamp, and the right rows at any snapshot can be worked out. */
#pragma once

#include "node/scanner.h"
#include "world.h"

enum { SHARED_KEYS = 12, ROWS_MAX = 4, RANGE_BITS = 32, RANGES_MAX = 3 };
enum { FIRST_ACCOUNT_KEY = 1 << 30 }; /* Rows from here on are those of bank.h. */

typedef struct model_tablet model_tablet;

typedef struct {
    model_tablet *tablet;
    uint32_t number;
    ny_request_id request;
    const int64_t *client_first_incomplete; /* As it is now. */
    uint32_t row_count, padding_bytes;
    uint8_t ops[ROWS_MAX];
    uint32_t keys[ROWS_MAX];  /* From the start of the range. The first is the marker's. */
    ny_timestamp propagated;  /* What the client has seen elsewhere, or 0. */
    ny_timestamp known_below; /* The tablet's latest acknowledged timestamp when it was first sent. */

    bool has_met_full_disk;
    ny_timestamp timestamp; /* 0 until it is answered. */
    uint32_t failed_rows;   /* A bit for each. */
} model_write;

/* Rows, in no order. */
typedef struct {
    uint32_t marker_count;
    uint64_t digest;
} row_summary;
void row_summary_add(row_summary *self, uint32_t key, uint32_t value);

typedef struct {
    ny_timestamp snapshot; /* 0 for whatever the replica had. */
    row_summary rows;
    const server *server;
    uint64_t at_micros;
} model_read;

/* What the definer has been told. Every change counts up the version, which is the table's comment. */
typedef struct {
    char name[16];
    ny_id id;
    uint32_t version, replica_count, extra_column_count;
    uint32_t least_replica_count; /* With a change that is not yet acknowledged. */
    uint32_t next_range;
    NY_ARRAY(model_tablet *) tablets; /* By range. */
    bool is_dropped;
} model_table;

struct model_tablet {
    ny_id id;
    model_table *table;
    uint32_t range;
    bool is_dropped; /* Or about to be. Its writers give up. */
    ny_timestamp latest_answered;
    NY_ARRAY(model_write *) writes;
    NY_ARRAY(model_read) reads;
};

typedef struct model {
    ny_arena arena; /* For whatever must last as long as the world. */
    NY_ARRAY(model_table *) tables;
    NY_ARRAY(model_tablet *) tablets;
    uint32_t write_count, consumer_count;
} model;

model *model_create(void);
void model_free(model *self);
void *model_allocate(model *self, size_t size); /* Zeroed. */
model_tablet *model_pick_tablet(world *all);    /* One that is not dropped, or NULL. */

const model_tablet *model_find_tablet(const model *self, const ny_id *id); /* Or NULL. */

/* These check what can be checked at once. */
void model_note_answer(world *all, model_write *write, const ny_reply *reply);
void model_note_read(model_tablet *tablet, const model_read *read);
void model_check_history(model_tablet *tablet); /* Once the clients have stopped. */

/* What clients do, for scripts to do too. */

typedef struct {
    ny_client_key key;
    int64_t next_sequence, first_incomplete;
    server *favourite; /* Who answered last. */
    ny_timestamp latest_seen;
} writer;
writer *writer_create(world *all);
model_write *writer_draft(world *all, writer *self, model_tablet *tablet);
bool writer_try(server *to, model_write *write);
void writer_finish(world *all, writer *self, model_write *write); /* Retries until it is answered or dropped. */

typedef enum { READ_AT, READ_NOW, READ_LATEST } read_mode;
bool reader_try(server *from, model_tablet *tablet, read_mode mode, ny_timestamp snapshot);
/* On the server: ny_scanner_open, until it has waited enough. */
ny_code reader_open_scanner(server *on, const ny_table *table, uint32_t tablet, const ny_scanner_request *request,
                            ny_scanner **out, ny_status *status);

model_table *definer_create(world *all, uint32_t range_count, uint32_t replica_count);
void definer_set_replica_count(world *all, model_table *table, uint32_t replica_count);
void definer_add_column(world *all, model_table *table);
