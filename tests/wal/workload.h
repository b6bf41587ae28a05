/* Random use of a log on a simulated machine, beside a model of what it must hold. */
#pragma once

#include "base/random.h"
#include "os/simulated.h"
#include "testing.h"
#include "wal/wal.h"

enum { GROUP_COUNT = 4, ENTRIES_PER_WRITE_MAX = 3, TEST_SEGMENT_BYTES = 64 * 1024 };

typedef struct {
    uint64_t term, content; /* `content` seeds the payload. */
    size_t size;
} model_entry;
typedef struct {
    ny_hard_state hard_state;
    NY_ARRAY(model_entry) entries; /* From index 1. */
} model_group;
typedef struct {
    model_group groups[GROUP_COUNT];
} model_log;
typedef struct model_write model_write;

typedef struct {
    ny_os *sim;
    ny_wal *wal;
    uint64_t seed;
    ny_random random;
    uint64_t ids[GROUP_COUNT], released[GROUP_COUNT];
    model_log acknowledged, proposed;
    NY_ARRAY(model_write *) unacknowledged; /* In order. */
    unsigned failed_writes, refusals;
} workload;

ny_wal_options test_options(ny_os *sim);
void workload_init(workload *work, uint64_t seed);
void workload_free(workload *work);
/* Opens the log. If that works, checks that it holds all that was acknowledged, and then some first part of the rest.
 */
ny_code workload_open(workload *work, ny_status *status);
void workload_close(workload *work);
void workload_run(workload *work, unsigned steps); /* Ends early when the log fails. */
void workload_release_all(workload *work);
