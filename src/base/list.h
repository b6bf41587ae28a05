/* Lists in one text, such as "a,b", as flags and parameters give them. Empty items are passed over. */
#pragma once

#include "base/bytes.h"

/* Takes the first item off the list. False if none is left. */
static inline bool ny_list_next(const char **list, const char *separators, ny_slice *item) {
    *list += strspn(*list, separators);
    *item = (ny_slice){(const uint8_t *)*list, strcspn(*list, separators)};
    *list += item->size;
    return item->size > 0;
}

/* Of a list of names, which commas or spaces separate. */
static inline bool ny_list_has(const char *list, const char *name) {
    for (ny_slice item; ny_list_next(&list, ", ", &item);)
        if (ny_slice_equal(item, ny_slice_of(name))) return true;
    return false;
}
