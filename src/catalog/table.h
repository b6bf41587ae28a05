/* A table as the catalog knows it, and the requests that create and change one. No I/O. */
#pragma once

#include "base/id.h"
#include "column/partition.h"
#include "runtime/timestamp.h"

typedef struct {
    const char *key, *value;
} ny_property;
#define NY_PROPERTY_HISTORY_AGE "kudu.table.history_max_age_sec"
#define NY_PROPERTY_HISTORY_BYTES "nyala.table.history_max_bytes"
#define NY_PROPERTY_HOLD_BYTES "nyala.table.hold_max_bytes_per_tablet"
#define NY_PROPERTY_SEQUENCE_COLUMN "nyala.table.sequence_column"
#define NY_PROPERTY_REMEMBER_DELETES "nyala.table.remember_deletes_sec"
#define NY_PROPERTY_DISABLE_COMPACTION "kudu.table.disable_compaction"
#define NY_PROPERTY_MAINTENANCE_PRIORITY "kudu.table.maintenance_priority" /* Stored and reported only. */

/* What the properties say. Keys that start with "kudu." or "nyala." must be known; others are the user's own. */
typedef struct {
    int64_t history_max_age_sec, history_max_bytes, hold_max_bytes; /* -1 if unset. */
    int64_t remember_deletes_sec;
    bool disable_compaction;
} ny_table_settings;

/* A consumer of the change feed keeps the history from its position on. */
typedef struct {
    const char *consumer;
    ny_timestamp position;
    const char *cursor; /* The consumer's own text. Never NULL. */
    const char *owner;  /* The user who set it under access policies, or empty. Never NULL. */
} ny_hold;

/* A name for a snapshot: see tags.h. */
typedef struct {
    const char *name;
    ny_timestamp position;
} ny_tag;

/* Immutable and reference-counted. Names are case-sensitive here; SQL folds them. */
typedef struct ny_table {
    ny_id id;
    const char *name, *owner, *comment; /* Never NULL. */
    const ny_schema *schema;
    uint32_t next_column_id;
    ny_partitioning partitioning;
    const ny_id *tablet_ids; /* By tablet number. */
    uint32_t replica_count;
    const ny_property *properties;
    uint32_t property_count;
    ny_table_settings settings;
    int64_t created_micros;
    int64_t purge_micros; /* When a soft-deleted table goes for good; 0 for any other. */
    /* Not 0 if SQL has dropped it. It is then soft-deleted, has given up its name, and serves no reads or writes. */
    int64_t dropped_micros;
    uint64_t revision; /* Rises with every change that a cluster makes. 0 until the first. */
    /* NULL, except in a definition that a master stored before tablets had members: each tablet's only server. */
    const ny_id *server_ids;
    const ny_hold *holds; /* By name. A client sees them only in the companion. */
    uint32_t hold_count;
    const ny_tag *tags; /* Likewise. */
    uint32_t tag_count;
    bool is_changes;             /* It is a companion: see companion.h. */
    const struct ny_table *base; /* The table that a companion was derived from. NULL in a server's clients. */
} ny_table;
const ny_table *ny_table_retain(const ny_table *table);
void ny_table_release(const ny_table *table); /* Accepts NULL. */
size_t ny_table_memory_bytes(const ny_table *table);
/* The table whose tablets hold the rows: a companion's base, or the table itself. */
static inline const ny_table *ny_table_stored(const ny_table *table) {
    return table->base ? table->base : table;
}
/* The first values that a row can have at or after a range's `start` or `stop`: one per range column, with strings in
 * `arena` or the table. NULL if that end is unbounded. */
const ny_value *ny_table_bound_values(const ny_table *table, ny_slice bound, ny_arena *arena);
/* Appends a range as Impala shows it: 10 <= VALUES < 30, VALUES >= ("a", 1), VALUE = 5, UNBOUNDED. */
void ny_table_put_range(ny_buffer *out, const ny_table *table, const ny_range *range);
/* Appends a tablet's place as Kudu shows it: HASH (a, b) PARTITION 3, RANGE (c) PARTITION 10 <= VALUES < 30. */
void ny_table_put_partition(ny_buffer *out, const ny_table *table, uint32_t tablet);
/* Whether the range holds just the value at its start. */
bool ny_table_range_is_single(const ny_table *table, const ny_range *range);

/* Requests name columns exactly, and are borrowed for the call. */
typedef struct {
    const char *const *columns;
    uint32_t column_count;
    uint32_t bucket_count, seed;
} ny_hash_spec;

typedef struct {
    ny_bound_kind kind;
    const ny_value *values; /* One per range column; is_null leaves it unset, and so least. */
} ny_range_bound;

typedef struct {
    ny_range_bound lower, upper;
    bool has_own_hash;
    const ny_hash_spec *hashes;
    uint32_t hash_count;
} ny_range_spec;
/* A range's bounds exactly as they are stored: inclusive below, exclusive above. */
ny_range_spec ny_table_range_spec(const ny_table *table, const ny_range *range, ny_arena *arena);
/* Checks a request's bounds, and puts them in that form, in `arena`. If one of the table's ranges holds the same rows,
 * they become its bounds. */
NY_MUST_USE ny_code ny_table_resolve_range(const ny_table *table, ny_range_spec *spec, ny_arena *arena,
                                           ny_status *status);

typedef struct {
    const char *name, *owner, *comment; /* The last two may be NULL. */
    const ny_column *columns;           /* Key first. Ids and read defaults are filled in. */
    uint32_t column_count, key_count;
    const ny_hash_spec *hashes;
    uint32_t hash_count;
    const char *const *range_columns;
    uint32_t range_column_count;
    const ny_range_spec *ranges; /* With none, there is one unbounded range. */
    uint32_t range_count;
    bool may_lack_ranges;          /* Then with none, there are no tablets yet. */
    const ny_value *const *splits; /* Each cuts a range in two, and has values as a bound does. */
    uint32_t split_count;
    uint32_t replica_count; /* 0 for the default. */
    const ny_property *properties;
    uint32_t property_count;
} ny_table_spec;

typedef enum {
    NY_ADD_COLUMN,        /* column; its write default becomes the read default too */
    NY_DROP_COLUMN,       /* name */
    NY_ALTER_COLUMN,      /* name, column: takes its name, write default, hints, comment and immutable flag */
    NY_ADD_RANGE,         /* range; NY_ALREADY_PRESENT if the same one exists */
    NY_DROP_RANGE,        /* range; NY_NOT_FOUND unless the same one exists */
    NY_RENAME_TABLE,      /* text */
    NY_SET_OWNER,         /* text */
    NY_SET_COMMENT,       /* text */
    NY_SET_PROPERTY,      /* name, text; empty text unsets */
    NY_SET_REPLICA_COUNT, /* replica_count */
} ny_alter_kind;

typedef struct {
    ny_alter_kind kind;
    const char *name, *text;
    ny_column column;
    ny_range_spec range;
    uint32_t replica_count;
    const char *hold_owner; /* Of a step that sets a consumer's hold. NULL keeps the one that it has, if any. */
} ny_alter_step;
