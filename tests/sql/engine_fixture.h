/* A fresh database in a temporary directory, with an engine on it. */
#pragma once

#include "sql/query_rows.h"
#include "testing.h"

typedef struct {
    char *directory;
    ny_client *client;
    ny_engine *engine;
    ny_buffer text;
} engine_fixture;

/* cmocka's set-up and tear-down; *state is the fixture. */
int engine_fixture_open(void **state);
int engine_fixture_close(void **state);
#define engine_test(name) cmocka_unit_test_setup_teardown(name, engine_fixture_open, engine_fixture_close)

/* Runs a statement that must succeed. Its rows, as query_text gives them, are valid until the next call. */
const char *engine_run(engine_fixture *fixture, const char *format, ...) NY_PRINTF(2, 3);
void engine_flush(engine_fixture *fixture, const char *table, bool compact);
