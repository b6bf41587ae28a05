#include "sql/import/key_map.h"

#include "base/hash.h"

enum { PREFETCH_DISTANCE = 8 };

static size_t home_of(const ny_key_map *map, uint32_t hash) {
    return hash & (map->slot_count - 1);
}

static void make_room(ny_key_map *map, size_t more) {
    size_t old_count = map->slot_count;
    uint64_t *old_slots = map->slots;
    map->slot_count = NY_MAX(old_count, 64);
    while (map->slot_count < 2 * (map->used_count + more)) map->slot_count *= 2;
    if (map->slot_count == old_count) return;
    map->slots = NY_NEW_ARRAY(uint64_t, map->slot_count);
    for (size_t i = 0; i < old_count; i++) {
        if (!old_slots[i]) continue;
        size_t at = home_of(map, (uint32_t)(old_slots[i] >> 32));
        while (map->slots[at]) at = (at + 1) & (map->slot_count - 1);
        map->slots[at] = old_slots[i];
    }
    free(old_slots);
}

static void hash_keys(ny_key_map *map, const ny_vector *keys) {
    NY_RESERVE(map->hashes, keys->count);
    map->hashes.count = keys->count;
    for (uint32_t i = 0; i < keys->count; i++) map->hashes.items[i] = (uint32_t)ny_hash(ny_vector_bytes(keys, i));
}

/* The slot of the key whose hash is at `offset`, or the free one where it belongs. */
static uint64_t *find_slot(const ny_key_map *map, ny_slice key, uint32_t offset) {
    if (offset + PREFETCH_DISTANCE < map->hashes.count)
        __builtin_prefetch(&map->slots[home_of(map, map->hashes.items[offset + PREFETCH_DISTANCE])]);
    uint32_t hash = map->hashes.items[offset];
    for (size_t at = home_of(map, hash);; at = (at + 1) & (map->slot_count - 1)) {
        uint64_t slot = map->slots[at];
        if (!slot || (slot >> 32 == hash && ny_slice_equal(key, ny_vector_bytes(&map->keys, (uint32_t)slot - 1))))
            return &map->slots[at];
    }
}

uint32_t ny_key_map_append(ny_key_map *map, const ny_vector *keys) {
    uint32_t first = map->keys.count;
    ny_vector_append_range(&map->keys, keys, 0, keys->count);
    make_room(map, keys->count);
    hash_keys(map, keys);
    return first;
}

uint32_t ny_key_map_put(ny_key_map *map, uint32_t first, uint32_t offset, bool keep_old) {
    uint64_t *slot = find_slot(map, ny_vector_bytes(&map->keys, first + offset), offset);
    uint32_t old_row = (uint32_t)*slot - 1;
    if (old_row == NY_NO_ROW) map->used_count++;
    if (old_row == NY_NO_ROW || !keep_old) *slot = (uint64_t)map->hashes.items[offset] << 32 | (first + offset + 1);
    return old_row;
}

void ny_key_map_find(ny_key_map *map, const ny_vector *keys, uint32_t *rows) {
    make_room(map, 0);
    hash_keys(map, keys);
    for (uint32_t i = 0; i < keys->count; i++) rows[i] = (uint32_t)*find_slot(map, ny_vector_bytes(keys, i), i) - 1;
}

size_t ny_key_map_size_bytes(const ny_key_map *map) {
    return ny_vector_size_bytes(&map->keys) + map->slot_count * sizeof(uint64_t);
}

void ny_key_map_free(ny_key_map *map) {
    ny_vector_free(&map->keys);
    free(map->slots);
    free(map->hashes.items);
    *map = (ny_key_map){.keys.physical = NY_BYTES};
}
