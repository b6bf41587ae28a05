/* A hash table from encoded keys to row numbers, filled and probed a batch at a time. */
#pragma once

#include "column/vector.h"

#define NY_NO_ROW UINT32_MAX

/* {.keys.physical = NY_BYTES} is empty. */
typedef struct {
    ny_vector keys;  /* By row. */
    uint64_t *slots; /* 32 bits of hash, then the row plus one; 0 is free. */
    size_t slot_count, used_count;
    NY_ARRAY(uint32_t) hashes;
} ny_key_map;

/* Gives the keys the next row numbers and readies them for ny_key_map_put. Returns the first number. */
uint32_t ny_key_map_append(ny_key_map *map, const ny_vector *keys);
/* Makes the key of row `first + offset`, from the latest append, lead to that row. Returns the row that it led to
 * before, or NY_NO_ROW; with `keep_old` that one stays. */
uint32_t ny_key_map_put(ny_key_map *map, uint32_t first, uint32_t offset, bool keep_old);
/* Writes the row of each key, or NY_NO_ROW. */
void ny_key_map_find(ny_key_map *map, const ny_vector *keys, uint32_t *rows);
size_t ny_key_map_size_bytes(const ny_key_map *map);
void ny_key_map_free(ny_key_map *map); /* Leaves it empty. */
