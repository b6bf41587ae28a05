#include "node/catalog_store.h"

#include "catalog/definition.h"

/* The catalog's tablet stores these numbers. */
typedef enum { ROW_TABLE = 1, ROW_NOTE = 2 } row_kind;
enum { KIND_COLUMN, KEY_COLUMN, VALUE_COLUMN, COLUMN_COUNT };

void ny_catalog_free(ny_catalog *catalog) {
    for (size_t i = 0; i < catalog->tables.count; i++) ny_table_release(catalog->tables.items[i]);
    for (size_t i = 0; i < catalog->notes.count; i++) {
        free(catalog->notes.items[i].key);
        free(catalog->notes.items[i].value);
    }
    free(catalog->tables.items);
    free(catalog->notes.items);
    *catalog = (ny_catalog){0};
}

static size_t table_position(const ny_catalog *catalog, const char *name) {
    size_t low = 0, high = catalog->tables.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(catalog->tables.items[middle]->name, name) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

const ny_table *ny_catalog_find_name(const ny_catalog *catalog, const char *name) {
    size_t at = table_position(catalog, name);
    if (at == catalog->tables.count || strcmp(catalog->tables.items[at]->name, name) != 0) return NULL;
    return catalog->tables.items[at];
}

const ny_table *ny_catalog_find_id(const ny_catalog *catalog, ny_id id) {
    for (size_t i = 0; i < catalog->tables.count; i++)
        if (strcmp(catalog->tables.items[i]->id.text, id.text) == 0) return catalog->tables.items[i];
    return NULL;
}

void ny_catalog_replace_table(ny_catalog *catalog, const ny_table *before, const ny_table *after) {
    if (before) {
        size_t at = table_position(catalog, before->name);
        ny_table_release(catalog->tables.items[at]);
        catalog->tables.count--;
        for (size_t i = at; i < catalog->tables.count; i++) catalog->tables.items[i] = catalog->tables.items[i + 1];
    }
    if (after) {
        size_t at = table_position(catalog, after->name);
        NY_PUSH(catalog->tables, after);
        for (size_t i = catalog->tables.count - 1; i > at; i--) catalog->tables.items[i] = catalog->tables.items[i - 1];
        catalog->tables.items[at] = ny_table_retain(after);
    }
}

void ny_catalog_put_note(ny_catalog *catalog, const char *key, const char *value) {
    NY_RESERVE(catalog->notes, catalog->notes.count + 1);
    ny_note *note = catalog->notes.items, *end = note + catalog->notes.count;
    while (note < end && strcmp(note->key, key) < 0) note++;
    if (note < end && strcmp(note->key, key) == 0) {
        free(note->key);
        free(note->value);
        memmove(note, note + 1, (size_t)(--end - note) * sizeof *note);
        catalog->notes.count--;
    }
    if (!value) return;
    memmove(note + 1, note, (size_t)(end - note) * sizeof *note);
    *note = (ny_note){ny_strdup(key), ny_strdup(value)};
    catalog->notes.count++;
}

const ny_schema *ny_catalog_schema(void) {
    static const ny_column columns[COLUMN_COUNT] = {
        {.id = KIND_COLUMN, .name = "kind", .type = {.kind = NY_INT8}},
        {.id = KEY_COLUMN, .name = "key", .type = {.kind = NY_BINARY}},
        {.id = VALUE_COLUMN, .name = "value", .type = {.kind = NY_BINARY}},
    };
    ny_status status;
    const ny_schema *schema = NULL;
    ny_schema draft = {.key_count = 2, .column_count = COLUMN_COUNT, .columns = columns};
    NY_ASSERT(ny_schema_create(&draft, &schema, &status) == NY_OK);
    return schema;
}

static ny_code load_table(ny_catalog *catalog, ny_slice value, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = ny_table_decode(value, &table, status);
    if (code != NY_OK) return code;
    if (ny_catalog_find_name(catalog, table->name))
        code = ny_fail(status, NY_CORRUPTION, "two tables are named %s", table->name);
    else ny_catalog_replace_table(catalog, NULL, table);
    ny_table_release(table);
    return code;
}

static ny_code load_row(ny_catalog *catalog, const ny_vector *columns, uint32_t row, ny_status *status) {
    int kind = (int)ny_vector_get(&columns[KIND_COLUMN], row).integer;
    ny_slice key = ny_vector_bytes(&columns[KEY_COLUMN], row), value = ny_vector_bytes(&columns[VALUE_COLUMN], row);
    if (kind == ROW_TABLE) return load_table(catalog, value, status);
    if (kind != ROW_NOTE) return ny_fail(status, NY_NOT_SUPPORTED, "row kind %d is unknown to this build", kind);
    ny_arena texts = {0};
    ny_catalog_put_note(catalog, ny_arena_text(&texts, key.data, key.size),
                        ny_arena_text(&texts, value.data, value.size));
    ny_arena_free(&texts);
    return NY_OK;
}

ny_code ny_catalog_load(ny_catalog *catalog, ny_tablet *tablet, ny_timestamp snapshot, ny_status *status) {
    static const uint32_t column_ids[COLUMN_COUNT] = {KIND_COLUMN, KEY_COLUMN, VALUE_COLUMN};
    ny_scan_spec spec = {.snapshot = snapshot, .column_ids = column_ids, .column_count = COLUMN_COUNT};
    ny_scan *scan = NULL;
    ny_code code = ny_scan_open(tablet, &spec, &scan, status);
    if (code != NY_OK) return code;
    ny_scan_reader *reader = ny_scan_reader_open(scan);
    ny_rows rows = {0};
    do {
        code = ny_scan_reader_next(reader, &rows, status);
        for (uint32_t row = 0; code == NY_OK && row < rows.count; row++)
            code = load_row(catalog, rows.columns, row, status);
    } while (code == NY_OK && rows.count > 0);
    ny_scan_reader_close(reader);
    ny_scan_close(scan);
    return code;
}

static ny_code encode_row(row_kind kind, const char *key, const ny_slice *value, ny_buffer *out, ny_status *status) {
    ny_batch_column columns[COLUMN_COUNT] = {
        {.id = KIND_COLUMN, .values = {.physical = NY_I8}},
        {.id = KEY_COLUMN, .values = {.physical = NY_BYTES}},
        {.id = VALUE_COLUMN, .values = {.physical = NY_BYTES}},
    };
    ny_vector_append_value(&columns[KIND_COLUMN].values, (ny_value){.integer = kind});
    ny_vector_append_value(&columns[KEY_COLUMN].values, (ny_value){.bytes = ny_slice_of(key)});
    if (value) ny_vector_append_value(&columns[VALUE_COLUMN].values, (ny_value){.bytes = *value});
    uint8_t op = value ? NY_OP_UPSERT : NY_OP_DELETE_IGNORE;
    ny_batch batch = {.row_count = 1, .ops = &op, .column_count = value ? COLUMN_COUNT : 2, .columns = columns};

    const ny_schema *schema = ny_catalog_schema();
    ny_row_errors errors = {0};
    ny_code code = ny_batch_check(&batch, schema, &errors, status);
    if (code == NY_OK && errors.count > 0) {
        ny_row_error_describe(errors.items[0], schema, status);
        ny_status_prefix(status, "cannot be stored in the catalog");
        code = status->code;
    }
    if (code == NY_OK) ny_batch_encode(&batch, NULL, 1, out);
    free(errors.items);
    ny_schema_release(schema);
    for (size_t i = 0; i < COLUMN_COUNT; i++) ny_vector_free(&columns[i].values);
    return code;
}

ny_code ny_catalog_encode_table(ny_id id, const ny_table *table, ny_buffer *batch, ny_status *status) {
    ny_buffer definition = {0};
    if (table) ny_table_encode(table, &definition);
    ny_slice value = ny_buffer_slice(&definition);
    ny_code code = encode_row(ROW_TABLE, id.text, table ? &value : NULL, batch, status);
    ny_buffer_free(&definition);
    return code;
}

ny_code ny_catalog_encode_note(const char *key, const char *value, ny_buffer *batch, ny_status *status) {
    ny_slice bytes = ny_slice_of(value ? value : "");
    return encode_row(ROW_NOTE, key, value ? &bytes : NULL, batch, status);
}
