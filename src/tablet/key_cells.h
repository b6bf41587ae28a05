/* A vector for each key column, to read cells into and encode them. */
#pragma once

#include "column/key.h"
#include "column/schema.h"

typedef struct {
    uint32_t count;
    ny_vector *columns;
    const ny_vector **pointers;
    ny_vector keys; /* For the holder to encode into. */
} ny_key_cells;

static inline void ny_key_cells_init(ny_key_cells *cells, const ny_schema *schema) {
    *cells = (ny_key_cells){schema->key_count,
                            NY_NEW_ARRAY(ny_vector, schema->key_count),
                            NY_NEW_ARRAY(const ny_vector *, schema->key_count),
                            {.physical = NY_BYTES}};
    for (uint32_t c = 0; c < cells->count; c++) {
        cells->columns[c].physical = ny_type_physical(schema->columns[c].type);
        cells->pointers[c] = &cells->columns[c];
    }
}

static inline void ny_key_cells_encode(const ny_key_cells *cells, ny_vector *keys) {
    ny_keys_encode(cells->pointers, cells->count, keys);
}

static inline void ny_key_cells_free(ny_key_cells *cells) {
    for (uint32_t c = 0; c < cells->count; c++) ny_vector_free(&cells->columns[c]);
    ny_vector_free(&cells->keys);
    free(cells->columns);
    free((void *)cells->pointers);
}
