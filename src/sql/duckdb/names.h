/* How SQL's databases and tables map to the catalog. Table `t` of the default database is stored as "t", and `db.t` as
 * "impala::db.t". SQL ignores ASCII case; of stored names that differ only so, the exact spelling wins, else the first.
 *
 * Note NY_NOTE_DATABASE + "db" declares a database (a stored table implies its own); the value is not read here.
 * Note NY_NOTE_EXTERNAL + the name it would be stored under declares an external table. The first line of the value is
 * the stored name of the table that it stands for. */
#pragma once

#include "client/client.h"

#define NY_DEFAULT_DATABASE "default"
#define NY_NOTE_DATABASE "database/"
#define NY_NOTE_EXTERNAL "external/"

/* The name that a new table is stored under. The caller frees it. */
NY_RETURNS_MEMORY char *ny_stored_name(const char *database, const char *table);
/* The reverse. The parts are in the stored name or the arena. */
void ny_stored_name_split(const char *stored_name, ny_arena *arena, const char **database, const char **table);

typedef struct {
    const char *database, *name; /* As SQL knows it. */
    const char *stored_name;     /* Of the table that holds the rows. */
    const char *external_note;   /* The key of the note, or NULL unless the table is external. */
    bool is_changes;             /* It is the companion of a table. */
} ny_named_table;

/* The catalog's names at one version. All zeros is empty and stale. */
typedef struct {
    NY_ARRAY(const char *) databases; /* Sorted without regard to case; the default one is among them. */
    NY_ARRAY(ny_named_table) tables;  /* Likewise, by database and name. */
    const ny_named_table *companions; /* One for each of those. They are found, but never listed. */
    uint64_t catalog_version;
    ny_arena arena;
} ny_namespace;

/* Reads the catalog again if it has changed, which ends the life of what the lookups returned. */
NY_MUST_USE ny_code ny_namespace_refresh(ny_namespace *names, ny_client *client, ny_status *status);
const char *ny_namespace_find_database(const ny_namespace *names, const char *database); /* Its spelling, or NULL. */
const ny_named_table *ny_namespace_find_table(const ny_namespace *names, const char *database, const char *table);
void ny_namespace_free(ny_namespace *names);
