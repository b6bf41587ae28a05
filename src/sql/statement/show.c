/* DESCRIBE and SHOW. Each lists its rows as a VALUES query, so that they reach the caller like any others. */
#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "client/consumers.h"
#include "client/tags.h"
#include "column/format.h"
#include "sql/statement/definition.h"
#include "sql/statement/undo.h"

typedef struct {
    const char *const *columns;
    uint32_t column_count;
    uint64_t cell_count;
    ny_buffer rows;
} listing;

#define LISTING(names) ((listing){.columns = (names), .column_count = NY_COUNT(names)})

static ny_buffer *next_cell(listing *list) {
    bool starts_row = list->cell_count % list->column_count == 0;
    ny_put_text(&list->rows, list->cell_count++ == 0 ? "(" : starts_row ? "), (" : ", ");
    return &list->rows;
}

static void add_text(listing *list, const char *text) {
    ny_sql_put_string(next_cell(list), ny_slice_of(text));
}

/* Empties the buffer. Zero bytes, which SQL text cannot hold, are shown as \x00. */
static void add_built(listing *list, ny_buffer *text) {
    ny_buffer shown = {0};
    for (size_t i = 0; i < text->size; i++) {
        if (text->data[i]) ny_put_u8(&shown, text->data[i]);
        else ny_put_text(&shown, "\\x00");
    }
    add_text(list, ny_buffer_text(&shown));
    ny_buffer_free(&shown);
    ny_buffer_free(text);
}

static void add_number(listing *list, uint64_t number) {
    ny_put_format(next_cell(list), "%" PRIu64 "::BIGINT", number);
}

static ny_code show(ny_run *run, listing *list) {
    bool empty = list->cell_count == 0;
    for (uint32_t i = 0; empty && i < list->column_count; i++) add_text(list, "");
    ny_buffer sql = {0};
    ny_put_format(&sql, "SELECT * FROM (VALUES %s)) AS listing(", ny_buffer_text(&list->rows));
    ny_buffer_free(&list->rows);
    for (uint32_t i = 0; i < list->column_count; i++) {
        if (i) ny_put_text(&sql, ", ");
        ny_sql_put_name(&sql, list->columns[i]);
    }
    ny_put_text(&sql, empty ? ") LIMIT 0" : ")");
    return ny_run_start_outcome(run, &sql);
}

static void describe_column(listing *list, const ny_schema *schema, uint32_t index) {
    const ny_column *column = &schema->columns[index];
    bool is_key = index < schema->key_count;
    ny_label type = ny_type_name(column->type);
    for (char *letter = type.text; *letter; letter++) *letter = (char)tolower((unsigned char)*letter);
    add_text(list, column->name);
    add_text(list, type.text);
    add_text(list, column->comment ? column->comment : "");
    add_text(list, is_key ? "true" : "false");
    add_text(list, !is_key ? "" : ny_schema_has_automatic_id(schema) ? "false" : "true");
    add_text(list, column->nullable ? "true" : "false");
    ny_buffer text = {0};
    if (column->has_write_default) ny_put_value(&text, column->type, column->write_default);
    add_built(list, &text);
    add_text(list, ny_encoding_name(column->encoding));
    add_text(list, ny_compression_name(column->compression));
    ny_put_format(&text, "%d", column->block_size);
    add_built(list, &text);
}

/* Temporary views are DuckDB's to describe. */
static ny_code describe_view(ny_run *run, ny_code table_code) {
    ny_status table_status = *run->status;
    ny_buffer sql = {0};
    ny_put_text(&sql, "DESCRIBE temp.main.");
    ny_sql_put_name(&sql, run->statement->name.table);
    if (ny_run_start_outcome(run, &sql) == NY_OK) return NY_OK;
    *run->status = table_status;
    return table_code;
}

ny_code ny_run_describe(ny_run *run) {
    static const char *const columns[] = {"name",     "type",          "comment",  "primary_key", "key_unique",
                                          "nullable", "default_value", "encoding", "compression", "block_size"};
    ny_code code = ny_run_open_table(run, run->statement->name);
    if (code != NY_OK) return code == NY_NOT_FOUND ? describe_view(run, code) : code;
    listing list = LISTING(columns);
    for (uint32_t i = 0; i < run->table->schema->column_count; i++) describe_column(&list, run->table->schema, i);
    return show(run, &list);
}

ny_code ny_run_describe_database(ny_run *run) {
    static const char *const columns[] = {"name", "location", "comment"};
    const char *name = ny_namespace_find_database(run->names, run->statement->name.database);
    if (!name) return ny_run_find_database(run, run->statement->name.database);
    const char *key = ny_run_format(run, NY_NOTE_DATABASE "%s", name);
    ny_names keys = {0}, values = {0};
    ny_code code = run->client ? ny_client_list_notes(run->client, key, &keys, &values, run->status) : NY_OK;
    if (code == NY_OK) {
        listing list = LISTING(columns);
        add_text(&list, name);
        add_text(&list, "");
        /* A database that only its tables' names imply has no note, though one with a longer name may. */
        add_text(&list, keys.count && strcmp(keys.items[0], key) == 0 ? values.items[0] : "");
        code = show(run, &list);
    }
    ny_names_free(&keys);
    ny_names_free(&values);
    return code;
}

/* Matches up to the pattern's next '|', in any case. `*` is Impala's wildcard; `%` is taken as one too. */
static bool matches_alternative(const char *pattern, const char *name) {
    const char *after_wildcard = NULL, *resume = NULL;
    while (*name) {
        if (*pattern == '*' || *pattern == '%') {
            after_wildcard = ++pattern;
            resume = name;
        } else if (*pattern != '|' && tolower((unsigned char)*pattern) == tolower((unsigned char)*name)) {
            pattern++;
            name++;
        } else if (after_wildcard) {
            pattern = after_wildcard;
            name = ++resume;
        } else {
            return false;
        }
    }
    pattern += strspn(pattern, "*%");
    return *pattern == '\0' || *pattern == '|';
}

static bool matches(const char *pattern, const char *name) {
    while (pattern && !matches_alternative(pattern, name)) {
        pattern = strchr(pattern, '|');
        if (!pattern++) return false;
    }
    return true;
}

static const char *const name_column[] = {"name"};

ny_code ny_run_show_databases(ny_run *run) {
    listing list = LISTING(name_column);
    for (size_t i = 0; i < run->names->databases.count; i++)
        if (matches(run->statement->pattern, run->names->databases.items[i]))
            add_text(&list, run->names->databases.items[i]);
    return show(run, &list);
}

ny_code ny_run_show_tables(ny_run *run) {
    const char *database = run->statement->name.database;
    ny_code code = ny_run_find_database(run, database);
    if (code != NY_OK) return code;
    listing list = LISTING(name_column);
    for (size_t i = 0; i < run->names->tables.count; i++) {
        const ny_named_table *table = &run->names->tables.items[i];
        if (strcasecmp(table->database, database) == 0 && matches(run->statement->pattern, table->name))
            add_text(&list, table->name);
    }
    return show(run, &list);
}

ny_code ny_run_show_create_table(ny_run *run) {
    static const char *const columns[] = {"result"};
    const ny_named_table *table;
    ny_code code = ny_run_find_table(run, run->statement->name, &table);
    if (code != NY_OK) return code;
    ny_table_name name = {table->database, table->name};
    ny_external external;
    code = table->external_note ? ny_external_read(run, table, &external) : ny_run_open_table(run, name);
    if (code != NY_OK) return code;
    ny_buffer ddl = {0};
    if (table->external_note) ny_ddl_put_external(&ddl, name, external);
    else ny_ddl_put_table(&ddl, name, run->table);
    listing list = LISTING(columns);
    add_built(&list, &ddl);
    run->outcome.rows_are_text = true;
    return show(run, &list);
}

static void add_hex(listing *list, const ny_buffer *bytes) {
    ny_buffer text = {0};
    for (size_t i = 0; i < bytes->size; i++) ny_put_format(&text, "%02X", bytes->data[i]);
    add_built(list, &text);
}

ny_code ny_run_show_partitions(ny_run *run) {
    static const char *const columns[] = {"Start Key", "Stop Key", "Leader Replica", "#Replicas"};
    ny_code code = ny_run_open_table(run, run->statement->name);
    if (code != NY_OK) return code;
    ny_tablet_location *locations = NY_RUN_ARRAY(run, ny_tablet_location, run->table->partitioning.tablet_count);
    code = ny_client_locate(run->client, run->table, locations, run->status);
    if (code != NY_OK) return code;
    const char *no_leader = ny_client_is_shared(run->client) ? "none" : "local";
    listing list = LISTING(columns);
    ny_buffer start = {0}, stop = {0};
    for (uint32_t tablet = 0; tablet < run->table->partitioning.tablet_count; tablet++) {
        ny_partitioning_tablet_bounds(&run->table->partitioning, tablet, &start, &stop);
        add_hex(&list, &start);
        add_hex(&list, &stop);
        ny_address_text leader = ny_address_format(&locations[tablet].leader);
        add_text(&list, locations[tablet].leader.port ? leader.text : no_leader);
        add_number(&list, locations[tablet].replica_count);
    }
    ny_buffer_free(&start);
    ny_buffer_free(&stop);
    return show(run, &list);
}

ny_code ny_run_show_ranges(ny_run *run) {
    ny_code code = ny_run_open_table(run, run->statement->name);
    if (code != NY_OK) return code;
    const ny_partitioning *partitioning = &run->table->partitioning;
    bool with_hashes = run->statement->kind == NY_SQL_SHOW_HASH_SCHEMA;
    if (partitioning->range_column_count == 0 && !with_hashes)
        return ny_fail(run->status, NY_INVALID_ARGUMENT, "the table is not partitioned by range");
    ny_buffer text = {0};
    ny_ddl_put_range_columns(&text, run->table);
    const char *const columns[] = {ny_run_keep(run, &text)};
    listing list = LISTING(columns);
    for (uint32_t i = 0; i < partitioning->range_count; i++) {
        ny_table_put_range(&text, run->table, &partitioning->ranges[i]);
        if (with_hashes) ny_ddl_put_hashes(&text, run->table->schema, partitioning->ranges[i].hash, "");
        add_built(&list, &text);
    }
    return show(run, &list);
}

static const char *size_text(ny_run *run, uint64_t bytes) {
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"}; /* Impala's, which are powers of 1,024. */
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < NY_COUNT(units); unit++) size /= 1024;
    return ny_run_format(run, "%.*f%s", unit ? 2 : 0, size, units[unit]);
}

ny_code ny_run_show_table_stats(ny_run *run) {
    static const char *const columns[] = {"#Rows", "#Partitions", "Size", "Format", "Location"};
    ny_table_stats stats;
    ny_code code = ny_run_open_table(run, run->statement->name);
    if (code == NY_OK && run->table->is_changes)
        return ny_fail(run->status, NY_NOT_SUPPORTED, "a change feed has no statistics; use SELECT count(*)");
    if (code == NY_OK) code = ny_client_table_stats(run->client, run->table, &stats, run->status);
    if (code != NY_OK) return code;
    listing list = LISTING(columns);
    add_number(&list, stats.live_rows);
    add_number(&list, run->table->partitioning.tablet_count);
    add_text(&list, size_text(run, stats.disk_bytes));
    add_text(&list, "KUDU");
    add_text(&list, "local");
    return show(run, &list);
}

/* As SQL knows the table. */
static const char *shown_name(ny_run *run, const char *stored_name) {
    ny_table_name name;
    ny_stored_name_split(stored_name, run->arena, &name.database, &name.table);
    return ny_run_name(run, name);
}

/* 0 is NULL. */
static void add_time(listing *list, int64_t micros) {
    ny_put_format(next_cell(list), "make_timestamp(nullif(%" PRId64 "::BIGINT, 0))", micros);
}

static void add_consumer(ny_run *run, listing *list, const ny_consumer *consumer) {
    add_text(list, shown_name(run, consumer->table_name));
    add_text(list, consumer->name);
    add_number(list, consumer->position);
    ny_put_format(next_cell(list), "make_timestamp(%" PRId64 "::BIGINT)", ny_timestamp_micros(consumer->position));
    ny_put_format(next_cell(list), "(%" PRId64 " / 1000)::DECIMAL(18, 3)", consumer->lag_micros / 1000);
    ny_put_text(next_cell(list), consumer->has_expired ? "true" : "false");
}

ny_code ny_run_show_consumers(ny_run *run) {
    static const char *const columns[] = {"table", "name", "position", "time", "lag_seconds", "expired"};
    const ny_named_table *table = NULL;
    ny_consumers consumers = {0};
    ny_code code = run->statement->name.table ? ny_run_find_table(run, run->statement->name, &table) : NY_OK;
    if (code == NY_OK && run->client)
        code = ny_client_list_consumers(run->client, table ? table->stored_name : NULL, &consumers, run->status);
    listing list = LISTING(columns);
    for (size_t i = 0; code == NY_OK && i < consumers.count; i++) add_consumer(run, &list, &consumers.items[i]);
    ny_consumers_free(&consumers);
    return code == NY_OK ? show(run, &list) : code;
}

ny_code ny_run_show_tags(ny_run *run) {
    static const char *const columns[] = {"table", "name", "position", "time"};
    const ny_named_table *table = NULL;
    ny_listed_tags tags = {0};
    ny_code code = run->statement->name.table ? ny_run_find_table(run, run->statement->name, &table) : NY_OK;
    if (code == NY_OK && run->client)
        code = ny_client_list_tags(run->client, table ? table->stored_name : NULL, &tags, run->status);
    listing list = LISTING(columns);
    for (size_t i = 0; code == NY_OK && i < tags.count; i++) {
        add_text(&list, shown_name(run, tags.items[i].table_name));
        add_text(&list, tags.items[i].name);
        add_number(&list, tags.items[i].position);
        add_time(&list, ny_timestamp_micros(tags.items[i].position));
    }
    ny_listed_tags_free(&tags);
    return code == NY_OK ? show(run, &list) : code;
}

ny_code ny_run_show_dropped_tables(ny_run *run) {
    static const char *const columns[] = {"name", "id", "dropped", "kept_until"};
    ny_dropped_tables tables = {0};
    ny_code code = ny_run_list_dropped(run, &tables);
    listing list = LISTING(columns);
    for (size_t i = 0; code == NY_OK && i < tables.count; i++) {
        add_text(&list, shown_name(run, tables.items[i].name));
        add_text(&list, tables.items[i].id.text);
        add_time(&list, tables.items[i].dropped_micros);
        add_time(&list, tables.items[i].purge_micros);
    }
    ny_dropped_tables_free(&tables);
    return code == NY_OK ? show(run, &list) : code;
}
