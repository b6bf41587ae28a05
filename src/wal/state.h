/* What the files of this folder share. Functions here run on the log's queue, or before it has any task, unless they
 * say otherwise. Locks are taken in the order space_mutex, segments_lock, mutex. */
#pragma once

#include "os/bell.h"
#include "os/wait.h"
#include "wal/company.h"
#include "wal/index.h"

#define NY_WAL_RESERVE_BYTES (128 * NY_KIB)                          /* Only essential frames may use it. */
#define NY_WAL_SMALL_FILE_BYTES (NY_WAL_RESERVE_BYTES + 64 * NY_KIB) /* No file is cut to less. */
enum { NY_WAL_FRAME_RECORDS_TARGET = 1 << 16 };

typedef struct {
    uint64_t number, generation;
    char *path;
    ny_file *file;
    uint64_t size_bytes;    /* Of the file. */
    uint64_t used_bytes;    /* By frames. */
    uint64_t written_bytes; /* Known to have been written before, so that overwriting changes no metadata. */
} ny_wal_segment;
typedef NY_ARRAY(ny_wal_segment *) ny_wal_segments;

/* What recovery read last. A process that died may have left it in memory only. */
typedef struct {
    bool pending;
    ny_wal_segment *segment; /* NULL in a log that has only its first frame. */
    uint64_t offset, size_bytes;
    bool torn; /* The header of a torn frame follows. */
} ny_wal_tail;

typedef NY_ARRAY(ny_wal_write) ny_wal_writes;

/* What recent frames took. 0 until it is known. */
typedef struct {
    uint64_t sync_micros;
    _Atomic uint64_t bytes_per_second; /* Any thread may read it. */
    uint64_t sharing_until_micros;
    bool has_let_ahead; /* The last frame was for groups with little waiting. */
} ny_wal_speed;

struct ny_wal {
    ny_os *os;
    char *path;
    ny_uuid uuid;
    ny_root *root;
    bool read_only;
    uint64_t segment_bytes;
    ny_queue *queue;
    ny_timer *idle_timer, *room_timer;
    ny_histogram sync_times, *all_sync_times;

    /* The queue's own. */
    uint64_t next_frame, first_segment;
    uint64_t synced_size_bytes; /* The active file's size is durable up to this. */
    uint64_t small_frames_bytes;
    ny_file *direct_file; /* A second handle of the active segment, or NULL. */
    bool has_tried_direct;
    bool is_open_ended; /* The last frame has records, so rot in it would pass for a torn write. */
    ny_wal_tail tail;
    ny_wal_writes parked; /* For lack of room. */
    ny_wal_speed speed;
    ny_bell has_company;                /* Any thread may ring it. */
    _Atomic uint64_t busy_since_micros; /* With a frame, or 0. Any thread may read it. */

    ny_mutex space_mutex;   /* Held while files are made or resized, but across no sync. Guards the spares. */
    ny_wal_segments spares; /* Not open. */

    ny_rwlock segments_lock; /* Keeps a segment from being retired while it is read. */

    ny_mutex mutex;           /* Guards the rest, and the segments' sizes. */
    ny_wal_segments segments; /* Consecutive; the last is active. Only the queue changes the list. */
    ny_wal_index index;
    ny_wal_writes waiting;
    _Atomic uint64_t waiting_bytes;
    ny_wal_company company;
    bool awaits_company;
    uint64_t reserved_bytes; /* These fit in the active file, with a block to spare. */
    uint64_t appended_bytes; /* Since the log was opened. */
    bool commit_posted, upkeep_posted;
    bool rolling;              /* Reservations must wait until there is a `next`. */
    bool cramped;              /* The active file could not grow when it last tried. */
    ny_wal_segment *next;      /* While it is being started, reservations are for this one. Set under both mutexes. */
    ny_wal_writes *committing; /* Those of the frame that is being written. */
    uint64_t progress_count, seen_progress_count, stall_count;
    bool is_syncing, is_abandoned;
    _Atomic uint64_t lacking_bytes; /* It looks for this much room until it finds it. */
    uint64_t rotten_segment;        /* The latest in which damage was met. */
    bool failed;
    ny_status failure;
};

static inline ny_wal_segment *ny_wal_active(const ny_wal *wal) {
    return wal->segments.items[wal->segments.count - 1];
}
static inline ny_wal_segment *ny_wal_segment_at(const ny_wal *wal, uint64_t number) {
    return wal->segments.items[number - wal->segments.items[0]->number];
}

/* recovery.c. Fills in the segments, the index and the tail, and changes nothing on disk. No segment means a new log.
 * Files that are no longer needed go to `stale`. With a `report` it goes on after a problem. */
NY_MUST_USE ny_code ny_wal_recover(ny_wal *wal, bool may_be_new, ny_wal_segments *stale, ny_wal_report *report,
                                   void *context, ny_status *status);

/* Any thread. Verifies the frames that start from *offset and before `end`, and moves *offset past the sound ones. */
NY_MUST_USE ny_code ny_wal_verify_frames(ny_wal *wal, ny_wal_segment *segment, uint64_t *offset, uint64_t end,
                                         ny_status *status);

/* files.c */
char *ny_wal_segment_path(const ny_wal *wal, uint64_t number);
void ny_wal_segment_free(ny_wal_segment *segment); /* Accepts NULL. */
NY_MUST_USE ny_code ny_wal_create_files(ny_wal *wal, ny_status *status);
/* Goes on in a new segment with room for `more_bytes`, as small as can be if `tight`. False if the log stays where it
 * is, for lack of space or because it failed. */
bool ny_wal_roll(ny_wal *wal, uint64_t more_bytes, bool tight);
void ny_wal_recycle(ny_wal *wal, ny_wal_segment *segment); /* Takes a segment that is durably not needed. */
void ny_wal_trim_spares(ny_wal *wal);                      /* To one small file. With the space mutex. */
void ny_wal_trim_files(ny_wal *wal);                       /* At close. */

/* space.c. Any thread. */
NY_MUST_USE ny_code ny_wal_claim(ny_wal *wal, uint64_t bytes, bool essential, ny_status *status);

/* writer.c. A failure of these is final, and has been noted. */
void ny_wal_fail(ny_wal *wal, const ny_status *cause);
NY_MUST_USE ny_code ny_wal_check(ny_wal *wal, ny_status *status);  /* Any thread. Gives that failure. */
NY_MUST_USE ny_code ny_wal_settle(ny_wal *wal, ny_status *status); /* Makes the tail durable, if it is pending. */
NY_MUST_USE ny_code ny_wal_write_mark(ny_wal *wal, ny_wal_segment *segment, ny_frame_kind kind, uint64_t number,
                                      ny_status *status);
/* Writes, syncs and indexes a frame, and gives back `claimed_bytes`, which cover it. */
NY_MUST_USE ny_code ny_wal_write_frame(ny_wal *wal, ny_frame *frame, uint64_t claimed_bytes, bool adds_groups,
                                       ny_status *status);
void ny_wal_commit_writes(ny_wal *wal, ny_wal_writes *writes);
bool ny_wal_commit(ny_wal *wal);     /* Writes a frame of what is waiting. False if nothing was. */
void ny_wal_end_tail(void *context); /* A task: appends an empty frame if the log is open-ended. */

/* stall.c. Fails if the log was abandoned meanwhile: no payload may then be used. */
NY_MUST_USE ny_code ny_wal_sync(ny_wal *wal, ny_file *file, ny_status *status);

/* schedule.c */
uint64_t ny_wal_write_bytes(const ny_wal_write *write); /* Any thread. */
ny_wal_writes ny_wal_take_waiting(ny_wal *wal);         /* For one frame. */
void ny_wal_note_frame(ny_wal *wal, uint64_t bytes, uint64_t micros);
uint64_t ny_wal_prewrite_bytes_max(const ny_wal *wal); /* So few that the writes behind them hardly notice. */

/* parking.c */
void ny_wal_note_lack(ny_wal *wal, uint64_t bytes);   /* Any thread. */
void ny_wal_park(ny_wal *wal, ny_wal_writes *writes); /* Takes out those that must wait. */
void ny_wal_look_for_room(void *context);             /* The timer's task. */

/* scrub.c. Any thread. */
void ny_wal_note_rot(ny_wal *wal, uint64_t segment, const ny_status *damage); /* Passes over other errors. */
bool ny_wal_has_rot_locked(const ny_wal *wal);

/* retention.c */
void ny_wal_request_upkeep(ny_wal *wal); /* Any thread. */
void ny_wal_upkeep(ny_wal *wal, bool shrink);

/* wal.c. Any thread that keeps the segment from being retired. */
NY_MUST_USE ny_code ny_wal_read_payload(const ny_wal_segment *segment, const ny_wal_location *location,
                                        uint8_t *payload, ny_status *status);
