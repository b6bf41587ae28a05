/* A table's definition as the statement that makes it. */
#include <stdio.h>
#include <strings.h>

#include "column/format.h"
#include "sql/statement/convert.h"
#include "sql/statement/definition.h"

/* Quotes a name unless it is a plain word that means nothing else where this file puts it. */
static void put_name(ny_buffer *sql, const char *name) {
    static const char *const keywords[] = {"if", "primary", "non", "constraint", "partition"};
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    bool bare = name[strspn(name, plain)] == '\0' && name[0] > '9';
    for (size_t i = 0; i < NY_COUNT(keywords); i++) bare &= strcasecmp(name, keywords[i]) != 0;
    if (bare) ny_put_text(sql, name);
    else ny_sql_put_name(sql, name);
}

static bool is_control(uint8_t byte) {
    return byte < ' ' || byte == 0x7f;
}

static void put_string(ny_buffer *sql, ny_slice text) {
    bool needs_escapes = false;
    for (size_t i = 0; i < text.size; i++) needs_escapes |= is_control(text.data[i]);
    if (!needs_escapes) {
        ny_sql_put_string(sql, text);
        return;
    }
    ny_put_text(sql, "E'");
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (is_control(byte) || byte == '\\' || byte == '\'') ny_put_format(sql, "\\x%02x", byte);
        else ny_put_u8(sql, byte);
    }
    ny_put_text(sql, "'");
}

static void put_literal(ny_buffer *sql, ny_type type, ny_value value) {
    ny_buffer text = {0};
    ny_put_value(&text, type, value);
    bool is_finite_number = ny_type_is_number(type) && !strchr(ny_buffer_text(&text), 'n'); /* Not nan or inf. */
    if (is_finite_number || type.kind == NY_BOOL) ny_put_bytes(sql, text.data, text.size);
    else put_string(sql, ny_buffer_slice(&text));
    ny_buffer_free(&text);
}

static void put_comment(ny_buffer *sql, const char *separator, const char *comment) {
    if (!comment || !*comment) return;
    ny_put_format(sql, "%sCOMMENT ", separator);
    put_string(sql, ny_slice_of(comment));
}

static void put_column(ny_buffer *sql, const ny_column *column) {
    put_name(sql, column->name);
    ny_put_format(sql, " %s %s ENCODING %s COMPRESSION %s", ny_type_name(column->type).text,
                  column->nullable ? "NULL" : "NOT NULL", ny_encoding_name(column->encoding),
                  ny_compression_name(column->compression));
    if (column->has_write_default) {
        ny_put_text(sql, " DEFAULT ");
        put_literal(sql, column->type, column->write_default);
    }
    if (column->block_size) ny_put_format(sql, " BLOCK_SIZE %d", column->block_size);
    put_comment(sql, " ", column->comment);
}

static void put_columns_and_key(ny_buffer *sql, const ny_schema *schema) {
    bool automatic_id = ny_schema_has_automatic_id(schema);
    ny_put_text(sql, " (\n  ");
    for (uint32_t i = 0; i < schema->column_count; i++) {
        if (schema->columns[i].auto_incrementing) continue;
        put_column(sql, &schema->columns[i]);
        ny_put_text(sql, ",\n  ");
    }
    ny_put_text(sql, automatic_id ? "NON UNIQUE PRIMARY KEY (" : "PRIMARY KEY (");
    for (uint32_t i = 0; i < schema->key_count - automatic_id; i++) {
        if (i) ny_put_text(sql, ", ");
        put_name(sql, schema->columns[i].name);
    }
    ny_put_text(sql, ")\n)");
}

static const ny_column *column_of(const ny_schema *schema, uint32_t id) {
    return &schema->columns[ny_schema_find_id(schema, id)];
}

static void put_column_list(ny_buffer *sql, const ny_schema *schema, const uint32_t *ids, uint32_t count) {
    ny_put_text(sql, "(");
    for (uint32_t i = 0; i < count; i++) {
        if (i) ny_put_text(sql, ", ");
        put_name(sql, column_of(schema, ids[i])->name);
    }
    ny_put_text(sql, ")");
}

void ny_ddl_put_hashes(ny_buffer *sql, const ny_schema *schema, ny_hash_schema hash, const char *separator) {
    for (uint32_t i = 0; i < hash.dimension_count; i++) {
        ny_put_format(sql, "%s HASH ", i ? separator : "");
        put_column_list(sql, schema, hash.dimensions[i].column_ids, hash.dimensions[i].column_count);
        ny_put_format(sql, " PARTITIONS %u", hash.dimensions[i].bucket_count);
    }
}

void ny_ddl_put_range_columns(ny_buffer *sql, const ny_table *table) {
    ny_put_text(sql, "RANGE ");
    put_column_list(sql, table->schema, table->partitioning.range_column_ids, table->partitioning.range_column_count);
}

static void put_bound(ny_buffer *sql, const ny_table *table, const char *before, ny_slice bound, const char *after) {
    ny_arena arena = {0};
    const ny_value *values = ny_table_bound_values(table, bound, &arena);
    uint32_t count = values ? table->partitioning.range_column_count : 0;
    for (uint32_t i = 0; i < count; i++) {
        ny_put_format(sql, "%s%s", i ? ", " : before, i == 0 && count > 1 ? "(" : "");
        put_literal(sql, column_of(table->schema, table->partitioning.range_column_ids[i])->type, values[i]);
    }
    if (count) ny_put_format(sql, "%s%s", count > 1 ? ")" : "", after);
    ny_arena_free(&arena);
}

static void put_range(ny_buffer *sql, const ny_table *table, const ny_range *range) {
    ny_put_text(sql, "PARTITION ");
    if (ny_table_range_is_single(table, range)) {
        put_bound(sql, table, "VALUE = ", range->start, "");
    } else {
        put_bound(sql, table, "", range->start, " <= ");
        ny_put_text(sql, "VALUES");
        put_bound(sql, table, " < ", range->stop, "");
    }
    if (!ny_hash_schema_equal(range->hash, table->partitioning.hash))
        ny_ddl_put_hashes(sql, table->schema, range->hash, "");
}

static void put_partitioning(ny_buffer *sql, const ny_table *table) {
    const ny_partitioning *partitioning = &table->partitioning;
    bool hashed = partitioning->hash.dimension_count > 0;
    if (!hashed && partitioning->range_column_count == 0) return;
    ny_put_text(sql, "\nPARTITION BY");
    ny_ddl_put_hashes(sql, table->schema, partitioning->hash, ",");
    if (partitioning->range_column_count == 0) return;
    ny_put_text(sql, hashed ? ", " : " ");
    ny_ddl_put_range_columns(sql, table);
    ny_put_text(sql, " (");
    for (uint32_t i = 0; i < partitioning->range_count; i++) {
        ny_put_text(sql, i ? ",\n  " : "\n  ");
        put_range(sql, table, &partitioning->ranges[i]);
    }
    ny_put_text(sql, partitioning->range_count ? "\n)" : ")");
}

static void put_storage(ny_buffer *sql, const ny_property *properties, uint32_t count) {
    ny_put_text(sql, "\nSTORED AS KUDU");
    for (uint32_t i = 0; i < count; i++) {
        ny_put_text(sql, i ? ", " : "\nTBLPROPERTIES (");
        put_string(sql, ny_slice_of(properties[i].key));
        ny_put_text(sql, " = ");
        put_string(sql, ny_slice_of(properties[i].value));
    }
    if (count) ny_put_text(sql, ")");
}

static void put_head(ny_buffer *sql, const char *keywords, ny_table_name name) {
    ny_put_text(sql, keywords);
    if (strcasecmp(name.database, NY_DEFAULT_DATABASE) != 0) {
        put_name(sql, name.database);
        ny_put_text(sql, ".");
    }
    put_name(sql, name.table);
}

void ny_ddl_put_table(ny_buffer *sql, ny_table_name name, const ny_table *table) {
    put_head(sql, "CREATE TABLE ", name);
    put_columns_and_key(sql, table->schema);
    put_partitioning(sql, table);
    put_comment(sql, "\n", table->comment);
    NY_ARRAY(ny_property) properties = {0};
    char replicas[16];
    (void)snprintf(replicas, sizeof replicas, "%u", table->replica_count);
    if (table->replica_count > 1) NY_PUSH(properties, (ny_property){NY_PROPERTY_REPLICAS, replicas});
    for (uint32_t i = 0; i < table->property_count; i++) NY_PUSH(properties, table->properties[i]);
    put_storage(sql, properties.items, (uint32_t)properties.count);
    free(properties.items);
}

void ny_ddl_put_external(ny_buffer *sql, ny_table_name name, ny_external external) {
    put_head(sql, "CREATE EXTERNAL TABLE ", name);
    const ny_property properties[] = {{NY_PROPERTY_TARGET, external.target}, {NY_PROPERTY_PURGE, "true"}};
    put_storage(sql, properties, external.purges ? 2 : 1);
}
