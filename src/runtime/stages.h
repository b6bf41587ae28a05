/* Where a call's time goes. One thread at a time ends stages, and any other may read them meanwhile. */
#pragma once

#include "base/bytes.h"

typedef enum {
    NY_STAGE_RECEIVE,     /* From the request's first byte to its last. */
    NY_STAGE_PREPARE,     /* Before it goes to a pool. A scan waits for its snapshot here. */
    NY_STAGE_QUEUE,       /* For a thread of that pool. */
    NY_STAGE_DECODE,      /* Of a write's rows, with their checks. */
    NY_STAGE_ADMISSION,   /* For memory, and for its turn. */
    NY_STAGE_LOG,         /* Until this server has synced it. */
    NY_STAGE_REPLICATION, /* From then until it is known to be committed. */
    NY_STAGE_APPLY_QUEUE, /* For earlier entries, a thread, or the clock. */
    NY_STAGE_APPLY,
    NY_STAGE_HANDLE, /* All the rest, until the reply is made. */
    NY_STAGE_COUNT,
} ny_stage;
const char *ny_stage_name(ny_stage stage);

typedef struct {
    uint32_t micros[NY_STAGE_COUNT];
    uint32_t passed; /* A bit for each stage that has ended. */
} ny_stage_times;
/* As Kudu's traces are, a line for the end of each stage: "1225 17:31:34.000054 (+    54us) nyala] log". */
void ny_stage_times_put_lines(ny_buffer *out, const ny_stage_times *times, int64_t start_wall_micros);
void ny_stage_times_put_list(ny_buffer *out, const ny_stage_times *times); /* "log 0.054 ms, apply 1.200 ms". */

typedef struct {
    uint64_t last_micros; /* Monotonic: when the latest stage ended, or the first began. */
    _Atomic uint32_t micros[NY_STAGE_COUNT], passed;
} ny_stage_clock;
/* A stage may end more than once, and its times then add up. A moment before the last one counts as that one. */
void ny_stage_clock_end(ny_stage_clock *clock, ny_stage stage, uint64_t at_micros);
ny_stage_times ny_stage_clock_read(const ny_stage_clock *clock);
