#include "catalog/tables.h"

static void next_id(void *context, uint8_t bytes[NY_ID_CHARS / 2]) {
    uint64_t number = ++*(uint64_t *)context;
    memset(bytes, 0xaf, NY_ID_CHARS / 2);
    memcpy(bytes, &number, sizeof number);
}

ny_id_source counting_ids(void) {
    static uint64_t count;
    return (ny_id_source){next_id, &count};
}

ny_table_spec abc_spec(const char *const *range_columns, uint32_t range_column_count) {
    static const ny_column columns[] = {{.name = "a", .type = {.kind = NY_INT32}},
                                        {.name = "b", .type = {.kind = NY_STRING}},
                                        {.name = "c", .type = {.kind = NY_STRING}},
                                        {.name = "v", .type = {.kind = NY_INT64}, .nullable = true}};
    return (ny_table_spec){.name = "t",
                           .columns = columns,
                           .column_count = NY_COUNT(columns),
                           .key_count = 3,
                           .range_columns = range_columns,
                           .range_column_count = range_column_count};
}

const ny_table *make_table(const ny_table_spec *spec) {
    const ny_table *table = NULL;
    ny_status status;
    assert_ok(ny_table_create(spec, counting_ids(), 1234, &table, &status));
    return table;
}

const ny_table *make_table_with_everything(void) {
    ny_table_spec spec = abc_spec(NAMES("b", "a"), 2);
    spec.owner = "ada";
    spec.comment = "readings";
    spec.replica_count = 3;
    spec.properties = (ny_property[]){{"team", "ops"}, {NY_PROPERTY_HISTORY_AGE, "60"}};
    spec.hashes = &HASH(2, 42, "c", "a");
    spec.ranges = (ny_range_spec[]){{.upper = EXCLUSIVE(STRING("m\0"), INTEGER(5))},
                                    {.lower = INCLUSIVE(STRING("x"), INTEGER(0)),
                                     .has_own_hash = true,
                                     .hashes = &HASH(3, 0, "b"),
                                     .hash_count = 1}};
    spec.hash_count = 1;
    spec.property_count = spec.range_count = 2;
    return make_table(&spec);
}

void assert_ranges(const ny_table *table, const char *wanted) {
    ny_buffer text = {0};
    for (uint32_t i = 0; i < table->partitioning.range_count; i++) {
        if (i > 0) ny_put_text(&text, "; ");
        ny_table_put_range(&text, table, &table->partitioning.ranges[i]);
    }
    assert_string_equal(ny_buffer_text(&text), wanted);
    ny_buffer_free(&text);
}
