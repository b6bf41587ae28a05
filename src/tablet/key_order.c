#include "tablet/key_order.h"

#include "tablet/sort.h"

enum {
    NEW_ROWS_MIN = 32,         /* Fewer are quickly searched... */
    COPIES_PER_ROW_MAX = 1024, /* ...and each extension copies the whole order. */
};

static ny_slice key_at(const ny_memtable *memtable, uint32_t place) {
    return ny_vector_bytes(&memtable->keys, memtable->key_order.rows[place]);
}

static uint32_t places_below(const ny_memtable *memtable, ny_slice key, uint32_t low) {
    for (uint32_t high = memtable->key_order.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (ny_key_compare(key_at(memtable, middle), key) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Sorts the rows that come next, and finds where each belongs. Returns their number. */
static uint32_t place_new_rows(const ny_memtable *memtable, uint32_t *rows, uint32_t *places) {
    uint32_t first = memtable->key_order.count, count = NY_MIN(memtable->keys.count - first, NY_BLOCK_ROWS);
    if (count < NY_MIN(NEW_ROWS_MIN + first / COPIES_PER_ROW_MAX, NY_BLOCK_ROWS)) return 0;
    for (uint32_t i = 0; i < count; i++) rows[i] = first + i;
    ny_sort_by_key(&memtable->keys, rows, count);
    for (uint32_t i = 0; i < count; i++)
        places[i] = places_below(memtable, ny_vector_bytes(&memtable->keys, rows[i]), i ? places[i - 1] : 0);
    return count;
}

static uint32_t *merge(const ny_key_order *order, const uint32_t *rows, const uint32_t *places, uint32_t count) {
    uint32_t *merged = ny_alloc(((size_t)order->count + count) * sizeof *merged);
    for (uint32_t i = 0, from = 0; i <= count; i++) {
        uint32_t to = i < count ? places[i] : order->count;
        if (to > from) memcpy(merged + from + i, order->rows + from, (to - from) * sizeof *merged);
        if (i < count) merged[to + i] = rows[i];
        from = to;
    }
    return merged;
}

void ny_key_order_extend(ny_memtable *memtable, ny_rwlock *rows_lock) {
    ny_key_order *order = &memtable->key_order;
    if (atomic_exchange(&order->is_being_extended, true)) return;
    uint32_t rows[NY_BLOCK_ROWS], places[NY_BLOCK_ROWS];
    ny_rwlock_read(rows_lock);
    uint32_t count = place_new_rows(memtable, rows, places);
    ny_rwlock_unlock(rows_lock);
    if (count > 0) {
        ny_budget_charge(memtable->budget, count * sizeof(uint32_t));
        uint32_t *earlier = order->rows, *merged = merge(order, rows, places, count);
        ny_rwlock_write(rows_lock);
        order->rows = merged;
        order->count += count;
        ny_rwlock_unlock(rows_lock);
        free(earlier);
    }
    atomic_store(&order->is_being_extended, false);
}

void ny_key_order_list(const ny_memtable *memtable, uint32_t end, ny_slice start, ny_slice stop, size_t wanted,
                       ny_row_list *rows, ny_buffer *left_out) {
    uint32_t first = places_below(memtable, start, 0);
    for (uint32_t place = first; place < memtable->key_order.count; place++) {
        ny_slice key = key_at(memtable, place);
        if (stop.size && ny_key_compare(key, stop) >= 0) return;
        bool has_enough = rows->count >= wanted || place - first >= wanted + NY_BLOCK_ROWS;
        if (has_enough && place > first && !ny_slice_equal(key, key_at(memtable, place - 1))) {
            ny_put_bytes(left_out, key.data, key.size);
            return;
        }
        if (memtable->key_order.rows[place] < end) NY_PUSH(*rows, memtable->key_order.rows[place]);
    }
}
