#include "node/catalog_store.h"

#include "base/bitmap.h"
#include "catalog/definition.h"

enum { KIND_COLUMN, KEY_COLUMN, VALUE_COLUMN, COLUMN_COUNT };

void ny_catalog_free(ny_catalog *catalog) {
    ny_tables_free(&catalog->tables);
    for (size_t i = 0; i < catalog->notes.count; i++) {
        free(catalog->notes.items[i].key);
        free(catalog->notes.items[i].value);
    }
    free(catalog->notes.items);
    *catalog = (ny_catalog){0};
}

static size_t table_position(const ny_catalog *catalog, const char *name, const char *id) {
    size_t low = 0, high = catalog->tables.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const ny_table *table = catalog->tables.items[middle];
        int order = strcmp(table->name, name);
        if (order < 0 || (order == 0 && strcmp(table->id.text, id) < 0)) low = middle + 1;
        else high = middle;
    }
    return low;
}

const ny_table *ny_catalog_find_name(const ny_catalog *catalog, const char *name) {
    const ny_table *const *tables = catalog->tables.items;
    for (size_t at = table_position(catalog, name, ""); at < catalog->tables.count; at++) {
        if (strcmp(tables[at]->name, name) != 0) break;
        if (!tables[at]->dropped_micros) return tables[at];
    }
    return NULL;
}

const ny_table *ny_catalog_find_id(const ny_catalog *catalog, ny_id id) {
    for (size_t i = 0; i < catalog->tables.count; i++)
        if (strcmp(catalog->tables.items[i]->id.text, id.text) == 0) return catalog->tables.items[i];
    return NULL;
}

void ny_catalog_replace_table(ny_catalog *catalog, const ny_table *before, const ny_table *after) {
    if (before) {
        size_t at = table_position(catalog, before->name, before->id.text);
        ny_table_release(catalog->tables.items[at]);
        catalog->tables.count--;
        for (size_t i = at; i < catalog->tables.count; i++) catalog->tables.items[i] = catalog->tables.items[i + 1];
    }
    if (after) {
        size_t at = table_position(catalog, after->name, after->id.text);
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
    NY_PUSH(catalog->tables, table);
    return NY_OK;
}

static int by_name_and_id(const void *left, const void *right) {
    const ny_table *a = *(const ny_table *const *)left, *b = *(const ny_table *const *)right;
    int order = strcmp(a->name, b->name);
    return order ? order : ny_id_order(&a->id, &b->id);
}

void ny_catalog_sort_tables(ny_catalog *catalog) {
    if (catalog->tables.count > 1)
        qsort((void *)catalog->tables.items, catalog->tables.count, sizeof(const ny_table *), by_name_and_id);
}

static ny_code load_identity(ny_catalog *catalog, ny_slice value, ny_status *status) {
    ny_reader reader = {.rest = value};
    uint8_t role = ny_read_u8(&reader);
    if (role != NY_ROLE_MASTER && role != NY_ROLE_TABLET_SERVER)
        return ny_fail(status, NY_NOT_SUPPORTED, "role %d is unknown to this build", role);
    catalog->role = role;
    if (reader.rest.size == 0 || ny_id_parse(reader.rest, &catalog->cluster_id)) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "the cluster's id is malformed");
}

static ny_code check_tables(const ny_catalog *catalog, ny_status *status) {
    const ny_table *const *tables = catalog->tables.items;
    for (size_t i = 0; i < catalog->tables.count; i++) {
        if (tables[i]->server_ids && catalog->role == NY_ROLE_BOTH)
            return ny_fail(status, NY_CORRUPTION, "table %s does not suit the directory's role", tables[i]->name);
        if (catalog->role != NY_ROLE_TABLET_SERVER && !tables[i]->dropped_micros &&
            ny_catalog_find_name(catalog, tables[i]->name) != tables[i])
            return ny_fail(status, NY_CORRUPTION, "two tables are named %s", tables[i]->name);
    }
    return NY_OK;
}

ny_code ny_catalog_take_row(void *context, int kind, ny_slice key, ny_slice value, ny_status *status) {
    ny_catalog *catalog = context;
    if (kind >= NY_ROW_ERRAND && kind <= NY_ROW_TRANSACTION_IDS) return NY_OK;
    if (kind == NY_ROW_TABLE) return load_table(catalog, value, status);
    if (kind == NY_ROW_IDENTITY) return load_identity(catalog, value, status);
    if (kind != NY_ROW_NOTE) return ny_fail(status, NY_NOT_SUPPORTED, "row kind %d is unknown to this build", kind);
    ny_arena texts = {0};
    ny_catalog_put_note(catalog, ny_arena_text(&texts, key.data, key.size),
                        ny_arena_text(&texts, value.data, value.size));
    ny_arena_free(&texts);
    return NY_OK;
}

static ny_code scan_rows(ny_tablet *tablet, ny_scan_spec spec, ny_row_visitor *visit, void *context,
                         ny_status *status) {
    static const uint32_t column_ids[COLUMN_COUNT] = {KIND_COLUMN, KEY_COLUMN, VALUE_COLUMN};
    spec.column_ids = column_ids;
    spec.column_count = COLUMN_COUNT;
    ny_scan *scan = NULL;
    ny_code code = ny_scan_open(tablet, &spec, &scan, status);
    if (code != NY_OK) return code;
    ny_scan_reader *reader = ny_scan_reader_open(scan);
    ny_rows rows = {0};
    do {
        code = ny_scan_reader_next(reader, &rows, status);
        for (uint32_t row = 0; code == NY_OK && row < rows.count; row++)
            code = visit(context, (int)ny_vector_get(&rows.columns[KIND_COLUMN], row).integer,
                         ny_vector_bytes(&rows.columns[KEY_COLUMN], row),
                         ny_vector_bytes(&rows.columns[VALUE_COLUMN], row), status);
    } while (code == NY_OK && rows.count > 0);
    ny_scan_reader_close(reader);
    ny_scan_close(scan);
    return code;
}

ny_code ny_catalog_scan(ny_tablet *tablet, ny_timestamp snapshot, ny_row_visitor *visit, void *context,
                        ny_status *status) {
    return scan_rows(tablet, (ny_scan_spec){.snapshot = snapshot}, visit, context, status);
}

ny_code ny_catalog_scan_kind(ny_tablet *tablet, ny_timestamp snapshot, ny_row_kind kind, ny_row_visitor *visit,
                             void *context, ny_status *status) {
    ny_bound bound = {NY_INCLUSIVE, {.integer = kind}};
    ny_predicate is_of_kind = {.column_id = KIND_COLUMN, .kind = NY_IN_RANGE, .lower = bound, .upper = bound};
    ny_scan_spec spec = {.snapshot = snapshot, .predicates = &is_of_kind, .predicate_count = 1};
    return scan_rows(tablet, spec, visit, context, status);
}

ny_code ny_catalog_load(ny_catalog *catalog, ny_tablet *tablet, ny_timestamp snapshot, ny_status *status) {
    ny_code code = ny_catalog_scan(tablet, snapshot, ny_catalog_take_row, catalog, status);
    ny_catalog_sort_tables(catalog);
    return code == NY_OK ? check_tables(catalog, status) : code;
}

void ny_edit_row(ny_catalog_edit *edit, ny_row_kind kind, const char *key, const ny_slice *value) {
    edit->kinds.physical = NY_I8;
    edit->keys.physical = edit->values.physical = NY_BYTES;
    ny_vector_append_value(&edit->kinds, (ny_value){.integer = kind});
    ny_vector_append_value(&edit->keys, (ny_value){.bytes = ny_slice_of(key)});
    ny_vector_append_value(&edit->values, (ny_value){.bytes = value ? *value : (ny_slice){0}});
    NY_PUSH(edit->ops, value ? NY_OP_UPSERT : NY_OP_DELETE_IGNORE);
}

void ny_edit_table(ny_catalog_edit *edit, ny_id id, const ny_table *table) {
    ny_buffer definition = {0};
    if (table) ny_table_encode(table, &definition);
    ny_slice value = ny_buffer_slice(&definition);
    ny_edit_row(edit, NY_ROW_TABLE, id.text, table ? &value : NULL);
    ny_buffer_free(&definition);
}

void ny_edit_note(ny_catalog_edit *edit, const char *key, const char *value) {
    ny_slice bytes = ny_slice_of(value ? value : "");
    ny_edit_row(edit, NY_ROW_NOTE, key, value ? &bytes : NULL);
}

ny_code ny_edit_finish(ny_catalog_edit *edit, ny_buffer *out, ny_status *status) {
    uint32_t row_count = (uint32_t)edit->ops.count;
    uint64_t *has_value = NY_NEW_ARRAY(uint64_t, ny_bitmap_words(row_count));
    for (uint32_t row = 0; row < row_count; row++)
        if (edit->ops.items[row] == NY_OP_UPSERT) ny_bit_set(has_value, row);
    ny_batch_column columns[COLUMN_COUNT] = {
        {.id = KIND_COLUMN, .values = edit->kinds},
        {.id = KEY_COLUMN, .values = edit->keys},
        {.id = VALUE_COLUMN, .values = edit->values, .set = has_value},
    };
    ny_batch batch = {.row_count = row_count, .ops = edit->ops.items, .column_count = COLUMN_COUNT, .columns = columns};

    const ny_schema *schema = ny_catalog_schema();
    ny_row_errors errors = {0};
    ny_code code = ny_batch_check(&batch, schema, &errors, status);
    if (code == NY_OK && errors.count > 0) {
        ny_row_error_describe(errors.items[0], schema, status);
        ny_status_prefix(status, "cannot be stored in the catalog");
        code = status->code;
    }
    if (code == NY_OK) ny_batch_encode(&batch, NULL, row_count, out);
    free(errors.items);
    ny_schema_release(schema);
    for (size_t i = 0; i < COLUMN_COUNT; i++) ny_vector_free(&columns[i].values);
    free(has_value);
    free(edit->ops.items);
    *edit = (ny_catalog_edit){0};
    return code;
}
