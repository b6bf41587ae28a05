/* Expired rows are found by a scan in key order, and deleted by ordinary writes that carry the bound. Apply tests each
 * row against that again, so replicas need no clock and a row that is renewed meanwhile stays. */
#include "node/expiry.h"

#include "column/calendar.h"
#include "node/internal.h"
#include "node/write.h"
#include "runtime/log.h"

enum {
    BATCH_ROWS = 16384,
    BATCH_BYTES = 1 << 20,
    ROUND_MICROS = 1000 * 1000,
    TENDING_MICROS = 10 * ROUND_MICROS,
    REST_MICROS_MAX = 60 * ROUND_MICROS,
    REST_FACTOR = 20, /* A tablet rests at least this many times as long as it took to find nothing. */
    CLOSE_MICROS = ROUND_MICROS,
};

/* One tablet's expiry. */
typedef struct {
    ny_node *node;
    const ny_table *table;
    uint32_t tablet;
    ny_batch_expiry expiry;
    uint64_t deadline_micros;        /* Monotonic: no batch is begun after it. */
    bool is_asked, is_in_background; /* Neither at the close. */
    ny_batch_column *keys;
    ny_buffer next_key;
    bool has_ended;
    uint64_t last_scan_micros;
} sweep;

ny_rule_moment ny_node_rule_moment(ny_node *node, bool is_asked) {
    ny_mutex_lock(&node->mutex);
    ny_rule_moment moment = {ny_os_wall_micros(node->os), ny_node_trusted_micros(node, is_asked), 0};
    ny_mutex_unlock(&node->mutex);
    return moment;
}

static bool must_stop(const sweep *self) {
    return (self->is_in_background && self->node->expiry.is_stopped) ||
           ny_os_monotonic_micros(self->node->os) > self->deadline_micros;
}

static ny_code read_keys(sweep *self, ny_scan_reader *reader, ny_status *status) {
    for (size_t bytes = 0; self->keys[0].values.count < BATCH_ROWS && bytes < BATCH_BYTES;) {
        ny_rows rows;
        ny_code code = ny_scan_reader_next(reader, &rows, status);
        self->has_ended = code != NY_OK || (rows.count == 0 && (!rows.is_paused || must_stop(self)));
        if (self->has_ended) return code;
        if (rows.count == 0) continue;
        for (uint32_t c = 0; c < self->table->schema->key_count; c++)
            ny_vector_append_range(&self->keys[c].values, &rows.columns[c], 0, rows.count);
        bytes += ny_vector_size_bytes(rows.keys);
        ny_slice last = ny_vector_bytes(rows.keys, rows.count - 1);
        self->next_key.size = 0;
        ny_put_bytes(&self->next_key, last.data, last.size);
        ny_put_u8(&self->next_key, 0);
    }
    return NY_OK;
}

static ny_code scan_keys(sweep *self, ny_tablet *tablet, ny_status *status) {
    const ny_schema *schema = self->table->schema;
    uint32_t *ids = NY_NEW_ARRAY(uint32_t, schema->key_count);
    for (uint32_t c = 0; c < schema->key_count; c++) ids[c] = schema->columns[c].id;
    ny_predicate is_old = {self->expiry.column_id, NY_IN_RANGE,
                           .upper = {NY_EXCLUSIVE, {.integer = self->expiry.below}}};
    ny_scan_spec spec = {.snapshot = ny_tablet_get_stats(tablet).applied.timestamp + 1,
                         .column_ids = ids,
                         .column_count = schema->key_count,
                         .predicates = &is_old,
                         .predicate_count = 1,
                         .start_key = ny_buffer_slice(&self->next_key),
                         .ordered = true,
                         .may_pause = true,
                         .schema = schema};
    ny_scan *scan = NULL;
    ny_code code = ny_scan_open(tablet, &spec, &scan, status);
    ny_scan_reader *reader = code == NY_OK ? ny_scan_reader_open(scan) : NULL;
    if (code == NY_OK) code = read_keys(self, reader, status);
    ny_scan_reader_close(reader);
    ny_scan_close(scan);
    free(ids);
    return code;
}

/* The slot is let go before the write, which would otherwise wait for a drop that waits for this. */
static ny_code find_keys(sweep *self, ny_status *status) {
    for (uint32_t c = 0; c < self->table->schema->key_count; c++) ny_vector_clear(&self->keys[c].values);
    ny_slot *slot = NULL;
    self->has_ended = true;
    if (ny_slot_try_acquire(self->node, self->table->tablet_ids[self->tablet], &slot, status) != NY_OK) return NY_OK;
    uint64_t start = ny_os_monotonic_micros(self->node->os);
    ny_code code = NY_OK;
    if (ny_slot_leads(slot)) code = ny_slot_await(slot, 0, status);
    if (ny_slot_leads(slot) && code == NY_OK) code = scan_keys(self, ny_replica_tablet(slot->replica), status);
    self->last_scan_micros = ny_os_monotonic_micros(self->node->os) - start;
    ny_slot_release(slot);
    return code;
}

static ny_code delete_keys(sweep *self, ny_status *status) {
    uint32_t count = self->keys[0].values.count;
    uint8_t *ops = memset(ny_alloc(count), NY_OP_DELETE_IGNORE, count);
    ny_batch batch = {0, count, ops, self->table->schema->key_count, self->keys, self->expiry};
    ny_node_write write = {0};
    if (!self->is_asked) write.give_up_micros = ny_os_monotonic_micros(self->node->os) + ROUND_MICROS;
    ny_code code = ny_node_write_prepare(self->table, self->tablet, batch, &write, status);
    if (code == NY_OK) code = ny_node_write_start(self->node, self->table, self->tablet, &write, status);
    if (code == NY_OK) code = ny_node_write_wait(&write, status);
    ny_buffer_free(&write.proposal.body);
    free(write.proposal.outcome.reply.errors.items);
    free(ops);
    return code;
}

static ny_code run_sweep(sweep *self, ny_status *status) {
    const ny_schema *schema = self->table->schema;
    self->keys = NY_NEW_ARRAY(ny_batch_column, schema->key_count);
    for (uint32_t c = 0; c < schema->key_count; c++)
        self->keys[c] =
            (ny_batch_column){schema->columns[c].id, .values.physical = ny_type_physical(schema->columns[c].type)};
    ny_code code = NY_OK;
    while (code == NY_OK && !self->has_ended && !must_stop(self)) {
        code = find_keys(self, status);
        if (code == NY_OK && self->keys[0].values.count > 0) code = delete_keys(self, status);
    }
    for (uint32_t c = 0; c < schema->key_count; c++) ny_vector_free(&self->keys[c].values);
    free(self->keys);
    ny_buffer_free(&self->next_key);
    return code;
}

static sweep begin_sweep(ny_node *node, const ny_table *table, uint32_t tablet, bool is_asked) {
    ny_batch_expiry expiry = ny_table_expiry(table, ny_node_rule_moment(node, is_asked).trusted_micros);
    return (sweep){node, table, tablet, expiry, .deadline_micros = UINT64_MAX, .is_asked = is_asked};
}

ny_code ny_expiry_run_now(ny_node *node, const ny_table *table, ny_status *status) {
    table = ny_table_stored(table);
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && ny_table_expires_rows(table) && i < table->partitioning.tablet_count; i++) {
        sweep self = begin_sweep(node, table, i, true);
        code = run_sweep(&self, status);
    }
    return code;
}

static bool is_due_locked(const ny_slot *slot, uint64_t now) {
    return slot && slot->table && ny_table_expires_rows(slot->table) && now >= slot->next_expiry_micros &&
           ny_slot_leads(slot);
}

static void rest(const sweep *self, ny_code code) {
    ny_node *node = self->node;
    uint64_t micros = (uint64_t)self->table->settings.expire_after_sec * NY_MICROS_PER_SECOND / 16;
    micros = NY_MAX(NY_MIN(micros, REST_MICROS_MAX), self->last_scan_micros * REST_FACTOR);
    if (code == NY_SERVICE_UNAVAILABLE || code == NY_ABORTED || code == NY_ILLEGAL_STATE) micros = 0;
    else if (code != NY_OK) micros = REST_MICROS_MAX;
    ny_mutex_lock(&node->mutex);
    ny_slot *slot = ny_slot_find_locked(node, self->table->tablet_ids[self->tablet]);
    if (slot && slot->table == self->table) slot->next_expiry_micros = ny_os_monotonic_micros(node->os) + micros;
    ny_mutex_unlock(&node->mutex);
}

static void sweep_due_tablets(ny_node *node, const ny_table *table, uint64_t deadline_micros) {
    bool is_closing = deadline_micros != UINT64_MAX;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_mutex_lock(&node->mutex);
        bool is_due = is_due_locked(ny_slot_find_locked(node, table->tablet_ids[i]),
                                    is_closing ? UINT64_MAX : ny_os_monotonic_micros(node->os));
        ny_mutex_unlock(&node->mutex);
        if (!is_due) continue;
        ny_status status;
        sweep self = begin_sweep(node, table, i, false);
        self.deadline_micros = deadline_micros;
        self.is_in_background = !is_closing;
        ny_code code = run_sweep(&self, &status);
        bool is_passing = code == NY_SERVICE_UNAVAILABLE || code == NY_ABORTED || code == NY_ILLEGAL_STATE;
        if (code != NY_OK)
            ny_log(is_passing ? NY_LOG_DEBUG : NY_LOG_WARNING, "rows of table %s have not expired yet: %s", table->name,
                   status.message);
        rest(&self, code);
    }
}

static bool is_embedded(const ny_node *node) {
    return !node->server.peers;
}

static void tend(ny_node *node, const ny_table *table, uint32_t guards_through) {
    ny_rule_moment moment = ny_node_rule_moment(node, false);
    moment.guards_through = guards_through;
    ny_status status;
    const ny_table *tended = NULL;
    ny_code code = ny_table_tend(table, moment, ny_node_id_source(node), &tended, &status);
    if (tended) code = ny_node_replace_table(node, table, tended, &status);
    if (code != NY_OK && code != NY_ABORTED) ny_log(NY_LOG_WARNING, "table %s: %s", table->name, status.message);
    ny_table_release(tended);
}

/* Whoever placed a guard has gone with the process that held the directory. */
static void tend_all(ny_node *node, uint32_t guards_through) {
    ny_tables tables = {0};
    ny_node_get_tables(node, &tables);
    for (size_t i = 0; i < tables.count; i++) tend(node, tables.items[i], guards_through);
    ny_tables_free(&tables);
}

void ny_expiry_open_embedded(ny_node *node) {
    tend_all(node, UINT32_MAX);
}

static void sweep_all(ny_node *node, uint64_t deadline_micros) {
    ny_tables tables = {0};
    ny_node_get_tables(node, &tables);
    for (size_t i = 0; i < tables.count; i++)
        if (ny_table_expires_rows(tables.items[i])) sweep_due_tablets(node, tables.items[i], deadline_micros);
    ny_tables_free(&tables);
}

static void run_round(void *context) {
    ny_node *node = context;
    if (is_embedded(node)) tend_all(node, 0);
    sweep_all(node, UINT64_MAX);
    ny_mutex_lock(&node->mutex);
    node->expiry.is_running = false;
    ny_mutex_unlock(&node->mutex);
}

static uint64_t micros_between_rounds_locked(const ny_node *node) {
    uint64_t micros = 0;
    for (size_t i = 0; i < node->catalog.tables.count; i++) {
        const ny_table *table = node->catalog.tables.items[i];
        if (ny_table_expires_rows(table)) return ROUND_MICROS;
        if (table->settings.range_interval && is_embedded(node)) micros = TENDING_MICROS;
    }
    return micros;
}

void ny_expiry_tick_locked(ny_node *node) {
    ny_expiry *expiry = &node->expiry;
    uint64_t now = ny_os_monotonic_micros(node->os);
    if (expiry->is_running || expiry->is_stopped || !node->does_upkeep || now < expiry->next_round_micros) return;
    uint64_t micros = micros_between_rounds_locked(node);
    expiry->next_round_micros = now + NY_MAX(micros, ROUND_MICROS);
    if (micros == 0) return;
    if (!expiry->thread) expiry->thread = ny_pool_create_waiting(node->os, "expiry", 1);
    expiry->is_running = true;
    ny_pool_post(expiry->thread, run_round, node);
}

void ny_expiry_finish(ny_node *node) {
    ny_mutex_lock(&node->mutex);
    node->expiry.is_stopped = true;
    bool has_changed_something = node->does_upkeep;
    ny_mutex_unlock(&node->mutex);
    ny_pool_free(node->expiry.thread);
    /* Short processes would otherwise never expire a row. */
    if (is_embedded(node) && has_changed_something) sweep_all(node, ny_os_monotonic_micros(node->os) + CLOSE_MICROS);
}
