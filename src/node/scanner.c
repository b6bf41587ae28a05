/* A tablet's scan, with what clients add to it: Bloom filters, masks, a limit and the IS_DELETED column. */
#include "column/changes.h"
#include "node/scanner_state.h"
#include "tablet/restricted.h"
#include "tablet/scan_append.h"

enum {
    SCANNER_BYTES = 16 << 10, /* Before it has read anything... */
    COLUMN_BYTES = 32 << 10,  /* ...and a guess for each column, until it can be measured. */
    PINNED_MEMTABLES_MAX = 2, /* In memtable budgets. */
};

static uint32_t place_of(uint32_t column_id, uint32_t *ids, uint32_t *count) {
    for (uint32_t i = 0; i < *count; i++)
        if (ids[i] == column_id) return i;
    ids[*count] = column_id;
    return (*count)++;
}

static void make_survivors(ny_scanner *scanner) {
    uint32_t count = scanner->facts.column_count;
    scanner->survivors = NY_NEW_ARRAY(ny_vector, count + 1);
    for (uint32_t c = 0; c < count; c++)
        scanner->survivors[c].physical = ny_type_physical(scanner->facts.columns[c].type);
    scanner->survivors[count].physical = NY_BYTES;
}

/* Returns the request's spec, widened by the columns that its Bloom filters test. */
static ny_scan_spec copy_request(ny_scanner *scanner, const ny_scanner_request *request) {
    ny_arena *arena = &scanner->arena;
    ny_scan_spec spec = request->spec;
    uint32_t count = spec.column_count + (request->is_deleted_at >= 0);
    scanner->facts = (ny_scanner_facts){ny_arena_copy(arena, request->results, count * sizeof(ny_reply_column)), count,
                                        request->format, .is_point = false};
    scanner->columns = ny_arena_alloc(arena, count * sizeof(ny_vector));
    scanner->is_deleted_at = request->is_deleted_at;
    scanner->all_false.physical = NY_I8;
    scanner->rows_left = request->limit;
    scanner->client = request->client;
    spec.may_pause = true;
    spec.rows_wanted = request->limit;
    if (request->bloom_count == 0) return spec;

    uint32_t *ids = ny_arena_alloc(arena, (spec.column_count + request->bloom_count) * sizeof *ids);
    for (uint32_t i = 0; i < spec.column_count; i++) ids[i] = spec.column_ids[i];
    spec.column_ids = ids;
    scanner->bloom_count = request->bloom_count;
    scanner->blooms = ny_arena_copy(arena, request->blooms, request->bloom_count * sizeof(ny_bloom));
    scanner->bloom_places = ny_arena_alloc(arena, request->bloom_count * sizeof(uint32_t));
    for (uint32_t i = 0; i < request->bloom_count; i++) {
        ny_bloom *bloom = &scanner->blooms[i];
        bloom->buckets.data = ny_arena_copy(arena, bloom->buckets.data, bloom->buckets.size);
        scanner->bloom_places[i] = place_of(bloom->column_id, ids, &spec.column_count);
    }
    make_survivors(scanner);
    return spec;
}

/* Whether the scan needs history below `horizon`. */
static bool reaches_below(const ny_scan_spec *spec, ny_timestamp horizon) {
    ny_change_window window = ny_changes_window(spec->predicates, spec->is_changes ? spec->predicate_count : 0);
    return (window.has_start && window.start < horizon) ||
           (spec->is_diff ? spec->diff_start : spec->snapshot) < horizon;
}

/* Behind a fence, a commit may yet be stamped below what is applied. */
static ny_timestamp latest_snapshot(ny_tablet *tablet) {
    ny_tablet_stats stats = ny_tablet_get_stats(tablet);
    return (stats.fenced_at ? stats.fenced_at : stats.applied.timestamp) + 1;
}

static ny_code open_scan(ny_tablet *tablet, ny_scan_spec *spec, const ny_scanner_request *request, ny_scan **out,
                         ny_status *status) {
    bool reads_latest = request->reads_latest;
    for (;;) {
        if (reads_latest) spec->snapshot = latest_snapshot(tablet);
        ny_code code = request->restriction ? ny_scan_open_restricted(tablet, spec, request->restriction, out, status)
                                            : ny_scan_open(tablet, spec, out, status);
        if (code == NY_OK) return NY_OK;
        if (code == NY_ABORTED) return status->code = NY_INVALID_ARGUMENT; /* Its transaction cannot go on. */
        ny_timestamp horizon = ny_tablet_get_stats(tablet).horizon;
        /* The horizon is an entry too, so what is applied now lies above it. */
        if (reads_latest && spec->snapshot < horizon) continue;
        return status->code = reaches_below(spec, horizon) ? NY_INVALID_ARGUMENT : NY_NOT_FOUND;
    }
}

static ny_code admit(ny_scanner *scanner, uint32_t column_count, ny_status *status) {
    ny_node *node = scanner->node;
    while (atomic_load(&node->memtables.used_bytes) > PINNED_MEMTABLES_MAX * node->memtables.limit_bytes)
        if (!ny_scanners_expire_idlest(node))
            return ny_fail(status, NY_SERVICE_UNAVAILABLE, "open scanners hold too many flushed rows in memory");
    size_t bytes = SCANNER_BYTES + (size_t)column_count * COLUMN_BYTES + scanner->arena.total_bytes +
                   ny_scan_memory_bytes(scanner->scan);
    ny_code code = ny_scanners_admit(node, scanner->client, bytes, status);
    if (code == NY_OK) scanner->charged_bytes = bytes;
    return code;
}

static ny_code add_masks(ny_scanner *scanner, const ny_restriction *restriction, const ny_schema *schema,
                         ny_scan_spec *spec, ny_status *status) {
    bool hides_rows = restriction->filter_count > 0 || spec->is_changes || spec->is_diff;
    scanner->facts.hides_rows = hides_rows && !NY_PLANTED("hidden_rows_show_as_more");
    ny_code code = ny_masker_create(restriction, schema, spec, &scanner->arena, &scanner->masker, status);
    if (scanner->masker && !scanner->survivors) make_survivors(scanner);
    return code;
}

static ny_code open_in(ny_slot *slot, const ny_schema *schema, const ny_scanner_request *request, ny_scanner **out,
                       ny_status *status) {
    ny_scanner *scanner = NY_NEW(ny_scanner);
    scanner->node = slot->node;
    scanner->tablet_id = slot->id;
    ny_scanner_enlist(scanner);
    ny_scan_spec spec = copy_request(scanner, request);
    spec.schema = schema;
    ny_code code = request->restriction ? add_masks(scanner, request->restriction, schema, &spec, status) : NY_OK;
    if (code == NY_OK) code = open_scan(ny_replica_tablet(slot->replica), &spec, request, &scanner->scan, status);
    if (code == NY_OK) {
        scanner->facts.is_point = ny_scan_is_point(scanner->scan);
        scanner->is_drained = ny_scan_row_bound(scanner->scan) == 0 && !scanner->facts.hides_rows;
        /* A read of one key ends with its call, so other clients' idle scanners need not keep it out. */
        if (request->may_linger || !scanner->facts.is_point) code = admit(scanner, spec.column_count, status);
    }
    if (code == NY_OK) scanner->tally = ny_slot_tally_scan(slot);
    if (code == NY_OK) *out = scanner;
    else ny_scanner_close(scanner);
    return code;
}

static ny_code check_age(ny_slot *slot, ny_timestamp asked, ny_status *status) {
    if (asked == NY_TIMESTAMP_MAX) return NY_OK;
    ny_mutex_lock(&slot->node->mutex);
    ny_timestamp oldest = ny_oldest_promised_locked(slot);
    ny_mutex_unlock(&slot->node->mutex);
    if (asked >= oldest) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "the snapshot is older than the history that is kept");
}

static uint32_t applied_schema_version(const ny_slot *slot) {
    const ny_schema *schema = ny_tablet_schema(ny_replica_tablet(slot->replica));
    uint32_t version = schema->version;
    ny_schema_release(schema);
    return version;
}

ny_code ny_node_check_definition(ny_node *node, const ny_table *table, uint32_t tablet, ny_status *status) {
    ny_status ignored;
    ny_slot *slot = NULL;
    if (ny_slot_try_acquire(node, ny_slot_id_of(table, tablet), &slot, &ignored) != NY_OK) return NY_OK;
    ny_code code = ny_slot_check_definition(slot, table, status);
    ny_slot_release(slot);
    return code;
}

ny_code ny_scanner_open(ny_node *node, const ny_table *table, uint32_t tablet, const ny_scanner_request *request,
                        ny_read_wait *wait, ny_scanner **out, ny_status *status) {
    *out = NULL;
    ny_slot *slot = NULL;
    ny_code code = ny_slot_try_acquire(node, ny_slot_id_of(table, tablet), &slot, status);
    if (code != NY_OK) return code;
    code = check_age(slot, request->oldest_asked, status);
    if (code == NY_OK && request->spec.transaction && !ny_slot_leads(slot))
        code = ny_fail(status, NY_ILLEGAL_STATE, "only the leader of tablet %s has all of a transaction's rows",
                       slot->id.text);
    wait->waiter.reads_latest = request->reads_latest;
    wait->waiter.reads_staged = request->spec.transaction != 0;
    /* A tablet that cannot log an alter, on a full disk say, still serves the columns that it has. */
    ny_status catch_up_status;
    bool is_behind = code == NY_OK && ny_slot_catch_up(slot, table->schema, &catch_up_status) != NY_OK;
    bool is_ready = false;
    ny_timestamp awaited = request->reads_latest ? request->latest_covers : request->spec.snapshot;
    if (code == NY_OK) code = ny_slot_prepare_read(slot, awaited, wait, &is_ready, status);
    uint32_t version = code == NY_OK && is_ready ? applied_schema_version(slot) : 0;
    if (code == NY_OK && is_ready) code = open_in(slot, table->schema, request, out, status);
    if (code == NY_NOT_FOUND && is_behind) ny_status_prefix(status, "%s", catch_up_status.message);
    else if (code == NY_NOT_FOUND && version < table->schema->version)
        code = ny_fail(status, NY_SERVICE_UNAVAILABLE, "this replica of tablet %s is yet to be altered; try again",
                       slot->id.text);
    ny_slot_release(slot);
    return code;
}

void ny_scanner_close(ny_scanner *scanner) {
    if (!scanner) return;
    if (scanner->user) ny_scanner_unregister(scanner);
    ny_scan_reader_close(scanner->reader);
    ny_scan_close(scanner->scan);
    ny_scanner_delist(scanner);
    ny_scan_tally_release(scanner->tally);
    for (uint32_t c = 0; scanner->survivors && c <= scanner->facts.column_count; c++)
        ny_vector_free(&scanner->survivors[c]);
    ny_vector_free(&scanner->all_false);
    ny_masker_close(scanner->masker);
    ny_budget_release(&scanner->node->scanners.budget, scanner->charged_bytes);
    ny_node_fit_cache(scanner->node);
    ny_arena_free(&scanner->arena);
    free(scanner->survivors);
    free(scanner->user);
    free(scanner);
}

void ny_scanner_count_memory(ny_scanner *scanner) {
    if (!scanner->reader) return;
    size_t bytes = SCANNER_BYTES + scanner->arena.total_bytes + ny_scan_memory_bytes(scanner->scan) +
                   ny_scan_reader_memory_bytes(scanner->reader) + ny_masker_memory_bytes(scanner->masker);
    for (uint32_t c = 0; scanner->survivors && c <= scanner->facts.column_count; c++)
        bytes += ny_vector_memory_bytes(&scanner->survivors[c]);
    ny_budget_charge(&scanner->node->scanners.budget, bytes);
    ny_budget_release(&scanner->node->scanners.budget, scanner->charged_bytes);
    scanner->charged_bytes = bytes;
    ny_node_fit_cache(scanner->node);
}

ny_scan_counts ny_scanner_get_counts(const ny_scanner *scanner) {
    return scanner->scan ? ny_scan_get_counts(scanner->scan) : (ny_scan_counts){0};
}

const ny_scanner_facts *ny_scanner_get_facts(const ny_scanner *scanner) {
    return &scanner->facts;
}

static const ny_vector *is_deleted_of(ny_scanner *scanner, const ny_rows *read) {
    if (read->is_deleted) return read->is_deleted;
    if (scanner->all_false.count == 0) ny_vector_append_repeated(&scanner->all_false, (ny_value){0}, NY_SCAN_ROWS_MAX);
    return &scanner->all_false;
}

static void arrange_columns(ny_scanner *scanner, const ny_rows *read) {
    const ny_vector *next = read->columns;
    for (uint32_t c = 0; c < scanner->facts.column_count; c++)
        scanner->columns[c] = (int)c == scanner->is_deleted_at ? *is_deleted_of(scanner, read) : *next++;
    scanner->rows = (ny_scanner_rows){scanner->columns, read->keys, 0, read->count};
}

static void sift_rows(ny_scanner *scanner, ny_rows *read) {
    uint16_t kept[NY_SCAN_ROWS_MAX];
    uint32_t count = read->count, column_count = scanner->facts.column_count;
    if (scanner->masker) count = ny_masker_apply(scanner->masker, read, kept);
    else
        for (uint32_t row = 0; row < count; row++) kept[row] = (uint16_t)row;
    arrange_columns(scanner, read);
    for (uint32_t i = 0; i < scanner->bloom_count; i++)
        count = ny_bloom_select(&scanner->blooms[i], &read->columns[scanner->bloom_places[i]], kept, count);
    scanner->rows.count = count;
    if (count == 0 || count == read->count) return;
    for (uint32_t c = 0; c < column_count + (read->keys != NULL); c++) {
        ny_vector_clear(&scanner->survivors[c]);
        ny_vector_append_selected(&scanner->survivors[c], c < column_count ? &scanner->columns[c] : read->keys, 0, kept,
                                  count);
    }
    scanner->rows.columns = scanner->survivors;
    if (read->keys) scanner->rows.keys = &scanner->survivors[column_count];
}

static ny_code read_more(ny_scanner *scanner, ny_status *status) {
    if (!scanner->reader) scanner->reader = ny_scan_reader_open(scanner->scan);
    ny_rows read;
    ny_code code = ny_scan_reader_next(scanner->reader, &read, status);
    if (code != NY_OK) return ny_node_judge_read_error(scanner->node, &scanner->tablet_id, status);
    /* A key has one row. */
    scanner->is_drained = read.count == 0 ? !read.is_paused : scanner->facts.is_point;
    if (read.count == 0) return NY_OK;
    if (scanner->bloom_count || scanner->masker) sift_rows(scanner, &read);
    else arrange_columns(scanner, &read);
    scanner->rows.count = (uint32_t)NY_MIN(scanner->rows.count, scanner->rows_left);
    return NY_OK;
}

ny_code ny_scanner_peek(ny_scanner *scanner, ny_scanner_rows *rows, ny_status *status) {
    ny_code code = scanner->rows.count > 0 || ny_scanner_has_ended(scanner) ? NY_OK : read_more(scanner, status);
    *rows = scanner->rows;
    return code;
}

void ny_scanner_advance(ny_scanner *scanner, uint32_t count) {
    NY_ASSERT(count <= scanner->rows.count);
    scanner->rows.first += count;
    scanner->rows.count -= count;
    scanner->rows_left -= count;
    if (scanner->tally) ny_count(&scanner->tally->rows_returned, count);
}

bool ny_scanner_can_append(const ny_scanner *scanner) {
    return scanner->reader && ny_scan_reader_can_append(scanner->reader) && scanner->rows.count == 0 &&
           !scanner->is_drained && scanner->rows_left >= NY_BLOCK_ROWS && scanner->bloom_count == 0 &&
           !scanner->masker && scanner->is_deleted_at < 0;
}

ny_code ny_scanner_append(ny_scanner *scanner, ny_vector *columns, uint32_t *count, ny_status *status) {
    NY_ASSERT(ny_scanner_can_append(scanner));
    ny_rows read;
    *count = 0;
    if (ny_scan_reader_append(scanner->reader, columns, &read, status) != NY_OK)
        return ny_node_judge_read_error(scanner->node, &scanner->tablet_id, status);
    scanner->is_drained = read.count == 0 && !read.is_paused;
    scanner->rows_left -= *count = read.count;
    return NY_OK;
}

void ny_scanner_take_back(ny_scanner *scanner, ny_vector *columns, uint32_t count) {
    if (!scanner->survivors) make_survivors(scanner);
    for (uint32_t c = 0; c < scanner->facts.column_count; c++) {
        ny_vector_clear(&scanner->survivors[c]);
        ny_vector_append_range(&scanner->survivors[c], &columns[c], columns[c].count - count, count);
        columns[c].count -= count;
    }
    scanner->rows = (ny_scanner_rows){scanner->survivors, NULL, 0, count};
    scanner->rows_left += count;
}

bool ny_scanner_ends_after(const ny_scanner *scanner, uint32_t count) {
    return scanner->rows_left == count || (scanner->is_drained && scanner->rows.count == count);
}

bool ny_scanner_has_ended(const ny_scanner *scanner) {
    return ny_scanner_ends_after(scanner, 0);
}

ny_code ny_node_split_keys(ny_node *node, const ny_table *table, uint32_t tablet, const ny_scan_spec *spec,
                           uint64_t target_bytes, ny_key_splits *out, ny_status *status) {
    *out = (ny_key_splits){.cuts.physical = NY_BYTES};
    ny_slot *slot = NULL;
    ny_code code = ny_slot_try_acquire(node, ny_slot_id_of(table, tablet), &slot, status);
    if (code != NY_OK) return code;
    ny_tablet *stored = ny_replica_tablet(slot->replica);
    code = table->is_changes ? ny_feed_split_keys(stored, table, spec, target_bytes, out, status)
                             : ny_tablet_split(stored, spec->start_key, spec->stop_key, target_bytes, spec->column_ids,
                                               spec->column_count, out, status);
    if (code != NY_OK) code = ny_node_judge_read_error(node, &slot->id, status);
    ny_slot_release(slot);
    return code;
}
