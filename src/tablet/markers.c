/* Markers in memory. */
#include "tablet/markers.h"

#include "tablet/state.h"

static ny_memtable *create_memtable(ny_budget *budget) {
    const ny_column sequence = {.name = "sequence", .type = ny_type_decimal(38, 0)};
    const ny_schema *schema = NULL;
    ny_status status;
    ny_code code = ny_schema_create(&(ny_schema){0, 1, 1, &sequence}, &schema, &status);
    NY_ASSERT(code == NY_OK);
    ny_memtable *memtable = ny_memtable_create(schema, budget);
    ny_schema_release(schema);
    return memtable;
}

/* No scan reads markers, so this takes no lock. */
void ny_markers_add(ny_tablet *tablet, const ny_vector *keys, const ny_sequence *sequences, const uint32_t *rows,
                    uint32_t count, ny_timestamp timestamp) {
    if (count == 0) return;
    if (!tablet->markers) tablet->markers = create_memtable(tablet->home->env.budget);
    const ny_batch_column column = {.values = {.physical = NY_I128, .count = keys->count, .values = (void *)sequences}};
    const ny_batch_column *columns[] = {&column};
    ny_memtable_append(tablet->markers, tablet->markers->schema, columns, keys, rows, count, timestamp);
}

ny_timestamp ny_markers_oldest_flushed(const ny_manifest *manifest) {
    ny_timestamp oldest = NY_TIMESTAMP_MAX;
    for (size_t i = 0; i < manifest->marker_runs.count; i++)
        oldest = NY_MIN(oldest, manifest->marker_runs.items[i]->facts.first_born);
    return oldest;
}

ny_timestamp ny_markers_oldest(const ny_tablet *tablet) {
    const ny_memtable *older = tablet->frozen_markers ? tablet->frozen_markers : tablet->markers;
    ny_timestamp oldest = tablet->oldest_flushed_marker;
    if (older) oldest = NY_MIN(oldest, *(const ny_timestamp *)older->born.values);
    return NY_MAX(oldest, tablet->stats.forgotten_below);
}
