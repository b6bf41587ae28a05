/* A set of structs that begin with an ny_id, found by it. It does not own them. All zeros is empty. */
#pragma once

#include "base/id.h"

typedef struct {
    void **items; /* In an order that depends only on the calls made. A removal moves the last into the gap. */
    size_t count, capacity;
    uint32_t *slots; /* A place in `items`, plus one. */
    size_t slot_count;
} ny_id_map;

void *ny_id_map_find(const ny_id_map *map, const ny_id *id); /* Or NULL. */
void ny_id_map_add(ny_id_map *map, void *item);              /* Its id is new. */
void ny_id_map_remove(ny_id_map *map, const void *item);
void ny_id_map_free(ny_id_map *map);
