/* An import from start to end: open the inputs, plan the columns, take one of the paths to the table, report. */
#include <inttypes.h>

#include "catalog/companion.h"
#include "column/format.h"
#include "column/retype.h"
#include "runtime/log.h"
#include "sql/import/changes.h"
#include "sql/import/working_table.h"
#include "sql/table_name.h"

/* An input of more cells goes straight into an existing empty table. A smaller one is checked first, which costs little
 * and, if it is bad, leaves no trace in the table's history either. */
enum { CHECKED_CELLS_MAX = 2000000 };
enum { TAG_DIGITS = 8 };
#define MEMORY_BYTES_MAX (1024 * NY_MIB)
#define MEMORY_BYTES_WITHOUT_CLIENT (64 * NY_MIB)

static bool on_text_progress(void *context, uint64_t done_bytes, uint64_t total_bytes) {
    ny_import_job *job = context;
    const atomic_bool *interrupted = job->options->interrupted;
    ny_status ignored;
    if (!job->is_surveying) return !interrupted || !atomic_load(interrupted);
    return ny_job_advance(job, done_bytes, total_bytes, &ignored) == NY_OK;
}

static void on_engine_progress(void *context, double fraction) {
    (void)fraction;
    ny_import_job *job = context;
    if (job->options->interrupted && atomic_load(job->options->interrupted)) ny_engine_interrupt(job->engine);
}

/* The position in "column7", a name that was made up for a column without one; else 0. */
static uint32_t made_up_position(const char *name) {
    char *end = NULL;
    unsigned long position =
        strncmp(name, "column", strlen("column")) == 0 ? strtoul(name + strlen("column"), &end, 10) : 0;
    return position <= NY_COLUMNS_MAX && end && !*end ? (uint32_t)position : 0;
}

static int compare_positions(const void *a, const void *b) {
    return (int)made_up_position(*(const char *const *)a) - (int)made_up_position(*(const char *const *)b);
}

/* In the order in which a file without a header has them. Where an import named them, that is not the table's order, in
 * which the key comes first. */
static ny_import_names table_column_names(ny_import_job *job) {
    const ny_schema *schema = job->table->schema;
    const char **names = ny_arena_alloc(&job->arena, schema->column_count * sizeof(const char *));
    size_t count = 0;
    bool all_made_up = true;
    for (uint32_t i = 0; i < schema->column_count; i++) {
        if (schema->columns[i].auto_incrementing && schema->column_count > 1) continue;
        names[count++] = schema->columns[i].name;
        all_made_up &= made_up_position(schema->columns[i].name) > 0;
    }
    if (all_made_up) qsort((void *)names, count, sizeof(const char *), compare_positions);
    return (ny_import_names){names, count};
}

/* Without positions, which would make a row of data that holds those numbers look like the header. */
static ny_import_names key_names(ny_import_job *job) {
    ny_import_names key = job->options->key;
    const char **names = ny_arena_alloc(&job->arena, key.count * sizeof(const char *));
    size_t count = 0;
    for (size_t i = 0; i < key.count; i++)
        if (key.items[i][strspn(key.items[i], "0123456789")]) names[count++] = key.items[i];
    return (ny_import_names){names, count};
}

static ny_code open_inputs(ny_import_job *job, ny_status *status) {
    const ny_import_options *options = job->options;
    ny_import_names known = options->columns;
    if (known.count == 0) known = job->table ? table_column_names(job) : key_names(job);
    ny_text_options text = options->text;
    text.known_names = known.items;
    text.known_count = (uint32_t)known.count;
    text.table_exists = job->table || options->columns.count;
    text.no_header |= options->columns.count > 0;
    text.temp_directory = job->temp_directory;
    text.progress = on_text_progress;
    text.progress_context = job;
    job->activity = "Examining";
    job->is_surveying = true;
    job->inputs = NY_NEW_ARRAY(ny_input, options->paths.count);
    ny_code code = NY_OK;
    while (code == NY_OK && job->input_count < options->paths.count) {
        ny_input *input = &job->inputs[job->input_count];
        code = ny_input_open(options->paths.items[job->input_count++], &text, job->engine, input, status);
        job->input_rows += input->row_count;
    }
    job->is_surveying = false;
    return code;
}

void ny_import_drop_leftovers(ny_client *client) {
    if (ny_client_is_shared(client)) return; /* Nothing tells them from the work of imports that are running. */
    ny_status status;
    ny_names names = {0};
    ny_code code = ny_client_list_tables(client, &names, &status);
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        const char *suffix = strrchr(names.items[i], '$');
        if (suffix && strncmp(suffix, NY_UNFINISHED_SUFFIX, strlen(NY_UNFINISHED_SUFFIX)) == 0)
            code = ny_working_table_drop(client, names.items[i], &status);
    }
    if (code != NY_OK)
        ny_log(NY_LOG_WARNING, "an unfinished import's table is left for the next start: %s", status.message);
    ny_names_free(&names);
}

/* Once a table exists, no other import can give its work that name, so that work is of no use, whether the import has
 * died or still runs. A very long name is cut short in working names, which may then be another table's. */
static void drop_superseded_tables(ny_import_job *job, const char *stored_name) {
    enum { CHAR_BYTES_MAX = 4 };
    if (!ny_client_is_shared(job->client) || strlen(stored_name) + CHAR_BYTES_MAX > NY_WORKING_STEM_BYTES_MAX) return;
    char *prefix = ny_format("%s" NY_UNFINISHED_SUFFIX "-", stored_name);
    size_t size = strlen(prefix);
    ny_status status;
    ny_names names = {0};
    ny_code code = ny_client_list_tables(job->client, &names, &status);
    bool exists = false; /* It is listed before the names that begin with it. */
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        const char *name = names.items[i];
        exists |= strcmp(name, stored_name) == 0;
        if (exists && strncmp(name, prefix, size) == 0 && strlen(name) == size + TAG_DIGITS)
            code = ny_working_table_drop(job->client, name, &status);
    }
    if (code != NY_OK)
        ny_job_note(job, "what earlier imports left as %s* could not be dropped: %s", prefix, status.message);
    ny_names_free(&names);
    free(prefix);
}

/* If another client has made the table meanwhile, that is the cause, since it may have dropped this import's work. */
static ny_code blame_rival(ny_import_job *job, const char *stored_name, ny_status *status) {
    const ny_table *table = NULL;
    ny_status ignored;
    bool has_rival = ny_client_open_table(job->client, stored_name, &table, &ignored) == NY_OK &&
                     (!job->table || !ny_id_equal(&table->id, &job->table->id));
    ny_table_release(table);
    if (!has_rival) return status->code;
    return ny_fail(status, NY_ALREADY_PRESENT, "table %s already exists: another client created it during the import",
                   ny_quote_text(stored_name).text);
}

static ny_code reopen_table(ny_import_job *job, const char *name, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = ny_client_open_table(job->client, name, &table, status);
    if (code != NY_OK) return code;
    /* A server does not say which id an added column will get. */
    uint32_t first_added = job->table ? job->table->schema->column_count : job->schema->column_count;
    bool as_planned = table->schema->column_count == job->schema->column_count &&
                      (!job->table || strcmp(job->table->id.text, table->id.text) == 0);
    for (uint32_t i = 0; as_planned && i < table->schema->column_count; i++) {
        const ny_column *found = &table->schema->columns[i], *planned = &job->schema->columns[i];
        as_planned = i < first_added ? found->id == planned->id : strcmp(found->name, planned->name) == 0;
        as_planned &= ny_type_equal(found->type, planned->type);
    }
    ny_table_release(job->table);
    job->table = table;
    return as_planned ? NY_OK : ny_fail(status, NY_ILLEGAL_STATE, "the table was altered during the import");
}

static ny_code alter_columns(ny_import_job *job, ny_status *status) {
    ny_alter_step *steps = ny_arena_alloc(&job->arena, job->schema->column_count * sizeof *steps);
    uint32_t count = ny_job_list_retypes(job, steps);
    for (uint32_t i = job->table->schema->column_count; i < job->schema->column_count; i++) {
        const ny_column *column = &job->schema->columns[i];
        steps[count++] = (ny_alter_step){.kind = NY_ADD_COLUMN, .column = *column};
        ny_job_note(job, "%s column %s as %s", job->options->dry_run ? "would add" : "added",
                    ny_quote_text(column->name).text, ny_type_name(column->type).text);
    }
    if (job->options->dry_run || count == 0) return NY_OK;
    ny_code code = ny_client_alter_table(job->client, job->table->name, steps, count, status);
    job->added_columns = code == NY_OK;
    return code == NY_OK ? reopen_table(job, job->table->name, status) : code;
}

static ny_code write_changes(ny_import_job *job, ny_changes *changes, ny_status *status) {
    ny_code code = ny_job_begin_writes(job, status);
    return code == NY_OK ? ny_job_end_writes(job, ny_changes_write(changes, status), status) : code;
}

static ny_code check_then_write(ny_import_job *job, ny_status *status) {
    const ny_import_options *options = job->options;
    const ny_import_report *report = job->report;
    if (job->client) /* The comparison holds up to half its share while the engine still reads. */
        ny_engine_limit_memory(job->engine, ny_client_query_memory_bytes(job->client) - job->memory_bytes / 2);
    ny_changes *changes = ny_changes_create(job);
    ny_code code = ny_job_diff(job, changes, status);
    if (code == NY_OK && report->deleted > 0 && report->rows == 0 && !options->allow_empty)
        code = ny_fail(status, NY_INVALID_ARGUMENT,
                       "the input has no rows, so --mode sync would delete all %" PRIu64 " rows of the table; pass "
                       "--allow-empty if that is meant",
                       report->deleted);
    if (code == NY_OK && job->table) code = alter_columns(job, status);
    if (code == NY_OK && !options->dry_run) code = write_changes(job, changes, status);
    if (code == NY_OK) ny_changes_note_kept_rows(changes);
    ny_changes_free(changes);
    return code;
}

/* The direct path tells repeated keys by failed inserts, but rows that bring their automatic ids are upserts. */
static bool can_load_directly(const ny_import_job *job) {
    return job->makes_ids || !job->schema->columns[job->schema->key_count - 1].auto_incrementing;
}

static ny_code fill_existing_table(ny_import_job *job, ny_status *status) {
    const ny_import_options *options = job->options;
    if (job->makes_ids && options->mode == NY_IMPORT_SYNC)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--mode sync matches rows by key, but the input lacks the table's " NY_AUTO_INCREMENTING_NAME
                       "; import into a new table instead");
    if (job->makes_ids && options->mode == NY_IMPORT_DELETE)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--mode delete matches rows by key, but the input lacks the table's " NY_AUTO_INCREMENTING_NAME);
    ny_table_stats stats;
    ny_code code = ny_client_table_stats(job->client, job->table, &stats, status);
    /* A user with rights to columns alone is not told the count. Only an import that holds the directory relies on it.
     */
    if (code == NY_NOT_AUTHORIZED) stats.live_rows = 1;
    else if (code != NY_OK) return code;
    if (job->makes_ids && stats.live_rows > 0)
        ny_job_note(job, "the table numbers its rows and the input has no " NY_AUTO_INCREMENTING_NAME
                         ", so every row is added as a new one");
    bool is_large = job->input_rows > CHECKED_CELLS_MAX / job->cells.count;
    bool can_undo = !job->makes_ids && job->schema->column_count == job->table->schema->column_count &&
                    ny_schema_takes_same_cells(job->schema, job->table->schema);
    job->has_read_stored_columns = true;
    /* Undoing deletes by key, which would also take out what other clients have written meanwhile. */
    if (ny_client_is_shared(job->client)) can_undo = false;
    /* Under a sequence column those deletes would be remembered, and the mended input would lose to them. */
    if (job->sequence || options->mode == NY_IMPORT_DELETE) can_undo = false;
    if (stats.live_rows == 0 && is_large && can_undo && can_load_directly(job) && !options->dry_run)
        return ny_job_load(job, true, status);
    return check_then_write(job, status);
}

static ny_code fill_new_table(ny_import_job *job, ny_table_name name, ny_status *status) {
    const char *stored_name = NULL;
    ny_code code = job->client ? ny_table_name_for_new(job->client, name, &job->arena, &stored_name, status) : NY_OK;
    if (code != NY_OK) return code;
    if (job->options->dry_run) return check_then_write(job, status);

    NY_ASSERT(stored_name); /* Only a dry run has no client. */
    char *working_name = ny_working_table_name(job->client, stored_name);
    ny_table_spec spec = {.name = working_name,
                          .comment = NY_WORKING_TABLE_COMMENT,
                          .columns = job->schema->columns,
                          .column_count = job->schema->column_count,
                          .key_count = job->schema->key_count};
    const ny_alter_step reveal[] = {{.kind = NY_RENAME_TABLE, .text = stored_name},
                                    {.kind = NY_SET_COMMENT, .text = ""}};
    job->stored_count = (uint32_t)job->cells.count;
    if (!ny_client_is_shared(job->client)) code = ny_working_table_drop(job->client, working_name, status);
    if (code == NY_OK) code = ny_client_create_table(job->client, &spec, status);
    if (code == NY_OK) code = reopen_table(job, working_name, status);
    if (code == NY_OK) code = can_load_directly(job) ? ny_job_load(job, false, status) : check_then_write(job, status);
    if (code == NY_OK) code = ny_client_alter_table(job->client, working_name, reveal, NY_COUNT(reveal), status);
    ny_status problem;
    if (code == NY_OK) drop_superseded_tables(job, stored_name);
    else if (ny_working_table_drop(job->client, working_name, &problem) != NY_OK)
        ny_job_note(job, "the unfinished table %s could not be dropped: %s", working_name, problem.message);
    else if (code != NY_INVALID_ARGUMENT && ny_client_is_shared(job->client))
        code = blame_rival(job, stored_name, status);
    free(working_name);
    return code;
}

static ny_code run(ny_import_job *job, ny_status *status) {
    ny_table_name name;
    ny_code code = ny_table_name_parse(job->options->table, &job->arena, &name, status);
    if (code != NY_OK) return code;
    code = job->client ? ny_table_name_open(job->client, name, &job->table, status) : NY_NOT_FOUND;
    if (code != NY_OK && code != NY_NOT_FOUND) return code;
    if (job->table && job->table->is_changes) return ny_companion_refuse(job->options->table, status);
    if (!job->table && job->options->mode == NY_IMPORT_DELETE)
        return ny_fail(status, NY_NOT_FOUND, "table %s does not exist, so --mode delete has nothing to delete from",
                       ny_quote_text(job->options->table).text);
    job->report->created = !job->table;
    code = open_inputs(job, status);
    if (code == NY_OK) code = ny_job_plan_columns(job, status);
    if (code == NY_OK) code = ny_job_plan_sequence(job, status);
    if (code != NY_OK) return code;
    if (!job->table) return fill_new_table(job, name, status);
    if (!job->options->dry_run) drop_superseded_tables(job, job->table->name);
    return fill_existing_table(job, status);
}

static int64_t first_micros_showing(const ny_import_job *job) {
    if (job->written.last_timestamp) return ny_timestamp_micros(job->written.last_timestamp) + 1;
    if (!job->client) return ny_os_wall_micros(ny_os_real());
    return ny_timestamp_micros((job->snapshot ? job->snapshot : ny_client_snapshot(job->client)) - 1) + 1;
}

static void say_what_was_written(const ny_import_job *job, ny_status *status) {
    enum { CAUSE_BYTES_MAX = sizeof status->message - 256 };
    const ny_write_counts *counts = &job->written.counts;
    ny_buffer outcome = {0};
    if (job->report->created) {
        ny_put_text(&outcome, "Nothing was changed: the table was not created.");
    } else if (job->is_in_doubt) {
        ny_put_text(&outcome, "Either all of the import was written or none of it; --dry-run tells which.");
    } else if (counts->inserted + counts->updated + counts->deleted + job->written.doubtful_rows > 0) {
        ny_put_format(&outcome,
                      "Part of the import was written and stays: %" PRIu64 " rows inserted, %" PRIu64
                      " updated, %" PRIu64 " deleted.",
                      counts->inserted, counts->updated, counts->deleted);
        if (!job->makes_ids)
            ny_put_format(&outcome, " To finish it, run it again%s.",
                          job->options->mode == NY_IMPORT_INSERT ? " with --mode ignore" : "");
    } else {
        ny_put_text(&outcome, job->added_columns ? "Columns were added or changed, but no row was changed."
                                                 : "Nothing was changed.");
    }
    int posix_code = status->posix_code;
    ny_status_set(status, status->code, "%.*s\n%s", CAUSE_BYTES_MAX, status->message, ny_buffer_text(&outcome));
    status->posix_code = posix_code;
    ny_buffer_free(&outcome);
}

/* The inputs' notes go first, as they came first. */
static void collect_notes(ny_import_job *job) {
    ny_names own = job->report->notes;
    job->report->notes = (ny_names){0};
    for (size_t i = 0; i < job->input_count; i++)
        ny_input_collect_notes(&job->inputs[i], job->options->paths.count > 1, &job->report->notes);
    for (size_t i = 0; i < own.count; i++) NY_PUSH(job->report->notes, own.items[i]);
    free((void *)own.items);
}

ny_code ny_import_run(ny_client *client, const ny_import_options *options, ny_import_report *report,
                      ny_status *status) {
    NY_ASSERT(options->paths.count > 0 && (client || options->dry_run));
    *report = (ny_import_report){0};
    ny_import_job job = {.options = options, .report = report, .client = client, .engine = ny_engine_open(client)};
    if (client) {
        job.memory_bytes = NY_MIN(ny_client_query_memory_bytes(client) / 2, MEMORY_BYTES_MAX);
        job.temp_directory = ny_client_temp_directory(client);
    } else {
        job.memory_bytes = MEMORY_BYTES_WITHOUT_CLIENT;
        job.temp_directory = getenv("TMPDIR");
        if (!job.temp_directory) job.temp_directory = "/tmp";
    }
    ny_engine_on_progress(job.engine, on_engine_progress, &job);

    ny_code code = run(&job, status);
    if (code != NY_OK) ny_job_offer_retype(&job, status);
    if (code == NY_OK) report->as_of_micros = first_micros_showing(&job);
    else say_what_was_written(&job, status);
    report->schema = job.schema;
    collect_notes(&job);

    for (size_t i = 0; i < job.input_count; i++) ny_input_close(&job.inputs[i]);
    free(job.inputs);
    free(job.cells.items);
    ny_engine_close(job.engine);
    ny_table_release(job.table);
    ny_arena_free(&job.arena);
    return code;
}

void ny_import_report_free(ny_import_report *report) {
    ny_schema_release(report->schema);
    ny_names_free(&report->notes);
    *report = (ny_import_report){0};
}
