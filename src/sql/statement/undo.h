/* The statements about tags and dropped tables, and what others need of them. */
#pragma once

#include "client/dropped.h"
#include "sql/statement/run.h"

NY_MUST_USE ny_code ny_run_create_tag(ny_run *run);
NY_MUST_USE ny_code ny_run_drop_tag(ny_run *run);
NY_MUST_USE ny_code ny_run_show_tags(ny_run *run);
NY_MUST_USE ny_code ny_run_recall_table(ny_run *run);
NY_MUST_USE ny_code ny_run_purge_tables(ny_run *run);
NY_MUST_USE ny_code ny_run_show_dropped_tables(ny_run *run);

/* What follows AS OF. A tag is that of the table with this stored name or, with NULL, that of any table. */
NY_MUST_USE ny_code ny_run_evaluate_snapshot(ny_run *run, ny_sql_span time, const char *table_name,
                                             ny_timestamp *snapshot);
/* After run->table has lost a column or a range, which `what` says. */
void ny_run_warn_of_tags(ny_run *run, const char *what);

/* Keeps the table unless the statement says PURGE. If it can be recalled, *purge_micros is set to until when. */
NY_MUST_USE ny_code ny_run_drop_stored(ny_run *run, const char *stored_name, int64_t *purge_micros);
NY_MUST_USE ny_code ny_run_list_dropped(ny_run *run, ny_dropped_tables *out);
