/* How many writes an idle log waits for before it writes a frame. A client's batch reaches its tablets as several
 * writes in quick succession, and is done when the last is. One frame for all of them costs a fraction of the CPU time
 * of one for each, and ends no later. So the log learns how many come together. No I/O. */
#pragma once

#include "base/common.h"

/* All zeros expects nothing. */
typedef struct {
    uint32_t expected_count;
    uint32_t frames_to_distrust; /* After waiting in vain, it does not expect more for so many frames. */
    uint32_t credit;             /* Earned by waits that paid. It excuses a client that is late now and then. */
    uint64_t frame_micros;       /* What recent ones took. */
    bool is_behind;              /* The next writes belonged with the last frame's. They have waited enough. */
} ny_wal_company;

/* What is waiting, or was in a frame. */
typedef struct {
    size_t count;
    uint64_t bytes, least_bytes;
} ny_wal_party;

bool ny_wal_company_is_due(const ny_wal_company *company, ny_wal_party waiting); /* Whether more should come. */
uint64_t ny_wal_company_patience_micros(const ny_wal_company *company);
/* `late_count` writes came while the frame was written. */
void ny_wal_company_note_frame(ny_wal_company *company, ny_wal_party written, size_t late_count, uint64_t micros);
