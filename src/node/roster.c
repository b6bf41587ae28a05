#include "node/roster.h"

#include "os/wait.h"

enum {
    STATE_BITS = 2,
    SEATS_AT_ONCE = 256, /* Each claims a block of the log until it is written. */
};

static uint64_t group_of(const ny_seat *seat) {
    return seat->raft_id - 1;
}

bool ny_roster_can_hold(uint64_t raft_id, uint64_t joined_index) {
    return raft_id % 2 == 1 && raft_id - 1 > NY_CLOCK_GROUP && raft_id < UINT64_MAX &&
           joined_index <= UINT64_MAX >> STATE_BITS;
}

static ny_hard_state encode(const ny_seat *seat) {
    ny_buffer id = {0};
    ny_put_id(&id, &seat->tablet_id);
    ny_reader reader = {.rest = ny_buffer_slice(&id)};
    ny_hard_state record = {.commit = seat->joined_index << STATE_BITS | seat->state};
    record.term = ny_read_u64(&reader);
    record.vote = ny_read_u64(&reader);
    ny_buffer_free(&id);
    return record;
}

static ny_seat decode(uint64_t group, ny_hard_state record) {
    const uint64_t words[] = {record.term, record.vote};
    return (ny_seat){
        .tablet_id = ny_id_from_bytes((const uint8_t *)words),
        .raft_id = group + 1,
        .joined_index = record.commit >> STATE_BITS,
        .state = (ny_seat_state)(record.commit & ((1 << STATE_BITS) - 1)),
    };
}

static int by_tablet_then_age(const void *left, const void *right) {
    const ny_seat *a = left, *b = right;
    int order = ny_id_order(a, b);
    if (order != 0) return order;
    if (a->joined_index != b->joined_index) return a->joined_index < b->joined_index ? -1 : 1;
    return a->state != b->state ? (int)b->state - (int)a->state : (a->raft_id > b->raft_id) - (a->raft_id < b->raft_id);
}

void ny_seats_sort(ny_seats *seats) {
    if (seats->count > 1) qsort(seats->items, seats->count, sizeof(ny_seat), by_tablet_then_age);
}

const ny_seat *ny_seats_find(const ny_seats *sorted, const ny_id *tablet_id) {
    return sorted->count ? bsearch(tablet_id, sorted->items, sorted->count, sizeof(ny_seat), ny_id_order) : NULL;
}

void ny_roster_load(ny_wal *wal, ny_seats *out) {
    ny_wal_groups groups = {0};
    ny_wal_list_groups(wal, &groups);
    for (size_t i = 0; i < groups.count; i++) {
        uint64_t group = groups.items[i];
        if (group % 2 == 1 || group == NY_CLOCK_GROUP) continue;
        ny_seat seat = decode(group, ny_wal_get_group(wal, group).hard_state);
        if (seat.state != NY_SEAT_PLACE) NY_PUSH(*out, seat);
    }
    free(groups.items);
    ny_seats_sort(out);
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++)
        if (i + 1 == out->count || ny_id_order(&out->items[i], &out->items[i + 1]) != 0)
            out->items[kept++] = out->items[i];
    out->count = kept;
}

typedef struct {
    ny_mutex mutex;
    ny_condition written;
    size_t pending_count;
    ny_status failure;
} storing;

static void on_written(void *context, const ny_status *failure) {
    storing *store = context;
    ny_mutex_lock(&store->mutex);
    if (failure) store->failure = *failure;
    if (--store->pending_count == 0) ny_condition_wake_all(&store->written);
    ny_mutex_unlock(&store->mutex);
}

static ny_code append(ny_wal *wal, const ny_seat *seat, storing *store, ny_status *status) {
    ny_wal_write write = {.group = group_of(seat),
                          .has_hard_state = true,
                          .hard_state = encode(seat),
                          .done = on_written,
                          .context = store};
    ny_code code = ny_wal_reserve(wal, 0, seat->state > NY_SEAT_HELD, &write.reserved_bytes, status);
    if (code != NY_OK) return code;
    ny_mutex_lock(&store->mutex);
    store->pending_count++;
    ny_mutex_unlock(&store->mutex);
    ny_wal_append(wal, &write);
    return NY_OK;
}

ny_code ny_roster_store(ny_os *os, ny_wal *wal, const ny_seat *seats, size_t count, ny_status *status) {
    storing store = {0};
    ny_mutex_init(&store.mutex);
    ny_condition_init(&store.written, os);
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < count;) {
        for (size_t end = NY_MIN(count, i + SEATS_AT_ONCE); code == NY_OK && i < end; i++)
            code = append(wal, &seats[i], &store, status);
        ny_mutex_lock(&store.mutex);
        while (store.pending_count > 0) ny_condition_wait(&store.written, &store.mutex);
        ny_mutex_unlock(&store.mutex);
        if (store.failure.code == NY_OK) continue;
        *status = store.failure;
        code = status->code;
    }
    ny_condition_destroy(&store.written);
    ny_mutex_destroy(&store.mutex);
    return code;
}

ny_seat ny_seat_of_place(uint64_t raft_id, ny_uuid root) {
    return (ny_seat){.tablet_id = ny_id_from_bytes(root.bytes), .raft_id = raft_id + 2, .state = NY_SEAT_PLACE};
}

bool ny_roster_find_place(ny_wal *wal, uint64_t raft_id, ny_uuid *root) {
    ny_hard_state record = ny_wal_get_group(wal, raft_id + 1).hard_state;
    const uint64_t words[] = {record.term, record.vote};
    memcpy(root->bytes, words, sizeof words);
    return record.commit == NY_SEAT_PLACE && (record.term | record.vote) != 0;
}

void ny_roster_forget_place(ny_wal *wal, uint64_t raft_id) {
    ny_wal_forget(wal, raft_id + 1);
}

void ny_roster_forget(ny_wal *wal, const ny_seat *seat) {
    ny_wal_forget(wal, group_of(seat));
}

static int number_order(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void ny_groups_sort(ny_wal_groups *groups) {
    if (groups->count > 1) qsort(groups->items, groups->count, sizeof *groups->items, number_order);
}

bool ny_groups_contain(const ny_wal_groups *sorted, uint64_t group) {
    return sorted->count > 0 && bsearch(&group, sorted->items, sorted->count, sizeof group, number_order);
}

void ny_roster_forget_others(ny_wal *wal, const ny_seats *seats) {
    ny_wal_groups kept = {0}, groups = {0};
    NY_PUSH(kept, NY_CLOCK_GROUP);
    for (size_t i = 0; i < seats->count; i++) {
        NY_PUSH(kept, group_of(&seats->items[i]));
        if (seats->items[i].state != NY_SEAT_HELD) continue;
        NY_PUSH(kept, seats->items[i].raft_id);
        NY_PUSH(kept, seats->items[i].raft_id + 1);
    }
    ny_groups_sort(&kept);
    ny_wal_list_groups(wal, &groups);
    for (size_t i = groups.count; i-- > 0;)
        if (!ny_groups_contain(&kept, groups.items[i])) ny_wal_forget(wal, groups.items[i]);
    free(groups.items);
    free(kept.items);
}
