#include "sql/engine_fixture.h"

#include <ftw.h>
#include <stdio.h>

int engine_fixture_open(void **state) {
    engine_fixture *fixture = *state = NY_NEW(engine_fixture);
    const char *parent = getenv("TMPDIR");
    fixture->directory = ny_format("%s/nyala-engine-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(fixture->directory));
    ny_status status;
    assert_ok(ny_client_open(fixture->directory, &(ny_client_options){.create = true}, &fixture->client, &status));
    fixture->engine = ny_engine_open(fixture->client);
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

int engine_fixture_close(void **state) {
    engine_fixture *fixture = *state;
    ny_engine_close(fixture->engine);
    ny_client_close(fixture->client);
    int result = nftw(fixture->directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    ny_buffer_free(&fixture->text);
    free(fixture->directory);
    free(fixture);
    return result;
}

const char *engine_run(engine_fixture *fixture, const char *format, ...) {
    char *sql = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&sql, format, arguments);
    va_end(arguments);
    assert_true(size >= 0);
    ny_status status;
    if (query_text(fixture->engine, sql, 0, NY_FETCH_TEXT, &fixture->text, &status) != NY_OK)
        fail_msg("%s\n%s", status.message, sql);
    free(sql);
    return ny_buffer_text(&fixture->text);
}

void engine_flush(engine_fixture *fixture, const char *name, bool compact) {
    ny_status status;
    const ny_table *table = NULL;
    assert_ok(ny_client_open_table(fixture->client, name, &table, &status));
    assert_ok((compact ? ny_client_compact : ny_client_flush)(fixture->client, table, &status));
    ny_table_release(table);
}
