/* Cuts a stream of bytes into frames. Its memory follows the bytes that came, not the size that was claimed. No I/O. */
#pragma once

#include "base/bytes.h"
#include "runtime/budget.h"

typedef struct {
    ny_buffer bytes;      /* Without the leading size. */
    size_t charged_bytes; /* Its owner releases them. */
    bool dropped;         /* The budget had no room: only the start is kept, to tell the sender which call to retry. */
    bool is_too_large;    /* It is dropped, and always would be. */
} ny_inbound_frame;

/* Set the first three fields, and the rest to zero. */
typedef struct {
    size_t frame_bytes_max;
    ny_budget *budget;     /* Or NULL. */
    size_t kept_bytes_max; /* A larger frame is dropped. 0 for no such limit. */
    size_t size_bytes_read, size, received;
    ny_inbound_frame frame;
} ny_inbox;

/* Consumes input up to the end of a frame at most. If that is reached, *complete is set and the caller owns *frame.
 * Fails if the frame is too large, and is then of no more use. */
NY_MUST_USE ny_code ny_inbox_feed(ny_inbox *inbox, ny_slice *input, ny_inbound_frame *frame, bool *complete,
                                  ny_status *status);

typedef struct {
    uint8_t *data;
    size_t size;
} ny_inbox_window;
/* Where to receive the next input: amid a large frame its final place, which saves a copy, else `scratch`. */
ny_inbox_window ny_inbox_next_window(ny_inbox *inbox, ny_inbox_window scratch);

static inline bool ny_inbox_is_amid_frame(const ny_inbox *inbox) {
    return inbox->size_bytes_read > 0;
}
void ny_inbox_drop_frame(ny_inbox *inbox); /* Gives back the memory of the frame that is arriving. */
void ny_inbox_clear(ny_inbox *inbox);      /* Frees it all, ready for another stream. */
