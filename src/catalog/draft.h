/* A definition while it is being made, changed or decoded. All three end in ny_draft_finish, so one set of rules holds
 * for every table. Private to this folder. */
#pragma once

#include "catalog/definition.h"

typedef struct {
    ny_slice start, stop;
    ny_hash_schema hash;
    const ny_id *tablet_ids; /* NULL until a new range gets them. */
} ny_draft_range;

/* All zeros is empty. What it points to is in `arena`, or outlives it. */
typedef struct {
    ny_arena arena;
    ny_id id;
    const char *name, *owner, *comment;
    uint32_t replica_count;
    int64_t created_micros, purge_micros, dropped_micros;
    const ny_id *server_ids; /* NULL, or one for each tablet. */
    uint64_t revision;
    uint32_t schema_version, key_count, next_column_id;
    NY_ARRAY(ny_column) columns;
    ny_hash_schema hash;
    const uint32_t *range_column_ids;
    uint32_t range_column_count;
    NY_ARRAY(ny_draft_range) ranges; /* Ascending. */
    NY_ARRAY(ny_property) properties;
    NY_ARRAY(ny_hold) holds;
    NY_ARRAY(ny_tag) tags;
    bool is_changes; /* A companion, as a server has described it. */
} ny_draft;

/* For a draft's arrays, which keep their order. */
#define NY_DRAFT_INSERT(array, at, item)                                                                               \
    (NY_PUSH(array, item),                                                                                             \
     memmove((array).items + (at) + 1, (array).items + (at), ((array).count - 1 - (at)) * sizeof(item)),               \
     (void)((array).items[at] = (item)))
#define NY_DRAFT_REMOVE(array, at)                                                                                     \
    (void)memmove((array).items + (at), (array).items + (at) + 1, (--(array).count - (at)) * sizeof *(array).items)

typedef struct ny_owned_table {
    ny_table table; /* First, so that the public pointer leads here. */
    ny_refs refs;
    ny_arena arena;
    _Atomic(struct ny_owned_table *) companion; /* Once it has been asked for. It shares `refs`... */
    struct ny_owned_table *owner;               /* ...through this. */
    const ny_table *source;                     /* NULL, or a retained table that this one borrows from. */
} ny_owned_table;
void ny_owned_table_free(ny_owned_table *owned);

ny_draft ny_draft_of(const ny_table *table); /* Borrows from it. */

void ny_draft_take_schema(ny_draft *draft, const ny_schema *schema); /* Borrows its names and defaults. */
/* Checks the draft and copies it into a table. Ranges without tablets get them from `ids`. */
NY_MUST_USE ny_code ny_draft_finish(const ny_draft *draft, ny_id_source ids, const ny_table **out, ny_status *status);
void ny_draft_free(ny_draft *draft);

ny_id ny_id_generate(ny_id_source ids);

/* Checks the hash schemas, the range columns and the ranges, once the columns are known to be sound. */
NY_MUST_USE ny_code ny_draft_check_partitioning(const ny_draft *draft, const ny_schema *schema, ny_status *status);
/* Checks every property, and reads the known ones. */
NY_MUST_USE ny_code ny_properties_parse(const ny_property *properties, size_t count, ny_table_settings *out,
                                        ny_status *status);

const char *ny_property_consumer(const char *key); /* The name in a consumer's property, or NULL for any other. */
NY_MUST_USE ny_code ny_holds_check(const ny_hold *holds, size_t count, ny_status *status);
NY_MUST_USE ny_code ny_draft_read_holds(ny_draft *draft, ny_status *status); /* From a companion's properties. */

NY_MUST_USE ny_code ny_tags_check(const ny_tag *tags, size_t count, ny_status *status);
ny_timestamp ny_tags_least_position(const ny_tag *tags, size_t count);      /* Or NY_TIMESTAMP_MAX. */
NY_MUST_USE ny_code ny_draft_read_tags(ny_draft *draft, ny_status *status); /* From a companion's properties. */
/* Takes the value of the tag's property. The position may not be after `latest`. */
NY_MUST_USE ny_code ny_draft_set_tag(ny_draft *draft, const char *name, const char *value, ny_timestamp latest,
                                     ny_status *status);
