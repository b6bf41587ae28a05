/* Which of the waiting writes go into the next frame. Usually all do. But a frame cannot be overtaken, so behind a
 * backlog frames are cut to what the disk writes in a short time, and every other one is for the groups that have
 * little waiting. One group's writes keep their order. */
#include "wal/state.h"

enum {
    RECORDS_TARGET = NY_WAL_FRAME_RECORDS_TARGET,
    QUICK_FRAME_BYTES = 8 << 10, /* Its time is mostly the sync's. */
    /* A frame may take this long, or so many times a sync's time, which bounds what the syncs cost. */
    FRAME_MICROS = 20 * 1000,
    FRAME_SYNCS = 32,
    /* The same for a while after small writes had to be let ahead. Short frames cost a bulk load speed. */
    SMALL_BYTES = 64 << 10,
    SHARED_FRAME_MICROS = 2 * 1000,
    SHARED_FRAME_SYNCS = 3,
    SHARING_MICROS = 1000 * 1000,
    /* Frames are whole blocks. Beside a write up to this size, one more for the small writes would waste a fifth. */
    PASSENGER_BYTES = 4 * NY_WAL_BLOCK_BYTES,
    PREWRITE_MICROS = 4 * 1000,
};
#define FRAME_BYTES_MAX (16 * NY_MIB)
#define FIRST_FRAME_BYTES NY_MIB /* While the speed is unknown. */

uint64_t ny_wal_write_bytes(const ny_wal_write *write) {
    uint64_t bytes = write->has_hard_state ? ny_record_bytes(0) : 0;
    for (uint32_t i = 0; i < write->entry_count; i++)
        bytes += ny_record_bytes(write->entries[i].head.size + write->entries[i].body.size);
    return bytes;
}

static uint64_t blend(uint64_t average, uint64_t sample) {
    return average ? (3 * average + sample) / 4 : sample;
}

const ny_histogram *ny_wal_sync_times(const ny_wal *wal) {
    return &wal->sync_times;
}

void ny_wal_note_frame(ny_wal *wal, uint64_t bytes, uint64_t micros) {
    ny_histogram_add(&wal->sync_times, micros);
    if (wal->all_sync_times) ny_histogram_add(wal->all_sync_times, micros);
    ny_wal_speed *speed = &wal->speed;
    micros = NY_MAX(micros, 1);
    /* One stall says little about the next sync. */
    if (bytes <= QUICK_FRAME_BYTES)
        speed->sync_micros = blend(speed->sync_micros, NY_MIN(micros, 2 * speed->sync_micros + 1000));
    else speed->bytes_per_second = blend(speed->bytes_per_second, bytes * 1000000 / micros + 1);
}

static uint64_t bytes_in(const ny_wal *wal, uint64_t micros) {
    uint64_t bytes_per_second = wal->speed.bytes_per_second;
    return bytes_per_second ? bytes_per_second / 1000 * micros / 1000 : FIRST_FRAME_BYTES;
}

uint64_t ny_wal_prewrite_bytes_max(const ny_wal *wal) {
    return bytes_in(wal, NY_MAX(PREWRITE_MICROS, 8 * wal->speed.sync_micros)) / NY_WAL_BLOCK_BYTES * NY_WAL_BLOCK_BYTES;
}

uint64_t ny_wal_backlog_micros(const ny_wal *wal) {
    uint64_t bytes_per_second = wal->speed.bytes_per_second;
    return bytes_per_second ? wal->waiting_bytes * 1000000 / bytes_per_second : 0;
}

static uint64_t frame_bytes_target(const ny_wal *wal, bool is_shared) {
    uint64_t sync_micros = wal->speed.sync_micros;
    uint64_t micros = is_shared ? NY_MAX(SHARED_FRAME_MICROS, SHARED_FRAME_SYNCS * sync_micros)
                                : NY_MAX(FRAME_MICROS, FRAME_SYNCS * sync_micros);
    return NY_MIN(bytes_in(wal, micros), FRAME_BYTES_MAX);
}

typedef struct {
    uint64_t group, bytes;
} claim;
typedef NY_ARRAY(claim) claims;

static int by_group(const void *left, const void *right) {
    const claim *a = left, *b = right;
    return (a->group > b->group) - (a->group < b->group);
}

static int by_bytes(const void *left, const void *right) {
    const claim *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes > b->bytes) - (a->bytes < b->bytes) : by_group(left, right);
}

/* The groups that have at most a quarter of the busiest one's bytes waiting: the lightest, for one frame. By group. */
static claims list_light_groups(const ny_wal_writes *waiting, uint64_t target_bytes) {
    claims all = {0};
    for (size_t i = 0; i < waiting->count; i++)
        NY_PUSH(all, (claim){waiting->items[i].group, ny_wal_write_bytes(&waiting->items[i])});
    if (all.count < 2) return (claims){all.items, 0, all.capacity};
    qsort(all.items, all.count, sizeof *all.items, by_group);
    size_t count = 1, light_count = 0;
    for (size_t i = 1; i < all.count; i++) {
        if (all.items[i].group == all.items[count - 1].group) all.items[count - 1].bytes += all.items[i].bytes;
        else all.items[count++] = all.items[i];
    }
    qsort(all.items, count, sizeof *all.items, by_bytes);
    for (uint64_t bytes = 0; light_count < count; light_count++) {
        bytes += all.items[light_count].bytes;
        if (all.items[light_count].bytes > all.items[count - 1].bytes / 4 || (light_count > 0 && bytes > target_bytes))
            break;
    }
    all.count = light_count;
    qsort(all.items, all.count, sizeof *all.items, by_group);
    return all;
}

/* The oldest writes. If groups are given, just theirs, and the oldest other one if that is small. More than a quick
 * frame, if there are, so that a backlog always measures the speed anew. */
static ny_wal_writes take_locked(ny_wal *wal, const claims *groups, uint64_t target_bytes) {
    ny_wal_writes taken = {0}, *waiting = &wal->waiting;
    uint64_t bytes = 0, records = 0;
    size_t kept = 0;
    bool is_full = false, has_met_other = false;
    for (size_t i = 0; i < waiting->count; i++) {
        ny_wal_write write = waiting->items[i];
        bool is_due = groups->count == 0 ||
                      bsearch(&(claim){write.group, 0}, groups->items, groups->count, sizeof(claim), by_group);
        if (is_due && !is_full && bytes > QUICK_FRAME_BYTES)
            is_full = bytes + ny_wal_write_bytes(&write) > target_bytes || records >= RECORDS_TARGET;
        bool is_passenger = !is_due && !has_met_other && !is_full && ny_wal_write_bytes(&write) <= PASSENGER_BYTES;
        has_met_other |= !is_due;
        if (is_passenger) {
            wal->waiting_bytes -= ny_wal_write_bytes(&write);
            records += write.entry_count + 1;
            NY_PUSH(taken, write);
            continue;
        }
        if (!is_due || is_full) {
            waiting->items[kept++] = write;
            continue;
        }
        bytes += ny_wal_write_bytes(&write);
        records += write.entry_count + 1;
        NY_PUSH(taken, write);
    }
    waiting->count = kept;
    wal->waiting_bytes -= bytes;
    return taken;
}

static bool has_small_claim(const claims *groups) {
    for (size_t i = 0; i < groups->count; i++)
        if (groups->items[i].bytes <= SMALL_BYTES) return true;
    return false;
}

ny_wal_writes ny_wal_take_waiting(ny_wal *wal) {
    ny_wal_speed *speed = &wal->speed;
    uint64_t now = ny_os_monotonic_micros(wal->os), short_bytes = frame_bytes_target(wal, true);
    claims light = {0};
    ny_mutex_lock(&wal->mutex);
    bool is_backlogged = wal->waiting_bytes > NY_MAX(short_bytes, QUICK_FRAME_BYTES);
    if (is_backlogged && !speed->has_let_ahead && !NY_PLANTED("log_in_order_of_arrival"))
        light = list_light_groups(&wal->waiting, short_bytes);
    if (has_small_claim(&light)) speed->sharing_until_micros = now + SHARING_MICROS;
    uint64_t target_bytes = frame_bytes_target(wal, now < speed->sharing_until_micros);
    if (wal->waiting_bytes <= target_bytes) light.count = 0;
    ny_wal_writes taken = take_locked(wal, &light, target_bytes);
    ny_mutex_unlock(&wal->mutex);
    speed->has_let_ahead = light.count > 0;
    free(light.items);
    return taken;
}
