/* Makes a table of prices, writes to it, and reads it back in each way that the library has.
 *
 *     cc prices.c $(pkg-config --cflags --libs nyala) -o prices && ./prices db
 */
#include <inttypes.h>
#include <nyala.h>
#include <stdio.h>
#include <stdlib.h>

static nyala_error error;

static void check(nyala_code code) {
    if (code == NYALA_OK) return;
    (void)fprintf(stderr, "error: %s\n", error.message);
    exit(1);
}

/* Prints a stream of TINYINT, BIGINT and DOUBLE columns without NULLs, and releases it. */
static void print(const char *title, struct ArrowArrayStream *rows) {
    struct ArrowSchema schema;
    struct ArrowArray array;
    rows->get_schema(rows, &schema);
    printf("%s\n", title);
    while (rows->get_next(rows, &array) == 0 && array.release) {
        for (int64_t row = 0; row < array.length; row++) {
            for (int64_t i = 0; i < array.n_children; i++) {
                const void *cells = array.children[i]->buffers[1];
                int64_t at = array.children[i]->offset + array.offset + row;
                char format = schema.children[i]->format[0];
                printf("  %s=", schema.children[i]->name);
                if (format == 'g') printf("%g", ((const double *)cells)[at]);
                else printf("%" PRId64, format == 'c' ? ((const int8_t *)cells)[at] : ((const int64_t *)cells)[at]);
            }
            printf("\n");
        }
        array.release(&array);
    }
    check(nyala_stream_error(rows, &error));
    schema.release(&schema);
    rows->release(rows);
}

int main(int argc, char **argv) {
    nyala_connection *db = nyala_new();
    check(nyala_open(db, argc > 1 ? argv[1] : "db", &error));
    check(nyala_sql(db, "CREATE TABLE IF NOT EXISTS prices (item BIGINT PRIMARY KEY, price DOUBLE)", NULL, 0, NULL,
                    NULL, &error));

    /* Any Arrow stream can be written. This one comes from a query. */
    struct ArrowArrayStream rows;
    nyala_counts counts;
    check(nyala_sql(db, "SELECT range AS item, range * 1.5 AS price FROM range(1, 5)", NULL, 0, NULL, &rows, &error));
    check(nyala_write(db, "prices", NYALA_UPSERT, &rows, &counts, &error));
    printf("wrote %" PRIu64 " rows\n", counts.inserted + counts.updated);

    struct ArrowArrayStream changes;
    check(nyala_changes(db, "prices", &(nyala_changes_options){.from = "now"}, &changes, &error));
    char cursor[256];
    (void)snprintf(cursor, sizeof cursor, "%s", nyala_changes_cursor(&changes));
    changes.release(&changes);

    const nyala_value values[] = {{.kind = NYALA_DOUBLE, .real = 9.5}, {.kind = NYALA_INTEGER, .integer = 2}};
    nyala_outcome outcome;
    check(nyala_sql(db, "UPDATE prices SET price = ? WHERE item = ?", values, 2, &outcome, NULL, &error));
    printf("%s\n", outcome.summary);

    check(nyala_sql(db, "SELECT count(*) AS items, max(price) AS most FROM prices", NULL, 0, NULL, &rows, &error));
    print("by SQL", &rows);
    check(nyala_scan(db, "prices", &(nyala_read_options){.filter = "price < 2"}, &rows, &error));
    print("by a scan", &rows);
    check(nyala_get(db, "prices", &values[1], 1, NULL, &rows, &error));
    print("by key", &rows);
    check(nyala_changes(db, "prices", &(nyala_changes_options){.from = cursor}, &rows, &error));
    print("changes", &rows);

    nyala_close(db);
    return 0;
}
