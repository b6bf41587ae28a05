/* What decodes must encode to the same bytes, and be safe to show and to prune. */
#include "catalog/companion.h"
#include "catalog/tables.h"

static void use_table(const ny_table *table, ny_slice input) {
    ny_buffer out = {0};
    ny_table_encode(table, &out);
    NY_ASSERT(ny_slice_equal(ny_buffer_slice(&out), input));
    for (uint32_t i = 0; i < table->partitioning.range_count; i++)
        ny_table_put_range(&out, table, &table->partitioning.ranges[i]);
    bool *may_match = ny_alloc(table->partitioning.tablet_count);
    ny_partitioning_prune(&table->partitioning, table->schema, &(ny_conjunction){0}, may_match);
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) NY_ASSERT(may_match[i]);
    free(may_match);
    ny_buffer_free(&out);
    ny_status status;
    const ny_table *companion = NULL;
    if (ny_companion_get(table, &companion, &status) == NY_OK) ny_table_release(ny_companion_with_state(companion, 1));
    ny_table_release(companion);
}

static const ny_table *with_holds(const ny_table *table) {
    static const ny_hold holds[] = {{"a", 5, "", ""}, {"b.c", 7, "a cursor", "ann"}};
    ny_table parts = *table;
    parts.holds = holds;
    parts.hold_count = NY_COUNT(holds);
    ny_status status;
    const ny_table *held = NULL;
    NY_ASSERT(ny_table_assemble(&parts, &held, &status) == NY_OK);
    ny_table_release(table);
    return held;
}

static const ny_table *with_tags_and_dropped(const ny_table *table) {
    static const ny_tag tags[] = {{"a", 5}, {"v1.2", 3}};
    ny_table parts = *table;
    parts.tags = tags;
    parts.tag_count = NY_COUNT(tags);
    parts.dropped_micros = 10;
    parts.purge_micros = 20;
    ny_status status;
    const ny_table *dropped = NULL;
    NY_ASSERT(ny_table_assemble(&parts, &dropped, &status) == NY_OK);
    ny_table_release(table);
    return dropped;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const ny_table *table = make_table_with_everything();
    if (size % 2) table = with_holds(table);
    if (size % 3 == 0) table = with_tags_and_dropped(table);
    ny_buffer input = {0};
    ny_table_encode(table, &input);
    ny_table_release(table);
    fuzz_input(data, size, &input);
    ny_status status;
    if (ny_table_decode(ny_buffer_slice(&input), &table, &status) == NY_OK) use_table(table, ny_buffer_slice(&input));
    ny_table_release(table);
    ny_buffer_free(&input);
    return 0;
}
