#include "tablet/sequences.h"

#include "tablet/state.h"

#define WIDEN(type)                                                                                                    \
    for (uint32_t row = 0; row < cells->count; row++) out[row] = ((const type *)cells->values)[row]

void ny_sequences_widen(const ny_vector *cells, ny_sequence *out) {
    switch (cells->physical) {
    case NY_I8: WIDEN(int8_t); break; // NOLINT(bugprone-signed-char-misuse,cert-str34-c): they are numbers.
    case NY_I16: WIDEN(int16_t); break;
    case NY_I32: WIDEN(int32_t); break;
    case NY_I64: WIDEN(int64_t); break;
    default: memcpy(out, cells->values, cells->count * sizeof *out);
    }
    for (uint32_t row = 0; cells->has_nulls && row < cells->count; row++)
        if (!ny_bit(cells->validity, row)) out[row] = NY_SEQUENCE_NULL;
}

ny_code ny_sequences_read_rows(const ny_sorted_places *places, const ny_column *column, ny_sequence *out,
                               ny_status *status) {
    if (places->count == 0) return NY_OK;
    ny_vector cells = {.physical = ny_type_physical(column->type)};
    ny_code code = ny_places_read(places, column, &cells, status);
    ny_sequence *widened = ny_alloc(places->count * sizeof *widened);
    if (code == NY_OK) ny_sequences_widen(&cells, widened);
    for (uint32_t i = 0; i < places->count && code == NY_OK; i++) out[places->entries[i].index] = widened[i];
    ny_vector_free(&cells);
    free(widened);
    return code;
}

/* A key without a row gets NY_SEQUENCE_NULL. */
static ny_code read_places(const ny_tablet *tablet, const ny_column *column, const ny_place *places, uint32_t key_count,
                           uint32_t *live_count, ny_sequence *out, ny_status *status) {
    for (uint32_t k = 0; k < key_count; k++) out[k] = NY_SEQUENCE_NULL;
    ny_sorted_places live = ny_places_sort(tablet->home, tablet->view, places, key_count);
    ny_code code = ny_sequences_read_rows(&live, column, out, status);
    *live_count = live.count;
    free(live.entries);
    return code;
}

ny_code ny_sequences_read(const ny_tablet *tablet, const ny_probe_keys *keys, const ny_place *places, ny_sequence *out,
                          ny_status *status) {
    uint32_t live_count;
    ny_code code =
        read_places(tablet, ny_schema_sequence(tablet->view->schema), places, keys->count, &live_count, out, status);
    return code == NY_OK && live_count < keys->count ? ny_probe_markers(tablet, keys, places, out, status) : code;
}

ny_code ny_places_keep_expired(const ny_tablet *tablet, ny_batch_expiry expiry, ny_place *places, uint32_t key_count,
                               ny_status *status) {
    if (NY_PLANTED("renewed_rows_expire")) return NY_OK;
    const ny_schema *schema = tablet->view->schema;
    ny_sequence *times = ny_alloc(key_count * sizeof *times);
    ny_code code = read_places(tablet, &schema->columns[ny_schema_find_id(schema, expiry.column_id)], places, key_count,
                               &(uint32_t){0}, times, status);
    for (uint32_t k = 0; k < key_count; k++)
        if (times[k] == NY_SEQUENCE_NULL || times[k] >= expiry.below) places[k] = (ny_place){0};
    free(times);
    return code;
}
