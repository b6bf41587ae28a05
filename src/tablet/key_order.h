/* The first rows of a memtable by key, which spares a scan for a few rows the search of them all. Such scans make it as
 * they go, so writes pay nothing for it. */
#pragma once

#include "tablet/memtable.h"

typedef NY_ARRAY(uint32_t) ny_row_list;

/* Orders up to a block of further rows, if there are enough of them. The caller does not hold the lock. */
void ny_key_order_extend(ny_memtable *memtable, ny_rwlock *rows_lock);

/* With the rows_lock. Of the ordered rows below `end`, lists about `wanted`: those with the lowest keys from `start`
 * on, and below `stop` unless that is empty. If it leaves any out, `left_out` gets a key that parts them from the list.
 */
void ny_key_order_list(const ny_memtable *memtable, uint32_t end, ny_slice start, ny_slice stop, size_t wanted,
                       ny_row_list *rows, ny_buffer *left_out);
