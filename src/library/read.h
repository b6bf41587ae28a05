/* What a scan and a read by key have in common: a table, some of its columns and a snapshot. */
#pragma once

#include "library/arrow/builder.h"
#include "library/stream.h"

/* The first member of each of their sources. */
typedef struct {
    ny_source source;
    nyala_connection *connection;
    ny_client *client; /* The session's if `staged_at` is set, and otherwise one that never has a transaction. */
    const ny_table *table;
    NY_ARRAY(ny_column) columns; /* Their texts are the table's. */
    NY_ARRAY(uint32_t) column_ids;
    ny_timestamp snapshot;
    ny_timestamp staged_at; /* Of the transaction's latest write to the table, if the rows include that. */
    ny_code (*next_unguarded)(ny_source *source, struct ArrowArray *out, ny_status *status);
} ny_read;

ny_scan_spec ny_read_spec(const ny_read *read);
void ny_read_init_builder(const ny_read *read, ny_arrow_builder *builder);
void ny_read_free(ny_read *read); /* But for what the stream takes. */

/* These take over `read`, and set *out even if they fail. */
NY_MUST_USE ny_code ny_whole_scan_open(ny_call *call, const ny_read *read, ny_source **out);
NY_MUST_USE ny_code ny_filtered_scan_open(ny_call *call, const ny_read *read, ny_table_name name,
                                          const nyala_read_options *options, ny_source **out);
NY_MUST_USE ny_code ny_lookups_open(ny_call *call, const ny_read *read, const nyala_value *keys, size_t value_count,
                                    ny_source **out);

/* Refuses what a later version's options could hold. */
NY_MUST_USE ny_code ny_reserved_check(const uint64_t reserved[4], ny_status *status);
