#include "tablet/deltas.h"

ny_deltas *ny_deltas_create(ny_budget *budget) {
    ny_deltas *deltas = NY_NEW(ny_deltas);
    deltas->refs = 1;
    deltas->budget = budget;
    return deltas;
}

ny_deltas *ny_deltas_retain(ny_deltas *deltas) {
    if (deltas) ny_refs_take(&deltas->refs);
    return deltas;
}

void ny_deltas_release(ny_deltas *deltas) {
    if (!deltas || !ny_refs_drop(&deltas->refs)) return;
    for (size_t c = 0; c < deltas->columns.count; c++) {
        ny_delta_column *column = &deltas->columns.items[c];
        for (size_t b = 0; b < column->blocks.count; b++) free(column->blocks.items[b].items);
        free(column->blocks.items);
        free(column->earlier.items);
    }
    free(deltas->columns.items);
    free(deltas->dead.items);
    ny_arena_free(&deltas->arena);
    ny_budget_release(deltas->budget, deltas->memory_bytes);
    free(deltas);
}

static void charge(ny_deltas *deltas, size_t bytes) {
    deltas->memory_bytes += bytes;
    ny_budget_charge(deltas->budget, bytes);
}

/* Lengthens an array with zeros. */
static void *extend(ny_deltas *deltas, void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size) {
    if (wanted > *capacity || !items) {
        size_t before = *capacity;
        items = ny_array_grow(items, capacity, wanted, item_size);
        charge(deltas, (*capacity - before) * item_size);
    }
    memset((uint8_t *)items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return items;
}
#define EXTEND(deltas, array, wanted)                                                                                  \
    ((array).items = extend(deltas, (array).items, &(array).count, &(array).capacity, wanted, sizeof *(array).items))

static size_t column_place(const ny_deltas *deltas, uint32_t id) {
    size_t low = 0, high = deltas->columns.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (deltas->columns.items[middle].id < id) low = middle + 1;
        else high = middle;
    }
    return low;
}

const ny_delta_column *ny_deltas_column(const ny_deltas *deltas, uint32_t id) {
    if (!deltas) return NULL;
    size_t at = column_place(deltas, id);
    return at < deltas->columns.count && deltas->columns.items[at].id == id ? &deltas->columns.items[at] : NULL;
}

static ny_delta_column *writable_column(ny_deltas *deltas, uint32_t id, uint32_t generation) {
    size_t at = column_place(deltas, id), count = deltas->columns.count;
    if (at == count || deltas->columns.items[at].id != id) {
        EXTEND(deltas, deltas->columns, count + 1);
        ny_delta_column *columns = deltas->columns.items;
        memmove(columns + at + 1, columns + at, (count - at) * sizeof *columns);
        columns[at] = (ny_delta_column){.id = id, .generation = generation};
    }
    ny_delta_column *column = &deltas->columns.items[at];
    if (column->generation != generation) {
        if (!NY_PLANTED("patches_forget_their_type"))
            NY_PUSH(column->earlier, (ny_delta_generation_end){column->generation, column->newest, column->range});
        column->generation = generation;
        column->range = (ny_value_range){0};
    }
    return column;
}

static const uint8_t *keep_cell(ny_deltas *deltas, ny_physical physical, const ny_value *value) {
    size_t before = deltas->arena.total_bytes;
    uint8_t *cell;
    if (physical == NY_I128) {
        cell = ny_arena_copy(&deltas->arena, &value->integer, sizeof value->integer);
    } else {
        uint32_t size = (uint32_t)value->bytes.size;
        cell = ny_arena_alloc(&deltas->arena, sizeof size + size);
        memcpy(cell, &size, sizeof size);
        if (size) memcpy(cell + sizeof size, value->bytes.data, size);
    }
    if (deltas->arena.total_bytes != before) charge(deltas, deltas->arena.total_bytes - before);
    return cell;
}

static void grow_block(ny_deltas *deltas, ny_delta_block *block) {
    size_t capacity = block->capacity, item_bytes = sizeof(ny_delta) + sizeof(uint16_t);
    block->items = ny_array_grow(block->items, &capacity, capacity + 1, item_bytes);
    memmove(block->items + capacity, ny_delta_offsets(*block), block->count * sizeof(uint16_t));
    charge(deltas, (capacity - block->capacity) * item_bytes);
    block->capacity = (uint32_t)capacity;
}

void ny_deltas_patch(ny_deltas *deltas, const ny_column *patched, ny_physical physical, uint32_t row,
                     ny_timestamp timestamp, ny_value value) {
    ny_delta_column *column = writable_column(deltas, patched->id, patched->generation);
    if (row / NY_BLOCK_ROWS >= column->blocks.count) EXTEND(deltas, column->blocks, row / NY_BLOCK_ROWS + 1);
    ny_delta_block *block = &column->blocks.items[row / NY_BLOCK_ROWS];
    if (block->count == block->capacity) grow_block(deltas, block);
    ny_delta_offsets(*block)[block->count] = row % NY_BLOCK_ROWS;
    ny_delta *delta = &block->items[block->count++];
    *delta = (ny_delta){.stamp = timestamp << 1 | value.is_null};
    if (timestamp < block->newest && !NY_PLANTED("moved_deltas_taken_as_ordered")) block->shuffled_count = block->count;
    block->newest = NY_MAX(block->newest, timestamp);
    column->newest = NY_MAX(column->newest, timestamp);
    column->count++;
    ny_range_add_value(&column->range, physical, value);
    if (value.is_null) return;
    if (physical == NY_BYTES || physical == NY_I128) {
        delta->bytes = keep_cell(deltas, physical, &value);
    } else if (physical == NY_F32) {
        memcpy(&delta->bits, &value.f32, sizeof value.f32);
    } else if (physical == NY_F64) {
        memcpy(&delta->bits, &value.f64, sizeof value.f64);
    } else {
        delta->bits = (uint64_t)value.integer;
    }
}

void ny_deltas_note_dead(ny_deltas *deltas, uint32_t row) {
    if (row / 64 >= deltas->dead.count) EXTEND(deltas, deltas->dead, row / 64 + 1);
    ny_bit_set(deltas->dead.items, row);
}

void ny_deltas_kill(ny_deltas *deltas, uint32_t row, ny_timestamp timestamp) {
    ny_deltas_patch(deltas, &ny_died_column, NY_I64, row, timestamp, (ny_value){.is_null = true});
    ny_deltas_note_dead(deltas, row);
}

uint32_t ny_delta_block_first_since(ny_delta_block block, ny_timestamp timestamp) {
    if (timestamp > block.newest) return block.count;
    uint32_t low = block.shuffled_count, high = block.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (ny_delta_timestamp(&block.items[middle]) < timestamp) low = middle + 1;
        else high = middle;
    }
    return low;
}

ny_value ny_delta_value(const ny_delta *delta, ny_physical physical) {
    ny_value value = {.is_null = delta->stamp & 1};
    if (value.is_null) return value;
    if (physical == NY_BYTES)
        value.bytes = (ny_slice){delta->bytes + sizeof(uint32_t), *(const uint32_t *)delta->bytes};
    else if (physical == NY_I128) memcpy(&value.integer, delta->bytes, sizeof value.integer);
    else if (physical == NY_F32) memcpy(&value.f32, &delta->bits, sizeof value.f32);
    else if (physical == NY_F64) memcpy(&value.f64, &delta->bits, sizeof value.f64);
    else value.integer = (int64_t)delta->bits;
    return value;
}

void ny_deltas_append_values(const ny_delta *items, const uint32_t *picks, uint32_t count, ny_vector *out) {
    size_t width = ny_physical_width(out->physical);
    if (width == 0 || width > sizeof(uint64_t)) {
        for (uint32_t i = 0; i < count; i++)
            ny_vector_append_value(out, ny_delta_value(&items[picks[i]], out->physical));
        return;
    }
    if (count == 0) return;
    ny_vector_reserve(out, count, 0);
    uint8_t *cells = (uint8_t *)out->values + out->count * width;
    bool any_null = out->has_nulls;
    for (uint32_t i = 0; i < count; i++) {
        memcpy(cells + i * width, &items[picks[i]].bits,
               sizeof(uint64_t)); /* The excess lands in the vector's slack. */
        any_null |= items[picks[i]].stamp & 1;
    }
    if (any_null) {
        uint64_t *validity = ny_vector_track_nulls(out);
        for (uint32_t i = 0; i < count; i++) ny_bit_put(validity, out->count + i, !(items[picks[i]].stamp & 1));
    }
    out->count += count;
}
