/* A tablet's directory and the files in it. Both are counted, because scans outlive jobs and tablets. */
#pragma once

#include "os/lock.h"
#include "segment/segment.h"
#include "tablet/tablet.h"

typedef struct {
    ny_refs refs;
    ny_tablet_env env;
    char *path;
    atomic_bool dropped; /* The last reference then removes the directory. */
    ny_rwlock rows_lock; /* The writer holds it to change memtables and deltas; others, to read them. */
} ny_tablet_home;

ny_tablet_home *ny_home_create(const ny_tablet_env *env, const char *path);
void ny_home_release(ny_tablet_home *home);

#define NY_MANIFEST_NAME "manifest"

/* Manifests store these numbers. */
typedef enum {
    NY_FILE_ROWSET = 1, /* All columns of one rowset. */
    NY_FILE_FOLDED,     /* Columns that replace those of one rowset. */
    NY_FILE_REDO,       /* Deaths, and patches newer than the columns. */
    NY_FILE_UNDO,       /* Cells older than the columns. */
    NY_FILE_MARKERS,    /* Remembered deletes. */
    NY_FILE_KIND_END,
} ny_file_kind;

typedef struct {
    ny_file_kind kind;
    uint64_t number; /* Names the file. */
    uint64_t order;  /* Of two patch files that hold one cell, the lower holds its earlier changes. */
    ny_timestamp oldest, newest;
    uint64_t decoded_bytes;
    ny_segment_identity identity;
} ny_file_facts;

typedef struct {
    ny_refs refs;
    ny_tablet_home *home;
    ny_file_facts facts;
    char *path;
    ny_segment *segment;
    atomic_bool unwanted;              /* No manifest names it, so the last reference removes it. */
    _Atomic uint32_t unfiltered_count; /* Keys looked for without its filter, since that was last read. */
} ny_tablet_file;

char *ny_tablet_file_name(const ny_file_facts *facts); /* The caller frees it. */
ny_tablet_file *ny_tablet_file_open(ny_tablet_home *home, const ny_file_facts *facts);
ny_tablet_file *ny_tablet_file_retain(ny_tablet_file *file);
void ny_tablet_file_release(ny_tablet_file *file); /* Accepts NULL. */

/* Opens a cursor on a stream that has to be there, in the given form. */
NY_MUST_USE ny_code ny_tablet_file_cursor(const ny_tablet_file *file, uint64_t stream, ny_physical physical,
                                          ny_cursor **out, ny_status *status);
/* The same for a column's cells or, with NY_PATCH_VALUES, its patches, in whichever generation the file has them. The
 * column outlives the cursor. */
NY_MUST_USE ny_code ny_tablet_file_column(const ny_tablet_file *file, uint32_t role, const ny_column *column,
                                          ny_cursor **out, ny_status *status);
NY_MUST_USE ny_code ny_cursor_read_range(ny_cursor *cursor, uint32_t first, uint32_t end, ny_vector *out,
                                         ny_status *status);

/* A file being written. All zeros is one that is not begun. */
typedef struct {
    ny_tablet_home *home;
    ny_file_facts facts;
    char *path;
    ny_segment_writer *writer;
} ny_new_file;

NY_MUST_USE ny_code ny_new_file_begin(ny_new_file *file, ny_tablet_home *home, ny_file_kind kind, uint64_t number,
                                      ny_status *status);
/* *out is unwanted until a manifest that names it is committed. */
NY_MUST_USE ny_code ny_new_file_finish(ny_new_file *file, ny_tablet_file **out, ny_status *status);
void ny_new_file_abandon(ny_new_file *file); /* Does nothing once it is finished. */

/* A column's cells are the stream of its id. These two ids lie above every column's. */
#define NY_BORN_ID ((uint32_t)1 << 31)
#define NY_DIED_ID (NY_BORN_ID + 1)
extern const ny_column ny_born_column, ny_died_column;
/* The column that patches of that id belong to, or NULL if it has been dropped. */
static inline const ny_column *ny_patched_column(const ny_schema *schema, uint32_t id) {
    int index = ny_schema_find_id(schema, id);
    return index >= 0 ? &schema->columns[index] : id == NY_DIED_ID ? &ny_died_column : NULL;
}
/* The other streams and blobs: a role in the high half, and for patches and time indexes a column id in the low half.
 */
typedef enum {
    NY_PATCH_POSITIONS = 1,
    NY_PATCH_TIMESTAMPS,
    NY_PATCH_VALUES,
    NY_KEY_FILTER,
    NY_KEY_INDEX,
    NY_RECENT_TIMES,
    NY_RECENT_ENTRIES,
} ny_stream_role;
static inline uint64_t ny_stream_id(ny_stream_role role, uint32_t column_id) {
    return (uint64_t)role << 32 | column_id;
}
/* Above the role lies the generation of the column's type, in the streams that hold its values. */
enum { NY_CELLS = 0, NY_GENERATION_SHIFT = 48 };
static inline uint64_t ny_values_stream(uint32_t role, const ny_column *column) {
    return (uint64_t)column->generation << NY_GENERATION_SHIFT | (uint64_t)role << 32 | column->id;
}
static inline uint64_t ny_cells_stream(const ny_column *column) {
    return ny_values_stream(NY_CELLS, column);
}
