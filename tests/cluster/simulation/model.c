#include "model.h"

model *model_create(void) {
    return NY_NEW(model);
}

void model_free(model *self) {
    for (size_t i = 0; i < self->tablets.count; i++) {
        free(self->tablets.items[i]->writes.items);
        free(self->tablets.items[i]->reads.items);
    }
    for (size_t i = 0; i < self->tables.count; i++) free(self->tables.items[i]->tablets.items);
    free(self->tablets.items);
    free(self->tables.items);
    ny_arena_free(&self->arena);
    free(self);
}

void *model_allocate(model *self, size_t size) {
    return memset(ny_arena_alloc(&self->arena, size), 0, size);
}

model_tablet *model_pick_tablet(world *all) {
    model_tablet *picked = NULL;
    uint32_t seen = 0;
    for (size_t i = 0; i < all->model->tablets.count; i++)
        if (!all->model->tablets.items[i]->is_dropped && pick(all, ++seen) == 0) picked = all->model->tablets.items[i];
    return picked;
}

const model_tablet *model_find_tablet(const model *self, const ny_id *id) {
    for (size_t i = 0; i < self->tablets.count; i++)
        if (ny_id_equal(&self->tablets.items[i]->id, id)) return self->tablets.items[i];
    return NULL;
}

void row_summary_add(row_summary *self, uint32_t key, uint32_t value) {
    if (key >= FIRST_ACCOUNT_KEY) return;
    ny_random mixer = {(uint64_t)key << 32 | value};
    self->marker_count += key >= SHARED_KEYS;
    self->digest += ny_random_next(&mixer);
}

void model_note_answer(world *all, model_write *write, const ny_reply *reply) {
    model_tablet *tablet = write->tablet;
    uint32_t failed_rows = 0;
    for (size_t i = 0; i < reply->errors.count; i++) failed_rows |= 1U << reply->errors.items[i].row;
    trace("write %u to %.6s is answered: timestamp %" PRIu64, write->number, tablet->id.text, reply->timestamp);
    if (write->timestamp != 0) {
        if (write->timestamp != reply->timestamp || write->failed_rows != failed_rows)
            world_fail("a retry of write %u to %.6s got another answer: timestamp %" PRIu64 " after %" PRIu64,
                       write->number, tablet->id.text, reply->timestamp, write->timestamp);
        all->result.counts[TALLY_REPEATED_ANSWERS]++;
        return;
    }
    if (failed_rows & 1) world_fail("write %u to %.6s was applied twice", write->number, tablet->id.text);
    if (reply->timestamp <= write->known_below || reply->timestamp <= write->propagated)
        world_fail("write %u to %.6s is stamped %" PRIu64 ", below what was answered before it was sent", write->number,
                   tablet->id.text, reply->timestamp);
    write->timestamp = reply->timestamp;
    write->failed_rows = failed_rows;
    tablet->latest_answered = NY_MAX(tablet->latest_answered, reply->timestamp);
    all->result.counts[TALLY_WRITES]++;
}

void model_note_read(model_tablet *tablet, const model_read *read) {
    trace("read of %.6s at %" PRIu64 " finds %u writes", tablet->id.text, read->snapshot, read->rows.marker_count);
    uint32_t answered_count = 0;
    for (size_t i = 0; i < tablet->writes.count; i++)
        answered_count +=
            tablet->writes.items[i]->timestamp != 0 && tablet->writes.items[i]->timestamp < read->snapshot;
    if (read->rows.marker_count < answered_count)
        world_fail("a read of %.6s at %" PRIu64 " finds %u writes, but %u were acknowledged", tablet->id.text,
                   read->snapshot, read->rows.marker_count, answered_count);
    NY_PUSH(tablet->reads, *read);
}

/* `values` has 0 for a shared key without a row. Returns the rows that must fail. */
static uint32_t apply(const model_write *write, uint32_t values[SHARED_KEYS]) {
    uint32_t failed_rows = 0;
    for (uint32_t row = 1; row < write->row_count; row++) {
        uint32_t *value = &values[write->keys[row]];
        ny_op op = write->ops[row];
        if (op != NY_OP_UPSERT && (op == NY_OP_INSERT) == (*value != 0)) failed_rows |= 1U << row;
        else *value = op == NY_OP_DELETE ? 0 : write->number;
    }
    return failed_rows;
}

/* Writes the rows before each of the writes, and after the last. */
static void replay(model_write *const *writes, size_t count, row_summary *states) {
    uint32_t values[SHARED_KEYS] = {0};
    row_summary markers = states[0] = (row_summary){0};
    for (size_t i = 0; i < count; i++) {
        const model_write *write = writes[i];
        if (i > 0 && write->timestamp == writes[i - 1]->timestamp)
            world_fail("writes %u and %u have one timestamp", write->number, writes[i - 1]->number);
        if (apply(write, values) != write->failed_rows)
            world_fail("write %u to %.6s was answered with other row errors than the writes before it imply",
                       write->number, write->tablet->id.text);
        row_summary_add(&markers, write->keys[0], write->number);
        states[i + 1] = markers;
        for (uint32_t key = 0; key < SHARED_KEYS; key++)
            if (values[key] != 0) row_summary_add(&states[i + 1], key, values[key]);
    }
}

static int by_timestamp(const void *left, const void *right) {
    const model_write *a = *(model_write *const *)left, *b = *(model_write *const *)right;
    return (a->timestamp > b->timestamp) - (a->timestamp < b->timestamp);
}

/* A write that was given up may have been applied at any time after it was sent. */
static ny_timestamp last_certain_timestamp(const model_tablet *tablet) {
    ny_timestamp last = NY_TIMESTAMP_MAX;
    for (size_t i = 0; i < tablet->writes.count; i++)
        if (tablet->writes.items[i]->timestamp == 0) last = NY_MIN(last, tablet->writes.items[i]->known_below);
    return last;
}

void model_check_history(model_tablet *tablet) {
    ny_timestamp certain = last_certain_timestamp(tablet);
    model_write **writes = NY_NEW_ARRAY(model_write *, tablet->writes.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < tablet->writes.count; i++) {
        model_write *write = tablet->writes.items[i];
        if (write->timestamp != 0 && write->timestamp <= certain) writes[count++] = write;
    }
    qsort(writes, count, sizeof(model_write *), by_timestamp);
    row_summary *states = NY_NEW_ARRAY(row_summary, count + 1);
    replay(writes, count, states);

    for (size_t i = 0; i < tablet->reads.count; i++) {
        const model_read *read = &tablet->reads.items[i];
        size_t seen = read->snapshot == 0 ? NY_MIN(read->rows.marker_count, count) : 0;
        while (seen < count && writes[seen]->timestamp < read->snapshot) seen++;
        if (seen == count && certain != NY_TIMESTAMP_MAX) continue;
        if (read->rows.marker_count != seen || read->rows.digest != states[seen].digest)
            world_fail(
                "at %" PRIu64 " µs, %s read %.6s at %" PRIu64 " and found wrong rows: those of %u writes, for %zu",
                read->at_micros, read->server->name, tablet->id.text, read->snapshot, read->rows.marker_count, seen);
    }
    free(states);
    free(writes);
}
