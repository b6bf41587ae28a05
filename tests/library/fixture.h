/* A connection to a new directory, as cmocka's state, and short ways to use it. */
#pragma once

#include "testing.h"

#include "library/arrays.h"

typedef struct {
    char folder[64], path[80];
    nyala_connection *db;
} fixture;

int open_fixture(void **state);
int close_fixture(void **state); /* `db` may be NULL by then. */
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, open_fixture, close_fixture)

extern _Thread_local nyala_error failure;
void expect_code(nyala_code code, nyala_code wanted, const char *part, const char *call, int line);
/* The call must report through `failure`. */
#define assert_works(call) expect_code(call, NYALA_OK, "", #call, __LINE__)
#define assert_fails(call, code, part) expect_code(call, code, part, #call, __LINE__)

nyala_connection *connect_to(const char *target);
nyala_code run(nyala_connection *db, const char *sql);
nyala_code write_rows(nyala_connection *db, nyala_operation operation, named_rows rows,
                      nyala_counts *counts); /* To t. */
#define CREATE_T "CREATE TABLE t (id BIGINT PRIMARY KEY, name STRING)"

/* These read a stream to its end, and release it. The text has a line for each row, and lasts until the next. */
const char *text_of(struct ArrowArrayStream *rows);
int64_t count_of(struct ArrowArrayStream *rows);
const char *query(nyala_connection *db, const char *sql);
const char *formats_of(struct ArrowSchema *schema); /* As name:format, with ! for NOT NULL. Releases it. */
int64_t count_rows(nyala_connection *db, const char *table);
/* Checks that the stream has each of these rows once, as stream_named_rows makes them. */
void assert_named_rows(struct ArrowArrayStream *stream, named_rows rows);
