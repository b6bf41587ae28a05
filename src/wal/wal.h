/* The log that all Raft groups of one directory share. One thread writes all that is waiting with one sync. A group is
 * named by its replica's Raft id, which is never reused. Any thread may call. */
#pragma once

#include "disk/disk.h"
#include "runtime/histogram.h"

typedef struct ny_wal ny_wal;
#define NY_WAL_HEAD_BYTES_MAX (4 * NY_KIB)
#define NY_WAL_BODY_BYTES_MAX (256 * NY_MIB)

typedef struct {
    ny_os *os;
    const char *path;             /* An existing directory. */
    ny_uuid uuid;                 /* Files of another directory's log are refused. */
    ny_root *root;                /* Fails if the log does, once that is open. May be NULL. */
    bool may_be_new;              /* No tablet exists yet, so a directory without a log is not damage. */
    bool read_only;               /* Nothing on disk changes, and nothing may be reserved or appended. */
    size_t segment_bytes;         /* When to start the next file; 0 for 32 MiB. */
    ny_histogram *all_sync_times; /* Or NULL. Gets what ny_wal_sync_times does. */
} ny_wal_options;

/* Verifies the log and indexes its entries, in little memory. Needs no free space unless the log is new. The owner
 * then calls ny_wal_release for each group it has and ny_wal_forget for the others: neither is remembered on disk. */
NY_MUST_USE ny_code ny_wal_open(const ny_wal_options *options, ny_wal **out, ny_status *status);
/* Not from a task. Finishes the writes that wait, and gives back the space of all that was released. Accepts NULL. */
void ny_wal_close(ny_wal *wal);
/* Verifies a log that is not open, changing nothing. Calls `report` for each file, `problem` NULL if it is sound. */
typedef void ny_wal_report(void *context, const char *path, uint64_t size_bytes, const ny_status *problem);
void ny_wal_verify(const ny_wal_options *options, ny_wal_report *report, void *context);

/* Writing. */

typedef struct {
    uint64_t term, vote, commit;
} ny_hard_state;
/* The payload is `head` followed by `body`: two parts, so that a header can go before a batch without a copy. */
typedef struct {
    uint64_t index, term;
    ny_slice head, body;
} ny_wal_entry;

/* Claims disk space for one entry and a hard state; call it before proposing. A full disk is NY_IO_ERROR with
 * posix_code ENOSPC, and harms nothing. An `essential` entry (a drop, a new leader's no-op) may use a small reserve
 * that others must leave. Usually only counts, but at times extends a file; it never waits for a task. */
NY_MUST_USE ny_code ny_wal_reserve(ny_wal *wal, size_t payload_bytes, bool essential, uint64_t *reserved_bytes,
                                   ny_status *status);
/* The same for an event loop: it only counts, and is false if that is not enough. */
NY_MUST_USE bool ny_wal_try_reserve(ny_wal *wal, size_t payload_bytes, uint64_t *reserved_bytes);
bool ny_wal_has_room(ny_wal *wal, size_t payload_bytes);     /* Whether a reservation would only count, as of now. */
void ny_wal_unreserve(ny_wal *wal, uint64_t reserved_bytes); /* For an entry that will not be appended after all. */
bool ny_wal_lacks_room(const ny_wal *wal);                   /* It has lately found the disk full. It takes no lock. */

/* Lets one group's writes wait for room. It starts as zeros, and its fields are the log's. */
typedef struct {
    atomic_bool has_given_up;
    bool is_parked, is_refused;
} ny_wal_patience;
void ny_wal_give_up(ny_wal *wal, ny_wal_patience *owner); /* Those that find no room fail from now on. */

/* Runs on the log's thread, in the order of the group's appends, and must be brief. `failure` is NULL if all is
 * durable. A group with little waiting may overtake others. */
typedef void ny_wal_done(void *context, const ny_status *failure);
typedef struct {
    uint64_t group;
    const ny_wal_entry *entries; /* Consecutive. They replace the group's entries from entries[0].index on. */
    uint32_t entry_count;
    bool has_hard_state;
    ny_hard_state hard_state;
    uint64_t reserved_bytes;   /* The sum of the entries' reservations, which the log takes over. */
    ny_wal_patience *patience; /* Or NULL. */
    ny_wal_done *done;
    void *context;
    /* Or NULL. Runs after the `done` of all the writes that shared its sync. With `has_time` no write is waiting, or
     * these were few and small, so it may take about as long as a sync does, which saves waking another thread. */
    void (*then)(void *context, bool has_time);
} ny_wal_write;
/* All or nothing. Copies *write and the array of entries, and borrows the payloads until `done`. What was not reserved
 * counts as essential; if even the reserve is spent, this write and the later ones that share its `patience` wait for
 * room, or without it fail with ENOSPC. After any other failure the log has failed for good, and the write may or may
 * not be found after a restart. */
void ny_wal_append(ny_wal *wal, const ny_wal_write *write);
/* How long the writes that wait will take, at the speed that the disk has had lately. Takes no lock. */
uint64_t ny_wal_backlog_micros(const ny_wal *wal);
const ny_histogram *ny_wal_sync_times(const ny_wal *wal); /* Microseconds to write and sync each frame. */

/* For a watchdog: how many of these calls in a row have found work waiting, and none done since the one before. */
uint64_t ny_wal_count_stall(ny_wal *wal);
/* Fails the log, and on this thread the writes that its own may never get to. The caller holds no lock. */
void ny_wal_abandon(ny_wal *wal, const ny_status *cause);

/* Reading. Only what is durable is seen. */

typedef NY_ARRAY(uint64_t) ny_wal_groups;
void ny_wal_list_groups(ny_wal *wal, ny_wal_groups *groups); /* Appends, ascending. */
typedef struct {
    ny_hard_state hard_state;
    uint64_t first_index, entry_count; /* The entries that are not released. */
    uint64_t payload_bytes;
} ny_wal_group_state;
ny_wal_group_state ny_wal_get_group(ny_wal *wal, uint64_t group);  /* All zeros for an unknown group. */
uint64_t ny_wal_appended_bytes(ny_wal *wal);                       /* Since it was opened. */
uint64_t ny_wal_term(ny_wal *wal, uint64_t group, uint64_t index); /* 0 if there is no such entry. No I/O. */
/* Reads and verifies a payload, which replaces the contents of `payload` and is 8-byte aligned. */
NY_MUST_USE ny_code ny_wal_read(ny_wal *wal, uint64_t group, uint64_t index, ny_buffer *payload, ny_status *status);

/* Retention. Files go oldest first. The log itself rewrites hard states and small tails that are in the way. */

void ny_wal_release(ny_wal *wal, uint64_t group, uint64_t index); /* Entries up to `index` are flushed for good. */
void ny_wal_forget(ny_wal *wal, uint64_t group); /* The replica is durably gone, and none of its writes wait. */
uint64_t ny_wal_size_bytes(ny_wal *wal);         /* Of the frames in all its files. */
/* Appends the groups that must flush before the log can shrink to about `bytes_max`. Cheap when there are none. */
void ny_wal_list_holders(ny_wal *wal, uint64_t bytes_max, ny_wal_groups *groups);

/* Rot. A file in which a read or a scrub meets damage is retired as soon as can be, and until then the groups with
 * entries in it are listed as holders. */

typedef struct {
    uint64_t segment, offset, last_segment;
    bool is_at_end;
} ny_wal_place; /* All zeros is the start. */
/* Blocks. Verifies about `bytes_max` on the disk, in whole frames, and adds what it read to *cost_bytes. */
void ny_wal_scrub(ny_wal *wal, ny_wal_place *place, uint64_t bytes_max, uint64_t *cost_bytes);
bool ny_wal_has_rot(ny_wal *wal);
