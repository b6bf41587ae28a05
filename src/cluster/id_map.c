#include "cluster/id_map.h"

#include "base/hash.h"

static size_t home_of(const ny_id_map *map, const ny_id *id) {
    return ny_hash(ny_slice_of(id->text)) & (map->slot_count - 1);
}

/* The id's slot, or the empty one where it belongs. */
static size_t slot_of(const ny_id_map *map, const ny_id *id) {
    size_t at = home_of(map, id);
    while (map->slots[at] && !ny_id_equal(map->items[map->slots[at] - 1], id)) at = (at + 1) & (map->slot_count - 1);
    return at;
}

void *ny_id_map_find(const ny_id_map *map, const ny_id *id) {
    uint32_t place = map->count ? map->slots[slot_of(map, id)] : 0;
    return place ? map->items[place - 1] : NULL;
}

void ny_id_map_add(ny_id_map *map, void *item) {
    if (2 * (map->count + 1) > map->slot_count) {
        free(map->slots);
        map->slot_count = NY_MAX(2 * map->slot_count, 16);
        map->slots = NY_NEW_ARRAY(uint32_t, map->slot_count);
        for (size_t i = 0; i < map->count; i++) map->slots[slot_of(map, map->items[i])] = (uint32_t)i + 1;
    }
    size_t at = slot_of(map, item);
    NY_ASSERT(map->slots[at] == 0);
    NY_PUSH(*map, item);
    map->slots[at] = (uint32_t)map->count;
}

void ny_id_map_remove(ny_id_map *map, const void *item) {
    size_t mask = map->slot_count - 1, gap = slot_of(map, item);
    uint32_t place = map->slots[gap];
    NY_ASSERT(place != 0);
    void *last = map->items[map->count - 1];
    map->slots[slot_of(map, last)] = place;
    map->items[place - 1] = last;
    map->count--;
    /* Whatever was pushed past the gap moves back into it. */
    for (size_t at = (gap + 1) & mask; map->slots[at]; at = (at + 1) & mask) {
        size_t home = home_of(map, map->items[map->slots[at] - 1]);
        if (((at - home) & mask) < ((at - gap) & mask)) continue;
        map->slots[gap] = map->slots[at];
        gap = at;
    }
    map->slots[gap] = 0;
}

void ny_id_map_free(ny_id_map *map) {
    free(map->items);
    free(map->slots);
    *map = (ny_id_map){0};
}
