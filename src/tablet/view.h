/* Where a tablet's rows are at one moment. The list is immutable; memtables and active deltas go on growing, but only
 * by what is newer than any snapshot that reads through this view. */
#pragma once

#include "tablet/deltas.h"
#include "tablet/manifest.h"
#include "tablet/memtable.h"

typedef struct {
    ny_memtable *memtable; /* One of these two. */
    const ny_rowset *rowset;
    ny_deltas *active; /* Where the writer adds. NULL in history. */
    ny_deltas *frozen; /* Older ones, which a flush has taken. A memtable that has them is being flushed. */
} ny_part;

typedef struct {
    ny_refs refs;
    const ny_schema *schema;
    ny_manifest *manifest;
    /* Newest first, as writes probe them: the memtable that takes new rows, sealed ones, rowsets, then history. */
    NY_ARRAY(ny_part) parts;
} ny_view;

ny_view *ny_view_create(const ny_schema *schema, ny_manifest *manifest); /* Without parts. */
void ny_view_add(ny_view *view, ny_part part);                           /* Retains what the part points to. */
void ny_view_add_new_memtable(ny_view *view, ny_budget *budget);
/* Adds the manifest's rowsets. Those that `earlier` has (it may be NULL) keep their active deltas. */
void ny_view_add_rowsets(ny_view *view, const ny_view *earlier, ny_budget *budget);
ny_view *ny_view_retain(ny_view *view);
void ny_view_release(ny_view *view);                                         /* Accepts NULL. */
bool ny_view_explain_damage(const ny_view *view, ny_status *error);          /* As in damage.h. */
const ny_part *ny_view_find_rowset(const ny_view *view, uint32_t rowset_id); /* NULL if none; not for history. */
