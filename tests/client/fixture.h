/* A database for tests, with tables of one shape: id INT64 (the key), n INT64 NULL, text STRING NULL. */
#pragma once

#include "client/client.h"
#include "node/check.h"
#include "os/simulated.h"
#include "testing.h"

enum { ID_COLUMN, N_COLUMN, TEXT_COLUMN, FIRST_ADDED_COLUMN };
#define SECOND INT64_C(1000000)
#define DAY (86400 * SECOND)

typedef struct {
    ny_os *os;
    char *path;
    size_t memory_limit_bytes;
    ny_client *client; /* NULL while it is closed. */
} database;

/* These start closed. */
database simulated_database(uint64_t seed, size_t memory_limit_bytes);
database real_database(size_t memory_limit_bytes);
void database_free(database *db);

NY_MUST_USE ny_code database_try_open(database *db, ny_status *status);
void database_open(database *db); /* Closes it first if need be. */
void database_close(database *db);

/* Fewer than 2 buckets means no hashing. The range column is `id`. */
NY_MUST_USE ny_code try_create(database *db, const char *name, uint32_t buckets, const ny_range_spec *range,
                               ny_status *status);
void create_table(database *db, const char *name, uint32_t buckets);
void alter_table(database *db, const char *name, ny_alter_step step);
ny_alter_step add_column_step(const char *name, int64_t default_value);
ny_range_spec range_between(const ny_value bounds[2]);
const ny_table *open_table(database *db, const char *name);
ny_table_stats table_stats(database *db, const char *name);
NY_MUST_USE ny_code try_maintain(database *db, const char *name, bool compact, ny_status *status);

/* Rows first, first + stride, ..., each with the same n and a text that follows from its id. Deletes give the key. */
typedef struct {
    ny_op op;
    int64_t first;
    uint32_t count;
    int64_t n;
    uint32_t text_bytes;
    int64_t stride; /* 0 for 1. */
} rows;
void batch_fill(ny_batch *batch, rows which);
void batch_free(ny_batch *batch);
NY_MUST_USE ny_code send_rows(ny_writer *writer, rows which, ny_status *status);
NY_MUST_USE ny_code try_write(database *db, const char *name, rows which, ny_write_summary *summary, ny_status *status);
ny_write_summary write_rows(database *db, const char *name, rows which);

typedef struct {
    ny_timestamp snapshot; /* 0 for the present. */
    const char *column;    /* What is summed; NULL for n. */
    const ny_predicate *predicate;
    void (*visit)(void *context, int64_t id, int64_t value);
    void *context;
} query;
typedef struct {
    int64_t count, sum;
} totals;
/* Also verifies every text. */
NY_MUST_USE ny_code try_scan(database *db, const char *name, query what, totals *out, ny_status *status);
totals scan_totals(database *db, const char *name, query what);
#define assert_totals(db, name, what, wanted_count, wanted_sum)                                                        \
    do {                                                                                                               \
        totals found_totals = scan_totals(db, name, what);                                                             \
        assert_int_equal(found_totals.count, wanted_count);                                                            \
        assert_int_equal(found_totals.sum, wanted_sum);                                                                \
    } while (0)
#define PRESENT ((query){0})
#define AS_OF(timestamp) ((query){.snapshot = (timestamp)})

/* Of a folder under the database's path, at any depth. */
typedef struct {
    uint64_t file_count, size_bytes;
    char largest[256];
} folder_facts;
folder_facts measure_folder(const database *db, const char *folder);
size_t count_tablet_folders(const database *db);

typedef struct {
    ny_check_summary summary;
    ny_status first_problem;
} check_result;
check_result check_database(database *db); /* Closes it. */

#define assert_says(status, part)                                                                                      \
    do {                                                                                                               \
        if (!strstr((status).message, part)) fail_msg("\"%s\" does not say \"%s\"", (status).message, part);           \
    } while (0)
