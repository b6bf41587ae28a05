/* What the files of this folder share. */
#pragma once

#include "disk/disk.h"
#include "disk/room.h"
#include "os/lock.h"

#define NY_ROOT_KINDS (NY_ROOT_WAL | NY_ROOT_DATA)

/* What a look at a directory shows. */
typedef struct {
    ny_status problem; /* Why it, or its instance file, cannot be read. */
    bool has_instance, has_lock, has_log, has_tablets, has_temp, has_strangers;
    bool is_legacy; /* It has `identity` and `log`, as earlier versions named them. */
    ny_uuid uuid, server;
    unsigned holds;
} ny_survey;

#define NY_GENERATION_NAME "generation"

typedef struct {
    ny_uuid uuid;
    uint64_t least, most;
} ny_generation_range;
typedef NY_ARRAY(ny_generation_range) ny_generation_ranges;

typedef struct {
    uint64_t number;
    ny_generation_ranges ranges; /* Only the metadata root has any. */
    ny_file *file;
    bool exists, is_first_damaged; /* The file; the first of its two copies, when it was read. */
    bool is_stuck;                 /* A write has failed, so it is left alone until the next start. */
} ny_generation;

struct ny_root {
    ny_disk *disk;
    size_t number;
    char *path; /* As it was given. */
    char *key;  /* Absolute, and without links. */
    char *log_path, *tablets_path, *incoming_path;
    ny_survey found;
    ny_uuid uuid;
    unsigned takes, holds;
    bool is_listed, is_known; /* By the flags; by the metadata root's list. */
    bool is_new, is_vacant, is_retired;
    ny_file *lock;
    ny_generation generation;

    _Atomic uint64_t free_bytes, available_bytes, volume_bytes, reserved_bytes, full_until_micros;
    _Atomic int64_t log_reserve, data_reserve;
    _Atomic ny_room room;
    atomic_bool has_failed;
    ny_status failure; /* Fixed once that is set. */
};
typedef NY_ARRAY(ny_root *) ny_roots;

typedef struct {
    ny_uuid uuid;
    unsigned takes, holds;
    char *path;
} ny_known_root;
typedef NY_ARRAY(ny_known_root) ny_known_roots;

struct ny_disk {
    ny_os *os;
    ny_disk_mode mode;
    ny_roots roots;
    ny_known_roots known; /* As stored. Empty if there has only ever been one root. */
    char *temp_path;
    bool owns_temp, is_new, is_spread, is_recorded;

    ny_mutex mutex; /* Guards the watcher, and failing. */
    void (*on_failure)(void *context);
    void *failure_context;
};

static inline bool ny_disk_may_format(const ny_disk *disk) {
    return disk->mode == NY_DISK_CREATE || disk->mode == NY_DISK_UPDATE;
}
static inline bool ny_root_has_identity(const ny_root *root) {
    return root->found.has_instance && root->found.problem.code == NY_OK;
}

/* root.c */

char *ny_canonical_path(ny_os *os, const char *path);
ny_root *ny_root_create(ny_disk *disk, const char *path); /* No I/O but for its key. */
void ny_root_free(ny_root *root);

/* room.c */

uint64_t ny_root_judge_room(ny_root *root, uint64_t free_bytes); /* Returns what is free beyond the reserve. */

/* instance.c: one directory's own files. */

void ny_root_survey(ny_root *root);                /* Fills in `found` and the paths. Changes nothing. */
bool ny_survey_is_foreign(const ny_survey *found); /* It holds files, and was never a root. */
NY_MUST_USE ny_code ny_root_make_directory(const ny_root *root, bool with_parents, ny_status *status);
NY_MUST_USE ny_code ny_root_lock(ny_root *root, ny_status *status);
/* NY_CORRUPTION if a directory without an instance file has a log or tablets. */
NY_MUST_USE ny_code ny_root_check_is_unused(const ny_root *root, ny_status *status);
NY_MUST_USE ny_code ny_root_check_folders(const ny_root *root, ny_status *status); /* Those that it should have. */
NY_MUST_USE ny_code ny_root_make_folders(const ny_root *root, unsigned kinds, ny_status *status);
NY_MUST_USE ny_code ny_root_write_instance(ny_root *root, unsigned holds, ny_status *status);
/* Keeps only these kinds; with none, it leaves an empty directory. */
NY_MUST_USE ny_code ny_root_strip(ny_root *root, unsigned kept, ny_status *status);

/* known.c: the metadata root's list. */

NY_MUST_USE ny_code ny_known_load(ny_disk *disk, ny_status *status);
NY_MUST_USE ny_code ny_known_store(ny_disk *disk, ny_status *status); /* From the roots, if that changes it. */
void ny_known_free(ny_known_roots *known);

/* generation.c */

/* Changes nothing on disk. Fails the roots that are older than the metadata, and is an error if one is newer. */
NY_MUST_USE ny_code ny_generations_check(ny_disk *disk, ny_status *status);
void ny_generations_advance(ny_disk *disk); /* Outdates all copies of the roots that work. */

/* layout.c: from what is listed and what is known to the roots. Neither changes anything on disk. */

/* Surveys what is listed, and makes the metadata root the first. */
NY_MUST_USE ny_code ny_layout_find_metadata(ny_disk *disk, const ny_disk_layout *layout, ny_status *status);
/* With the known roots loaded: adds those that are not listed, and fails those that are not there. */
NY_MUST_USE ny_code ny_layout_resolve(ny_disk *disk, const ny_disk_layout *layout, ny_status *status);
