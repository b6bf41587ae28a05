/* The unflushed deaths and patches of one rowset or memtable, by column and block. A death is a patch of the column
 * NY_DIED_ID that has no value. The writer adds to them under the home's rows_lock. */
#pragma once

#include "tablet/files.h"
#include "tablet/value_range.h"

typedef struct {
    uint64_t stamp; /* The timestamp, doubled, plus one for NULL. */
    union {
        uint64_t bits;        /* A cell of up to 8 bytes. */
        const uint8_t *bytes; /* A wider one, in the arena. A string's u32 size goes first. */
    };
} ny_delta;
static inline ny_timestamp ny_delta_timestamp(const ny_delta *delta) {
    return delta->stamp >> 1;
}

/* The changes of any one row are in time order. */
typedef struct {
    ny_delta *items;
    uint32_t count, capacity;
    uint32_t shuffled_count; /* A job moved these first ones here. The others are no earlier, and in time order. */
    ny_timestamp newest;
} ny_delta_block;
/* Each item's row in the block. They lie together after the items, because a selective scan reads little else. */
static inline uint16_t *ny_delta_offsets(ny_delta_block block) {
    return block.items ? (uint16_t *)(block.items + block.capacity) : NULL;
}

/* The patches that a column got before its type changed: those up to `newest` that no earlier one of these has. */
typedef struct {
    uint32_t generation;
    ny_timestamp newest;
    ny_value_range range;
} ny_delta_generation_end;

typedef struct {
    uint32_t id;
    uint32_t generation; /* This and `range` are of the patches after the `earlier` ones. */
    NY_ARRAY(ny_delta_generation_end) earlier;
    NY_ARRAY(ny_delta_block) blocks;
    ny_value_range range;
    uint64_t count;
    ny_timestamp newest;
} ny_delta_column;

typedef struct {
    ny_refs refs;
    ny_budget *budget;
    NY_ARRAY(ny_delta_column) columns; /* By id. */
    ny_arena arena;
    size_t memory_bytes;
    /* The writer's alone: every dead row, flushed or not. It ends with these deltas, so a flush frees it. */
    bool knows_the_dead;
    NY_ARRAY(uint64_t) dead;
} ny_deltas;

ny_deltas *ny_deltas_create(ny_budget *budget);
ny_deltas *ny_deltas_retain(ny_deltas *deltas); /* Both accept NULL. */
void ny_deltas_release(ny_deltas *deltas);

/* `physical` is the column's. */
void ny_deltas_patch(ny_deltas *deltas, const ny_column *patched, ny_physical physical, uint32_t row,
                     ny_timestamp timestamp, ny_value value);
void ny_deltas_kill(ny_deltas *deltas, uint32_t row, ny_timestamp timestamp);
void ny_deltas_note_dead(ny_deltas *deltas, uint32_t row);
static inline bool ny_deltas_is_dead(const ny_deltas *deltas, uint32_t row) {
    return row / 64 < deltas->dead.count && ny_bit(deltas->dead.items, row);
}

const ny_delta_column *ny_deltas_column(const ny_deltas *deltas, uint32_t id); /* NULL if none; accepts NULL. */
static inline ny_delta_block ny_delta_column_block(const ny_delta_column *column, uint32_t block) {
    return column && block < column->blocks.count ? column->blocks.items[block] : (ny_delta_block){0};
}
/* The first of the items in time order that is not before `timestamp`. */
uint32_t ny_delta_block_first_since(ny_delta_block block, ny_timestamp timestamp);
ny_value ny_delta_value(const ny_delta *delta, ny_physical physical);
/* Appends the values of items[picks[i]]. */
void ny_deltas_append_values(const ny_delta *items, const uint32_t *picks, uint32_t count, ny_vector *out);
