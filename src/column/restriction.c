#include "column/restriction.h"

const ny_seen_column *ny_restriction_find(const ny_restriction *restriction, uint32_t column_id) {
    uint32_t low = 0, high = restriction->column_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (restriction->columns[middle].id < column_id) low = middle + 1;
        else high = middle;
    }
    bool is_seen = low < restriction->column_count && restriction->columns[low].id == column_id;
    return is_seen ? &restriction->columns[low] : NULL;
}
