/* Clients that read whole tablets, from leaders and followers alike. */
#include "model.h"

enum { TIMEOUT_MICROS = SECOND };

typedef struct {
    model_tablet *tablet;
    read_mode mode;
    ny_timestamp snapshot;
} read_request;

static void set_event(void *event) {
    ny_event_set(event);
}

ny_code reader_open_scanner(server *on, const ny_table *table, uint32_t tablet, const ny_scanner_request *request,
                            ny_scanner **out, ny_status *status) {
    ny_event woken;
    uint64_t deadline = world_now(on->world) + TIMEOUT_MICROS;
    ny_read_wait wait = {.waiter = {.wake = set_event, .context = &woken}, .give_up_micros = deadline};
    for (;;) {
        ny_event_init(&woken, on->os);
        ny_code code = ny_scanner_open(on->node, table, tablet, request, &wait, out, status);
        if (code != NY_OK || *out) ny_event_set(&woken);
        ny_event_wait(&woken);
        if (code != NY_OK || *out) return code;
    }
}

static ny_code open_scanner(server *on, const ny_table *table, uint32_t tablet, ny_timestamp snapshot, ny_scanner **out,
                            ny_status *status) {
    static const ny_reply_column results[] = {{.type.kind = NY_INT64}, {.type.kind = NY_INT64}};
    const uint32_t column_ids[] = {table->schema->columns[0].id, table->schema->columns[1].id};
    ny_scanner_request request = {
        .spec = {.snapshot = snapshot, .column_ids = column_ids, .column_count = NY_COUNT(column_ids)},
        .reads_latest = snapshot == 0,
        .oldest_asked = NY_TIMESTAMP_MAX,
        .limit = UINT64_MAX,
        .results = results,
        .is_deleted_at = -1,
    };
    return reader_open_scanner(on, table, tablet, &request, out, status);
}

static ny_code sum_rows(ny_scanner *scanner, row_summary *summary, ny_status *status) {
    while (!ny_scanner_has_ended(scanner)) {
        ny_scanner_rows rows;
        ny_code code = ny_scanner_peek(scanner, &rows, status);
        if (code != NY_OK) return code;
        for (uint32_t row = rows.first; row < rows.first + rows.count; row++)
            row_summary_add(summary, (uint32_t)ny_vector_get(&rows.columns[0], row).integer,
                            (uint32_t)ny_vector_get(&rows.columns[1], row).integer);
        ny_scanner_advance(scanner, rows.count);
    }
    return NY_OK;
}

static ny_code handle_read(server *on, void *subject, ny_status *status) {
    const read_request *request = subject;
    world *all = on->world;
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    ny_code code = ny_node_find_tablet(on->node, ny_slice_of(request->tablet->id.text), &table, &tablet, status);
    if (code != NY_OK) return code;
    model_read read = {.snapshot = request->mode == READ_NOW ? ny_node_now(on->node) : request->snapshot, .server = on};
    trace("read of %.6s at %" PRIu64 " begins", request->tablet->id.text, read.snapshot);
    ny_scanner *scanner = NULL;
    code = open_scanner(on, table, tablet, read.snapshot, &scanner, status);
    read.at_micros = world_now(all);
    /* An open scanner outlasts flushes, merges and the replica itself. */
    if (code == NY_OK && chance(all, 10)) world_sleep(all, pick_scale(all, MILLISECOND, 500 * MILLISECOND));
    if (code == NY_OK && (code = sum_rows(scanner, &read.rows, status)) != NY_OK && server_is_alive(on) &&
        !on->has_disk_fault && !on->has_had_damage)
        world_fail("an open scanner of %.6s fails: %s", request->tablet->id.text, status->message);
    ny_scanner_close(scanner);
    ny_table_release(table);
    if (code != NY_OK) trace("read of %.6s fails: %s", request->tablet->id.text, status->message);
    if (code != NY_OK || !server_is_alive(on)) return code;

    model_note_read(request->tablet, &read);
    world_note_moment(all, MOMENT_READ, on);
    ny_replica_report report;
    if (ny_node_describe_replica(on->node, &request->tablet->id, &report))
        all->result.counts[report.state.role == NY_LEADER ? TALLY_LEADER_READS : TALLY_FOLLOWER_READS]++;
    return NY_OK;
}

bool reader_try(server *from, model_tablet *tablet, read_mode mode, ny_timestamp snapshot) {
    read_request *request = model_allocate(from->world->model, sizeof *request);
    *request = (read_request){tablet, mode, snapshot};
    return call(from, handle_read, request, TIMEOUT_MICROS) == NY_OK;
}

/* Just after the latest write, a little in the future, at any write, or where some replica has been read before. */
static ny_timestamp pick_snapshot(world *all, const model_tablet *tablet) {
    uint32_t kind = pick(all, 4);
    if (kind == 0 && tablet->reads.count > 0)
        return tablet->reads.items[pick(all, (uint32_t)tablet->reads.count)].snapshot;
    if (kind == 1 && tablet->writes.count > 0)
        return tablet->writes.items[pick(all, (uint32_t)tablet->writes.count)]->timestamp;
    if (tablet->latest_answered == 0) return 0;
    return tablet->latest_answered + (kind == 2 ? ny_timestamp_from_micros((int64_t)pick_scale(all, 1, SECOND)) : 1);
}

void reader_run(void *context) {
    world *all = context;
    while (!all->clients_must_stop) {
        world_sleep(all, pick_scale(all, 8 * MILLISECOND, SECOND));
        model_tablet *tablet = model_pick_tablet(all);
        if (!tablet) continue;
        ny_timestamp snapshot = chance(all, 60) ? pick_snapshot(all, tablet) : 0;
        read_mode mode = snapshot != 0 ? READ_AT : chance(all, 75) ? READ_NOW : READ_LATEST;
        (void)reader_try(server_pick(all, NY_ROLE_TABLET_SERVER), tablet, mode, snapshot);
    }
}
