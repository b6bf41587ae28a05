#include "wal/workload.h"

#include <errno.h>
#include <inttypes.h>

struct model_write {
    workload *work;
    size_t group;
    uint64_t first_index;
    uint32_t entry_count;
    model_entry entries[ENTRIES_PER_WRITE_MAX];
    ny_buffer payloads[ENTRIES_PER_WRITE_MAX];
    bool has_hard_state;
    ny_hard_state hard_state;
};

ny_wal_options test_options(ny_os *sim) {
    return (ny_wal_options){.os = sim, .path = "/", .uuid = {{7}}, .segment_bytes = TEST_SEGMENT_BYTES};
}

static void make_payload(const model_entry *entry, ny_buffer *payload) {
    ny_random random = ny_random_seeded(entry->content);
    (void)ny_buffer_reserve(payload, entry->size + 8);
    for (payload->size = 0; payload->size < entry->size;) ny_put_u64(payload, ny_random_next(&random));
    payload->size = entry->size;
}

static void apply_write(model_log *log, const model_write *write) {
    model_group *group = &log->groups[write->group];
    if (write->has_hard_state) group->hard_state = write->hard_state;
    if (write->entry_count) group->entries.count = write->first_index - 1;
    for (uint32_t i = 0; i < write->entry_count; i++) NY_PUSH(group->entries, write->entries[i]);
}

static void free_write(model_write *write) {
    for (size_t i = 0; i < ENTRIES_PER_WRITE_MAX; i++) ny_buffer_free(&write->payloads[i]);
    free(write);
}

static void acknowledge_oldest(workload *work) {
    model_write **writes = work->unacknowledged.items, *oldest = writes[0];
    memmove(writes, writes + 1, --work->unacknowledged.count * sizeof(model_write *));
    apply_write(&work->acknowledged, oldest);
    free_write(oldest);
}

static void on_done(void *context, const ny_status *failure) {
    model_write *write = context;
    workload *work = write->work;
    if (failure) {
        work->failed_writes++;
        return;
    }
    assert_int_equal(work->failed_writes, 0); /* A failure is final. */
    assert_ptr_equal(write, work->unacknowledged.items[0]);
    acknowledge_oldest(work);
}

void workload_init(workload *work, uint64_t seed) {
    *work = (workload){.sim = ny_sim_create(seed), .seed = seed, .random = ny_random_seeded(seed)};
    for (size_t i = 0; i < GROUP_COUNT; i++) work->ids[i] = i + 1;
}

static void drop_unacknowledged(workload *work) {
    for (size_t i = 0; i < work->unacknowledged.count; i++) free_write(work->unacknowledged.items[i]);
    work->unacknowledged.count = 0;
}

void workload_close(workload *work) {
    ny_wal_close(work->wal);
    work->wal = NULL;
}

void workload_free(workload *work) {
    workload_close(work);
    drop_unacknowledged(work);
    free(work->unacknowledged.items);
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        free(work->acknowledged.groups[i].entries.items);
        free(work->proposed.groups[i].entries.items);
    }
    ny_sim_free(work->sim);
}

static bool group_matches(workload *work, size_t g) {
    const model_group *want = &work->acknowledged.groups[g];
    ny_wal_group_state found = ny_wal_get_group(work->wal, work->ids[g]);
    uint64_t first = work->released[g] + 1, last = want->entries.count;
    uint64_t found_last = found.entry_count ? found.first_index + found.entry_count - 1 : 0;
    bool matches = memcmp(&found.hard_state, &want->hard_state, sizeof found.hard_state) == 0 &&
                   NY_MAX(found_last, first - 1) == last;
    ny_buffer payload = {0}, wanted = {0};
    for (uint64_t index = first; matches && index <= last; index++) {
        ny_status status;
        make_payload(&want->entries.items[index - 1], &wanted);
        matches = ny_wal_term(work->wal, work->ids[g], index) == want->entries.items[index - 1].term &&
                  ny_wal_read(work->wal, work->ids[g], index, &payload, &status) == NY_OK &&
                  ny_slice_equal(ny_buffer_slice(&payload), ny_buffer_slice(&wanted));
    }
    ny_buffer_free(&payload);
    ny_buffer_free(&wanted);
    return matches;
}

static bool log_matches(workload *work) {
    for (size_t g = 0; g < GROUP_COUNT; g++)
        if (!group_matches(work, g)) return false;
    return true;
}

static void tell_log_what_is_needed(workload *work) {
    ny_wal_groups groups = {0};
    ny_wal_list_groups(work->wal, &groups);
    for (size_t i = 0; i < groups.count; i++) {
        size_t g = (groups.items[i] - 1) % GROUP_COUNT;
        if (groups.items[i] == work->ids[g]) ny_wal_release(work->wal, work->ids[g], work->released[g]);
        else ny_wal_forget(work->wal, groups.items[i]);
    }
    free(groups.items);
}

ny_code workload_open(workload *work, ny_status *status) {
    ny_wal_options options = test_options(work->sim);
    options.may_be_new = true;
    ny_code code = ny_wal_open(&options, &work->wal, status);
    if (code != NY_OK) return code;
    if (ny_sim_power_is_cut(work->sim)) return ny_fail(status, NY_IO_ERROR, "the power failed as the log opened");
    while (!log_matches(work)) {
        if (work->unacknowledged.count == 0) fail_msg("seed %" PRIu64 ": the log lost or invented a write", work->seed);
        else acknowledge_oldest(work);
    }
    drop_unacknowledged(work);
    work->failed_writes = 0;
    for (size_t g = 0; g < GROUP_COUNT; g++) {
        model_group *to = &work->proposed.groups[g];
        const model_group *from = &work->acknowledged.groups[g];
        to->hard_state = from->hard_state;
        to->entries.count = 0;
        for (size_t i = 0; i < from->entries.count; i++) NY_PUSH(to->entries, from->entries.items[i]);
    }
    tell_log_what_is_needed(work);
    return NY_OK;
}

static uint32_t below(workload *work, size_t bound) {
    return ny_random_below(&work->random, (uint32_t)bound);
}

static void plan_write(workload *work, model_write *write) {
    static const size_t sizes[] = {1, 100, 100, 100, 5000, 5000, 30000};
    const model_group *group = &work->proposed.groups[write->group];
    size_t unreleased = group->entries.count - work->released[write->group];
    bool new_term = group->hard_state.term == 0 || below(work, 8) == 0;
    write->has_hard_state = new_term || below(work, 4) == 0;
    write->hard_state = (ny_hard_state){group->hard_state.term + new_term, 1, ny_random_next(&work->random)};
    write->first_index = group->entries.count + 1 - (new_term ? below(work, unreleased + 1) : 0);
    write->entry_count = write->has_hard_state && below(work, 3) == 0 ? 0 : 1 + below(work, ENTRIES_PER_WRITE_MAX);
    for (uint32_t i = 0; i < write->entry_count; i++) {
        size_t size = below(work, sizes[below(work, NY_COUNT(sizes))]);
        write->entries[i] = (model_entry){write->hard_state.term, ny_random_next(&work->random), size};
        make_payload(&write->entries[i], &write->payloads[i]);
    }
}

static bool reserve(workload *work, const model_write *write, uint64_t *reserved_bytes) {
    for (uint32_t i = 0; i < NY_MAX(write->entry_count, 1); i++) {
        ny_status status;
        uint64_t bytes = 0;
        if (ny_wal_reserve(work->wal, write->payloads[i].size, false, &bytes, &status) != NY_OK) {
            work->refusals += status.posix_code == ENOSPC;
            ny_wal_unreserve(work->wal, *reserved_bytes);
            return false;
        }
        *reserved_bytes += bytes;
    }
    return true;
}

static void append(workload *work, size_t g) {
    model_write *write = NY_NEW(model_write);
    *write = (model_write){.work = work, .group = g};
    plan_write(work, write);
    ny_wal_entry entries[ENTRIES_PER_WRITE_MAX];
    for (uint32_t i = 0; i < write->entry_count; i++) {
        ny_slice payload = ny_buffer_slice(&write->payloads[i]);
        size_t head = below(work, NY_MIN(payload.size, 40) + 1);
        entries[i] = (ny_wal_entry){write->first_index + i, write->entries[i].term, (ny_slice){payload.data, head},
                                    (ny_slice){payload.data + head, payload.size - head}};
    }
    ny_wal_write request = {.group = work->ids[g],
                            .entries = entries,
                            .entry_count = write->entry_count,
                            .has_hard_state = write->has_hard_state,
                            .hard_state = write->hard_state,
                            .done = on_done,
                            .context = write};
    if (!reserve(work, write, &request.reserved_bytes)) {
        free_write(write);
        return;
    }
    apply_write(&work->proposed, write);
    NY_PUSH(work->unacknowledged, write);
    ny_wal_append(work->wal, &request);
}

static bool is_writing(const workload *work, size_t g) {
    for (size_t i = 0; i < work->unacknowledged.count; i++)
        if (work->unacknowledged.items[i]->group == g) return true;
    return false;
}

static void release(workload *work, size_t g, size_t kept) {
    size_t last = work->acknowledged.groups[g].entries.count;
    if (is_writing(work, g) || last < work->released[g] + kept) return;
    work->released[g] = last - kept;
    ny_wal_release(work->wal, work->ids[g], work->released[g]);
}

static void replace_group(workload *work, size_t g) {
    if (is_writing(work, g)) return;
    ny_wal_forget(work->wal, work->ids[g]);
    work->ids[g] += GROUP_COUNT;
    work->released[g] = work->acknowledged.groups[g].entries.count = work->proposed.groups[g].entries.count = 0;
    work->acknowledged.groups[g].hard_state = work->proposed.groups[g].hard_state = (ny_hard_state){0};
}

void workload_run(workload *work, unsigned steps) {
    for (unsigned step = 0; step < steps && work->failed_writes == 0 && !ny_sim_power_is_cut(work->sim); step++) {
        size_t a = below(work, GROUP_COUNT), b = below(work, GROUP_COUNT), busy = NY_MIN(a, b); /* The last is cold. */
        uint32_t choice = below(work, 100);
        if (choice < 45) append(work, busy);
        else if (choice < 72) ny_sim_run(work->sim, 0);
        else if (choice < 76) ny_sim_run(work->sim, 1000);
        else if (choice < 99) release(work, a, b % 2);
        else replace_group(work, a);
    }
}

void workload_release_all(workload *work) {
    ny_sim_run(work->sim, 0);
    for (size_t g = 0; g < GROUP_COUNT; g++) release(work, g, 0);
    ny_sim_run(work->sim, 0);
}
