#include "catalog/dropped.h"

#include "catalog/companion.h"
#include "catalog/draft.h"

enum { MICROS_PER_SECOND = 1000000 };

ny_code ny_table_as_dropped(const ny_table *table, int64_t now_micros, int64_t usual_age_micros, const ny_table **out,
                            ny_status *status) {
    *out = NULL;
    if (table->is_changes) return ny_companion_refuse(table->name, status);
    int64_t own_age_sec = table->settings.history_max_age_sec;
    int64_t age_micros = own_age_sec < 0 ? usual_age_micros : own_age_sec * MICROS_PER_SECOND;
    if (age_micros <= 0) return NY_OK;
    ny_draft draft = ny_draft_of(table);
    draft.dropped_micros = NY_MAX(now_micros, 1);
    draft.purge_micros = draft.dropped_micros + NY_MIN(age_micros, INT64_MAX - draft.dropped_micros);
    draft.schema_version++;
    ny_code code = ny_draft_finish(&draft, (ny_id_source){0}, out, status);
    ny_draft_free(&draft);
    return code;
}

ny_code ny_table_as_recalled(const ny_table *table, const char *name, const ny_table **out, ny_status *status) {
    *out = NULL;
    if (table->is_changes) return ny_companion_refuse(table->name, status);
    ny_draft draft = ny_draft_of(table);
    draft.dropped_micros = draft.purge_micros = 0;
    if (name) draft.name = name;
    ny_code code = ny_draft_finish(&draft, (ny_id_source){0}, out, status);
    ny_draft_free(&draft);
    return code;
}

bool ny_table_change_lets_go(const ny_table *before, const ny_table *after) {
    if (!before || !after) return !after;
    return after->hold_count < before->hold_count || after->tag_count < before->tag_count ||
           (after->dropped_micros && !before->dropped_micros);
}

const char *ny_table_label(const ny_table *table, ny_arena *arena) {
    if (!table->dropped_micros) return table->name;
    char *text = ny_format("%s$dropped", table->name);
    const char *label = ny_arena_text(arena, text, strlen(text));
    free(text);
    return label;
}
