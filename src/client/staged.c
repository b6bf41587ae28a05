#include "client/staged.h"

/* The place of the first tablet that is not below `id`. */
static size_t place_of(const ny_staged *staged, const ny_id *id) {
    size_t low = 0, high = staged->tablets.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(staged->tablets.items[middle].tablet_id.text, id->text) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

static bool is_at(const ny_staged *staged, size_t place, const ny_id *id) {
    return place < staged->tablets.count && ny_id_equal(&staged->tablets.items[place].tablet_id, id);
}

void ny_staged_note(ny_staged *staged, const ny_id *tablet_id, ny_timestamp timestamp) {
    size_t place = place_of(staged, tablet_id);
    if (!is_at(staged, place, tablet_id)) {
        NY_PUSH(staged->tablets, (ny_staged_tablet){0});
        ny_staged_tablet *at = &staged->tablets.items[place];
        memmove(at + 1, at, (staged->tablets.count - 1 - place) * sizeof *at);
        *at = (ny_staged_tablet){.tablet_id = *tablet_id};
    }
    staged->tablets.items[place].latest = NY_MAX(staged->tablets.items[place].latest, timestamp);
}

ny_timestamp ny_staged_latest(const ny_staged *staged, const ny_id *tablet_id) {
    size_t place = staged ? place_of(staged, tablet_id) : 0;
    return staged && is_at(staged, place, tablet_id) ? staged->tablets.items[place].latest : 0;
}

ny_timestamp ny_staged_latest_in_table(const ny_staged *staged, const ny_table *table) {
    ny_timestamp latest = 0;
    for (uint32_t i = 0; staged && i < table->partitioning.tablet_count; i++)
        latest = NY_MAX(latest, ny_staged_latest(staged, &table->tablet_ids[i]));
    return latest;
}

bool ny_staged_touches(const ny_staged *staged, const ny_table *table) {
    return ny_staged_latest_in_table(staged, table) != 0;
}
