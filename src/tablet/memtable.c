#include "tablet/memtable.h"

#include "base/hash.h"
#include "encoding/kernels.h"
#include "os/prefault.h"
#include "tablet/sort.h"

enum { HASH_RUN = 64 };
enum { PREFAULT_STEP_BYTES = 32 << 10, PREFAULT_FROM_BYTES = 256 << 10 };
#define PREFAULT_BUDGET_BYTES_MIN (64 * NY_MIB)
#define FIRST_EXPECTED_BYTES_MAX (64 * NY_MIB)

ny_memtable *ny_memtable_create(const ny_schema *schema, ny_budget *budget) {
    ny_memtable *memtable = NY_NEW(ny_memtable);
    memtable->refs = 1;
    memtable->budget = budget;
    memtable->schema = ny_schema_retain(schema);
    memtable->columns = NY_NEW_ARRAY(ny_vector, schema->column_count);
    memtable->ranges = NY_NEW_ARRAY(ny_value_range, schema->column_count);
    for (uint32_t c = 0; c < schema->column_count; c++)
        memtable->columns[c].physical = ny_type_physical(schema->columns[c].type);
    memtable->keys.physical = NY_BYTES;
    memtable->born.physical = NY_I64;
    memtable->ascending = true;
    if (budget) memtable->expected_bytes = NY_MIN(budget->limit_bytes / 16, FIRST_EXPECTED_BYTES_MAX);
    return memtable;
}

ny_memtable *ny_memtable_retain(ny_memtable *memtable) {
    if (memtable) ny_refs_take(&memtable->refs);
    return memtable;
}

void ny_memtable_release(ny_memtable *memtable) {
    if (!memtable || !ny_refs_drop(&memtable->refs)) return;
    for (uint32_t c = 0; c < memtable->schema->column_count; c++) ny_vector_free(&memtable->columns[c]);
    ny_vector_free(&memtable->keys);
    ny_vector_free(&memtable->born);
    free(memtable->columns);
    free(memtable->ranges);
    free(memtable->slots);
    free(memtable->earlier.items);
    free(memtable->key_order.rows);
    ny_schema_release(memtable->schema);
    ny_budget_release(memtable->budget, memtable->memory_bytes + memtable->key_order.count * sizeof(uint32_t));
    free(memtable);
}

/* Under a small limit, the pages would make flushes smaller and so merges more frequent. */
static bool prefaults(const ny_memtable *memtable) {
    return memtable->budget && memtable->budget->limit_bytes >= PREFAULT_BUDGET_BYTES_MIN;
}

/* Capacity far beyond the cells has never been touched, and so takes no memory. */
static size_t resident_bytes(const ny_memtable *memtable, const ny_vector *vector) {
    size_t allocated = ny_vector_memory_bytes(vector), used = ny_vector_size_bytes(vector);
    size_t prefaulted = used < PREFAULT_FROM_BYTES || !prefaults(memtable)
                            ? 0
                            : (vector->physical == NY_BYTES ? 4 : 2) * PREFAULT_STEP_BYTES;
    return NY_MIN(allocated, used + NY_MAX(used / 16, prefaulted) + 4 * NY_KIB);
}

/* Keeps between one and two steps ready beyond the end of a buffer that has just grown from `before` to `used`. */
static void prefault_buffer(uint8_t *buffer, size_t before, size_t used, size_t capacity) {
    if (used < PREFAULT_FROM_BYTES || used / PREFAULT_STEP_BYTES == before / PREFAULT_STEP_BYTES) return;
    size_t start = (used / PREFAULT_STEP_BYTES + 1) * PREFAULT_STEP_BYTES;
    if (start < capacity) ny_prefault(buffer + start, NY_MIN(capacity - start, PREFAULT_STEP_BYTES));
}

static void prefault(const ny_memtable *memtable, const ny_vector *vector, size_t first) {
    if (!prefaults(memtable)) return;
    size_t width = vector->physical == NY_BYTES ? sizeof(uint32_t) : ny_physical_width(vector->physical);
    prefault_buffer(vector->values, first * width, vector->count * width, vector->capacity * width);
    if (vector->physical == NY_BYTES)
        prefault_buffer(vector->bytes, ((const uint32_t *)vector->values)[first], ny_vector_bytes_end(vector),
                        vector->bytes_capacity);
}

static void charge_growth(ny_memtable *memtable) {
    size_t bytes = resident_bytes(memtable, &memtable->keys) + resident_bytes(memtable, &memtable->born) +
                   memtable->slot_count * sizeof(uint64_t) + memtable->earlier.capacity * sizeof(uint32_t);
    for (uint32_t c = 0; c < memtable->schema->column_count; c++)
        bytes += resident_bytes(memtable, &memtable->columns[c]);
    ny_budget_charge(memtable->budget, bytes - memtable->memory_bytes);
    memtable->memory_bytes = bytes;
}

static void reserve_times(ny_vector *vector, size_t times) {
    size_t bytes = vector->physical == NY_BYTES ? ny_vector_bytes_end(vector) : 0;
    ny_vector_reserve(vector, (uint32_t)(vector->count * times), bytes * times);
}

/* Growing step by step copies the rows again and again into fresh pages, which cost a bulk load a quarter of its time.
 */
static void reserve_for_a_steady_load(ny_memtable *memtable) {
    if (memtable->expected_bytes == 0 || memtable->memory_bytes < memtable->expected_bytes / 32 + NY_MIB) return;
    size_t times = (memtable->expected_bytes + memtable->expected_bytes / 8) / memtable->memory_bytes;
    memtable->expected_bytes = 0;
    for (uint32_t c = 0; c < memtable->schema->column_count; c++) reserve_times(&memtable->columns[c], times);
    reserve_times(&memtable->keys, times);
    reserve_times(&memtable->born, times);
}

static uint64_t *find_slot(const ny_memtable *memtable, ny_slice key, uint32_t hash) {
    for (uint32_t at = hash;; at++) {
        uint64_t *slot = &memtable->slots[at & (memtable->slot_count - 1)];
        if (*slot == 0) return slot;
        if (*slot >> 32 == hash && ny_slice_equal(ny_vector_bytes(&memtable->keys, (uint32_t)*slot - 1), key))
            return slot;
    }
}

uint32_t ny_memtable_newest_row(const ny_memtable *memtable, ny_slice key, uint64_t hash) {
    return (uint32_t)*find_slot(memtable, key, (uint32_t)hash) - 1; /* An empty slot gives NY_NO_ROW. */
}

static void grow_slots(ny_memtable *memtable) {
    uint32_t slot_count = NY_MAX(memtable->slot_count, 16);
    while (slot_count / 8 * 5 < memtable->keys.count) slot_count *= 2;
    if (slot_count == memtable->slot_count) return;
    uint64_t *slots = NY_NEW_ARRAY(uint64_t, slot_count);
    for (uint32_t i = 0; memtable->slots && i < memtable->slot_count; i++) {
        uint64_t slot = memtable->slots[i];
        if (slot == 0) continue;
        uint32_t at = (uint32_t)(slot >> 32);
        while (slots[at & (slot_count - 1)]) at++;
        slots[at & (slot_count - 1)] = slot;
    }
    free(memtable->slots);
    memtable->slots = slots;
    memtable->slot_count = slot_count;
}

void ny_memtable_build_index(ny_memtable *memtable) {
    uint32_t row_count = memtable->keys.count;
    grow_slots(memtable);
    NY_RESERVE(memtable->earlier, row_count);
    for (uint32_t first = (uint32_t)memtable->earlier.count; first < row_count; first += HASH_RUN) {
        uint32_t hashes[HASH_RUN];
        uint32_t run = NY_MIN(row_count - first, HASH_RUN);
        for (uint32_t i = 0; i < run; i++) {
            hashes[i] = (uint32_t)ny_hash(ny_vector_bytes(&memtable->keys, first + i));
            ny_memtable_prefetch(memtable, hashes[i]);
        }
        for (uint32_t i = 0; i < run; i++) {
            uint64_t *slot = find_slot(memtable, ny_vector_bytes(&memtable->keys, first + i), hashes[i]);
            memtable->earlier.items[first + i] = (uint32_t)*slot - 1;
            *slot = (uint64_t)hashes[i] << 32 | (first + i + 1);
        }
    }
    memtable->earlier.count = row_count;
    charge_growth(memtable);
}

#define WIDEN_BY_CELLS(type)                                                                                           \
    do {                                                                                                               \
        const type *cells = vector->values;                                                                            \
        type min = cells[first], max = cells[first];                                                                   \
        for (size_t row = first; row < vector->count; row++) {                                                         \
            type cell = ny_vector_is_null(vector, (uint32_t)row) ? min : cells[row];                                   \
            if (cell < min) min = cell;                                                                                \
            if (cell > max) max = cell;                                                                                \
        }                                                                                                              \
        ny_range_widen(range, min, max);                                                                               \
    } while (0)

static void widen_by_longs(ny_value_range *range, const int64_t *cells, uint32_t count) {
    int64_t min, max;
    ny_kernels()->bounds(cells, count, &min, &max);
    ny_range_widen(range, min, max);
}

/* Only the first bytes of one-byte codes are worth knowing. */
static void widen_by_strings(ny_value_range *range, const ny_vector *strings, uint32_t first) {
    const uint32_t *offsets = strings->values;
    uint32_t longest = 0;
    for (size_t row = first; row < strings->count; row++) longest = NY_MAX(longest, offsets[row + 1] - offsets[row]);
    uint8_t min = longest > 1 ? 0 : UINT8_MAX, max = longest > 1 ? UINT8_MAX : 0;
    size_t start = offsets[first], end = offsets[strings->count];
    if (longest <= 1 && end - start < strings->count - first) min = 0; /* One is empty. */
    for (size_t at = start; longest <= 1 && at < end; at++) {
        min = NY_MIN(min, strings->bytes[at]);
        max = NY_MAX(max, strings->bytes[at]);
    }
    ny_range_add_strings(range, min, max, longest);
}

static void widen_by_rows(ny_value_range *range, const ny_vector *source, uint32_t first) {
    const ny_vector copy = *source, *vector = &copy; /* A local, so that the loops keep it in registers. */
    for (uint32_t row = first; vector->has_nulls && !range->has_nulls && row < vector->count; row++)
        range->has_nulls = ny_vector_is_null(vector, row);
    while (first < vector->count && ny_vector_is_null(vector, first)) first++;
    if (first == vector->count) return;
    switch (vector->physical) {
    case NY_I8: WIDEN_BY_CELLS(int8_t); break;
    case NY_I16: WIDEN_BY_CELLS(int16_t); break;
    case NY_I32: WIDEN_BY_CELLS(int32_t); break;
    case NY_I64:
        if (vector->has_nulls) WIDEN_BY_CELLS(int64_t);
        else widen_by_longs(range, (const int64_t *)vector->values + first, vector->count - first);
        break;
    case NY_I128: WIDEN_BY_CELLS(ny_int128); break;
    case NY_BYTES: widen_by_strings(range, vector, first); break;
    default: break;
    }
}

static void append_rows(ny_vector *vector, const ny_vector *source, const uint32_t *rows, uint32_t count) {
    if (rows[count - 1] - rows[0] == count - 1) ny_vector_append_range(vector, source, rows[0], count);
    else ny_vector_append_rows(vector, source, rows, count);
}

static void append_column(ny_vector *vector, const ny_batch_column *column, ny_value unset, const uint32_t *rows,
                          uint32_t count) {
    if (!column) {
        ny_vector_append_repeated(vector, unset, count);
    } else if (!column->set) {
        append_rows(vector, &column->values, rows, count);
    } else {
        for (uint32_t first = 0, end = 0; first < count; first = end) {
            bool set = ny_bit(column->set, rows[first]);
            while (end < count && ny_bit(column->set, rows[end]) == set) end++;
            if (set) append_rows(vector, &column->values, rows + first, end - first);
            else ny_vector_append_repeated(vector, unset, end - first);
        }
    }
}

void ny_memtable_append(ny_memtable *memtable, const ny_schema *schema, const ny_batch_column *const *columns,
                        const ny_vector *keys, const uint32_t *rows, uint32_t count, ny_timestamp born) {
    if (count == 0) return;
    reserve_for_a_steady_load(memtable);
    uint32_t first = memtable->keys.count;
    for (uint32_t c = 0; c < schema->column_count; c++) {
        append_column(&memtable->columns[c], columns[c], ny_column_write_default(&schema->columns[c]), rows, count);
        widen_by_rows(&memtable->ranges[c], &memtable->columns[c], first);
        prefault(memtable, &memtable->columns[c], first);
    }
    append_rows(&memtable->keys, keys, rows, count);
    ny_vector_append_repeated(&memtable->born, (ny_value){.integer = born}, count);
    prefault(memtable, &memtable->keys, first);
    prefault(memtable, &memtable->born, first);
    for (uint32_t row = NY_MAX(first, 1); row < first + count && memtable->ascending; row++)
        memtable->ascending =
            ny_key_compare(ny_vector_bytes(&memtable->keys, row - 1), ny_vector_bytes(&memtable->keys, row)) < 0;
    if (memtable->slots || !memtable->ascending) ny_memtable_build_index(memtable);
    else charge_growth(memtable);
}

bool ny_memtable_may_hold(const ny_memtable *memtable, ny_slice lowest, ny_slice highest) {
    const ny_vector *keys = &memtable->keys;
    if (keys->count == 0) return false;
    return !memtable->ascending || (ny_key_compare(highest, ny_vector_bytes(keys, 0)) >= 0 &&
                                    ny_key_compare(lowest, ny_vector_bytes(keys, keys->count - 1)) <= 0);
}

uint32_t ny_memtable_rows_born_before(const ny_memtable *memtable, ny_timestamp snapshot) {
    const ny_timestamp *born = memtable->born.values;
    uint32_t low = 0, high = memtable->born.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (born[middle] < snapshot) low = middle + 1;
        else high = middle;
    }
    return low;
}

static uint32_t rows_below_key(const ny_memtable *memtable, ny_slice key, uint32_t low, uint32_t high) {
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (ny_key_compare(ny_vector_bytes(&memtable->keys, middle), key) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

void ny_memtable_bound_rows(const ny_memtable *memtable, ny_timestamp snapshot, ny_slice start, ny_slice stop,
                            bool is_point, uint32_t *first, uint32_t *end) {
    *first = 0;
    *end = ny_memtable_rows_born_before(memtable, snapshot);
    if (memtable->ascending) {
        *first = rows_below_key(memtable, start, 0, *end);
        if (stop.size) *end = rows_below_key(memtable, stop, *first, *end);
    } else if (is_point) {
        uint32_t row = ny_memtable_newest_row(memtable, start, ny_hash(start));
        while (row != NY_NO_ROW && row >= *end) row = memtable->earlier.items[row];
        *first = row == NY_NO_ROW ? 0 : row;
        *end = row == NY_NO_ROW ? 0 : row + 1;
    }
}
