#include "disks.h"

#include "base/hash.h"
#include "model.h"
#include "wal/format.h"
#include "watch.h"

enum { REPLICA_COUNT = 3, PATIENCE_SECONDS = 60, POLL_MICROS = 100 * MILLISECOND };

static bool describe(server *holder, const ny_id *tablet_id, ny_replica_report *out) {
    if (!holder || holder->is_paused || !server_enter(holder)) return false;
    bool is_present = ny_node_describe_replica(holder->node, tablet_id, out);
    server_leave(holder);
    return is_present;
}

static bool is_whole(world *all, const ny_id *tablet_id) {
    ny_replica_report leader, own;
    if (!describe(watch_leader_of(all, tablet_id), tablet_id, &leader) || leader.state.role != NY_LEADER) return false;
    const ny_membership *members = &leader.state.membership;
    bool is_so = members->count == REPLICA_COUNT && !leader.state.is_changing;
    for (uint32_t i = 0; is_so && i < members->count; i++)
        is_so = members->members[i].is_voter && leader.state.health[i] == NY_MEMBER_HEALTHY &&
                describe(server_of_id(all, &members->members[i].server_id), tablet_id, &own) && !own.state.has_failed &&
                own.state.membership.index == members->index;
    return is_so;
}

static const ny_id *find_unwhole(world *all) {
    for (size_t i = 0; i < all->model->tablets.count; i++)
        if (!is_whole(all, &all->model->tablets.items[i]->id)) return &all->model->tablets.items[i]->id;
    return is_whole(all, &catalog_id) ? NULL : &catalog_id;
}

static uint64_t deadline_of(world *all) {
    return world_now(all) + PATIENCE_SECONDS * (uint64_t)SECOND;
}

void disks_await_whole(world *all) {
    const ny_id *id = NULL;
    for (uint64_t deadline = deadline_of(all); (id = find_unwhole(all)); world_sleep(all, POLL_MICROS))
        if (world_now(all) > deadline) world_fail("%.6s does not heal", id->text);
    trace("every tablet is whole");
}

/* Other troubles, which lose no data. */
static void bother(world *all, bool may_crash) {
    for (uint32_t left = pick(all, 6); left > 0; left--) {
        server *victim = server_pick(all, NY_ROLE_BOTH);
        uint64_t micros = pick_scale(all, 10 * MILLISECOND, SECOND);
        uint32_t kind = pick(all, may_crash ? 6 : 3);
        if (kind == 0) order_flush(victim);
        else if (kind == 1) order_hand_over(all);
        else if (kind == 2) server_pause(victim, micros);
        else if (kind == 3) server_stop(victim, micros);
        else server_crash(victim, pick(all, NY_SIM_LOSE_NONE + 1), micros);
        world_sleep(all, pick_scale(all, 10 * MILLISECOND, SECOND));
    }
}

/* Leaves it down, with its disks in reach. */
static void take_down(server *victim) {
    world *all = victim->world;
    victim->is_held_down = true;
    if (chance(all, 50)) server_stop(victim, 0);
    else server_crash(victim, NY_SIM_LOSE_ALL, 0);
    while (victim->phase != SERVER_DOWN) world_sleep(all, POLL_MICROS);
    ny_sim_restart(victim->os, NY_SIM_LOSE_ALL);
}

static void bring_up(server *victim) {
    victim->is_held_down = false;
    while (victim->phase != SERVER_UP) world_sleep(victim->world, POLL_MICROS);
}

static const char *pick_root(world *all) {
    static const char *const roots[] = {"/a", "/b", "/c"};
    return roots[pick(all, NY_COUNT(roots))];
}

/* The server looks at its idle roots every two seconds. */
static void await_notice(world *all) {
    world_sleep(all, 3 * SECOND);
}

void disks_break(world *all) {
    server *victim = server_pick(all, NY_ROLE_TABLET_SERVER);
    const char *root = pick_root(all);
    trace("%s of %s gives EIO", root, victim->name);
    victim->has_had_damage = true;
    ny_sim_break_directory(victim->os, root);
    bother(all, true);
    await_notice(all);
    disks_await_whole(all);
    take_down(victim);
    trace("%s of %s works again", root, victim->name);
    ny_sim_break_directory(victim->os, NULL);
    bring_up(victim);
}

static void rename_durably(server *on, const char *from, const char *to, const char *parent) {
    ny_status status;
    if (ny_path_rename(on->os, from, to, &status) != NY_OK || ny_dir_sync(on->os, parent, &status) != NY_OK)
        world_fail("%s", status.message);
}

static bool exists(server *on, const char *folder) {
    ny_status ignored;
    uint64_t free_bytes;
    return ny_dir_free_bytes(on->os, folder, &free_bytes, &ignored) == NY_OK;
}

/* A mount point that is missing or empty, or a root whose log or tablets somebody has cleared away. */
void disks_vanish(world *all) {
    static const char *const parts[] = {"", "", "/wals", "/tablets"};
    server *victim = server_pick(all, NY_ROLE_TABLET_SERVER);
    const char *root = pick_root(all), *part = parts[pick(all, NY_COUNT(parts))];
    take_down(victim);
    char *path = ny_format("%s%s", root, part);
    if (!exists(victim, path)) path[strlen(root)] = '\0';
    const char *parent = path[strlen(root)] ? root : "/";
    bool is_emptied = chance(all, 60), comes_back = !is_emptied || strcmp(path + strlen(root), "/tablets") != 0;
    char *away = ny_format("%s.away", path);
    ny_status status;
    trace("%s of %s is %s", path, victim->name, is_emptied ? "empty" : "missing");
    victim->has_had_damage = true;
    rename_durably(victim, path, away, parent);
    if (is_emptied) NY_ASSERT(ny_dir_create(victim->os, path, &status) == NY_OK);
    if (!comes_back)
        NY_ASSERT(ny_dir_clear(victim->os, away, &status) == NY_OK &&
                  ny_path_remove(victim->os, away, &status) == NY_OK);
    NY_ASSERT(ny_dir_sync(victim->os, parent, &status) == NY_OK);
    bring_up(victim);
    bother(all, true);
    disks_await_whole(all);
    if (comes_back) {
        take_down(victim);
        trace("%s of %s is back", path, victim->name);
        rename_durably(victim, away, path, parent); /* Which fails if the server has put anything there. */
        bring_up(victim);
    }
    free(away);
    free(path);
}

/* Rot. */

typedef struct {
    server *server;
    char *path; /* NULL if there was no file to damage. */
    uint64_t checksum;
} rot;

static bool read_file(server *on, const char *path, ny_buffer *contents) {
    ny_status ignored;
    contents->size = 0;
    return ny_path_read_all(on->os, path, 64 * NY_MIB, contents, &ignored) == NY_OK && contents->size > 0;
}

/* NULL if there is none. A file that is still being written is not the server's concern yet. */
static char *pick_file(server *on, const char *folder, const char *ending) {
    ny_status ignored;
    ny_names names = {0};
    char *path = NULL;
    uint32_t count = 0;
    for (size_t i = ny_dir_list(on->os, folder, &names, &ignored) == NY_OK ? names.count : 0; i-- > 0;) {
        if (!strstr(names.items[i], ending) || strstr(names.items[i], ".tmp") || pick(on->world, ++count) != 0)
            continue;
        free(path);
        path = ny_format("%s/%s", folder, names.items[i]);
    }
    ny_names_free(&names);
    return path;
}

static void cut_or_remove(server *on, const char *path, uint64_t size_bytes) {
    ny_status status;
    ny_file *file = NULL;
    if (size_bytes % 2) NY_ASSERT(ny_path_remove(on->os, path, &status) == NY_OK);
    else
        NY_ASSERT(ny_file_open(on->os, path, NY_FILE_UPDATE, &file, &status) == NY_OK &&
                  ny_file_resize(file, size_bytes, &status) == NY_OK);
    ny_file_close(file);
}

static rot rot_replica(server *on, const ny_id *tablet_id) {
    world *all = on->world;
    rot made = {.server = on};
    ny_replica_report report;
    ny_buffer contents = {0};
    if (!describe(on, tablet_id, &report)) return made;
    char *folder = ny_format("%s/%s", ny_root_tablets_path(report.data_root), tablet_id->text);
    made.path = pick_file(on, folder, chance(all, 60) ? ".rows" : "");
    if (made.path && read_file(on, made.path, &contents)) {
        uint64_t offset = pick(all, (uint32_t)contents.size);
        trace("damage to %s of %s at byte %" PRIu64, made.path, on->name, offset);
        on->has_had_damage = true;
        if (chance(all, 80)) ny_sim_flip_byte(on->os, made.path, offset);
        else cut_or_remove(on, made.path, offset);
        if (read_file(on, made.path, &contents)) made.checksum = ny_checksum(ny_buffer_slice(&contents), 0);
    }
    ny_buffer_free(&contents);
    free(folder);
    return made;
}

/* A checksum of 0 stands for any contents. */
static void await_mending(rot *made) {
    world *all = made->server->world;
    ny_buffer contents = {0};
    for (uint64_t deadline = deadline_of(all);
         made->path && read_file(made->server, made->path, &contents) &&
         (made->checksum == 0 || ny_checksum(ny_buffer_slice(&contents), 0) == made->checksum);
         world_sleep(all, POLL_MICROS))
        if (world_now(all) > deadline) world_fail("the damage to %s of %s stays", made->path, made->server->name);
    ny_buffer_free(&contents);
    free(made->path);
}

static void note_problem(void *context, const char *path, uint64_t size_bytes, const ny_status *problem) {
    (void)path, (void)size_bytes;
    if (problem) *(bool *)context = false;
}

/* A file that is missing leaves nothing to watch. */
static void await_sound_files(server *on, const ny_id *tablet_id) {
    ny_tablet_env env = {.os = on->os, .cache = ny_cache_create(NY_MIB), .read_only = true};
    ny_replica_report report;
    for (uint64_t deadline = deadline_of(on->world); describe(on, tablet_id, &report);
         world_sleep(on->world, POLL_MICROS)) {
        char *folder = ny_format("%s/%s", ny_root_tablets_path(report.data_root), tablet_id->text);
        bool is_sound = true;
        ny_tablet_verify(&env, folder, note_problem, &is_sound);
        free(folder);
        if (is_sound) break;
        if (world_now(on->world) > deadline)
            world_fail("the files of %.6s on %s stay damaged", tablet_id->text, on->name);
    }
    ny_cache_free(env.cache);
}

/* Nothing restarts while two are damaged, since a replica that cannot replay its log has to fail. */
void disks_rot_files(world *all) {
    const ny_id *tablet_id = chance(all, 20) ? &catalog_id : &model_pick_tablet(all)->id;
    ny_membership members = *watch_membership_of(all, tablet_id);
    uint32_t first = pick(all, members.count), count = 1 + pick(all, 2);
    rot made[2];
    for (uint32_t i = 0; i < count; i++)
        order_flush(server_of_id(all, &members.members[(first + i) % members.count].server_id));
    world_sleep(all, 300 * MILLISECOND);
    for (uint32_t i = 0; i < count; i++)
        made[i] = rot_replica(server_of_id(all, &members.members[(first + i) % members.count].server_id), tablet_id);
    bother(all, count == 1);
    for (uint32_t i = 0; i < count; i++) {
        disks_await_whole(all);
        await_sound_files(made[i].server, tablet_id);
        free(made[i].path);
    }
}

/* In a frame that a later one shows to be durable. */
static uint64_t pick_log_offset(world *all, ny_slice file) {
    ny_frame_header first, header;
    memcpy(&first, file.data, sizeof first);
    uint64_t end = NY_WAL_BLOCK_BYTES;
    for (uint64_t at = end; at + sizeof header <= file.size; at += header.frame_bytes) {
        memcpy(&header, file.data + at, sizeof header);
        if (!ny_frame_header_is_signed(&header, at) || header.generation != first.generation) break;
        end = at;
    }
    return pick(all, (uint32_t)end);
}

/* No replica may fail for it, not even after a restart. */
void disks_rot_log(world *all) {
    server *victim = server_pick(all, NY_ROLE_BOTH);
    char *folder = ny_format("%s/wals", victim->role == NY_ROLE_MASTER || chance(all, 30) ? "/data" : pick_root(all));
    rot made = {victim, pick_file(victim, folder, ".log"), 0};
    ny_buffer contents = {0};
    if (made.path && read_file(victim, made.path, &contents)) {
        uint64_t offset = pick_log_offset(all, ny_buffer_slice(&contents));
        trace("rot in %s of %s at byte %" PRIu64, made.path, victim->name, offset);
        ny_sim_flip_byte(victim->os, made.path, offset);
    }
    bother(all, false);
    await_mending(&made);
    server_crash(victim, NY_SIM_LOSE_ALL, 0);
    ny_buffer_free(&contents);
    free(folder);
}

/* Full disks. */

/* Some server must soon either take the write or say that a disk is full. With `must_succeed`, only the first will do.
 */
static void demand_answer(world *all, model_write *write, bool must_succeed) {
    for (uint64_t deadline = world_now(all) + 20 * SECOND;; world_sleep(all, 30 * MILLISECOND)) {
        if (writer_try(server_pick(all, NY_ROLE_TABLET_SERVER), write) || (write->has_met_full_disk && !must_succeed))
            return;
        if (world_now(all) > deadline)
            world_fail("write %u is %s", write->number,
                       must_succeed ? "not taken, though a majority has room" : "given no reason");
    }
}

static void set_room(server *each, uint64_t free_bytes) {
    trace("the disks of %s have room for %" PRIu64 " bytes", each->name, free_bytes);
    ny_sim_set_capacity(each->os, ny_sim_used_bytes(each->os) + free_bytes);
}

static void keep_full(world *all, uint32_t chosen, uint64_t free_bytes) {
    for (uint32_t i = 0; i < all->server_count; i++)
        if (chosen >> i & 1) set_room(&all->servers[i], free_bytes);
}

static void make_room(world *all) {
    trace("the disks have room again");
    for (uint32_t i = 0; i < all->server_count; i++) ny_sim_set_capacity(all->servers[i].os, UINT64_MAX);
}

/* The leader takes writes that it cannot commit. */
static void fill_followers(world *all, writer *client) {
    model_tablet *tablet = model_pick_tablet(all);
    keep_full(all, ~(1U << (watch_leader_of(all, &tablet->id) - all->servers)), 0);
    model_write *write = NULL;
    for (int left = 40; left > 0 && !(write && write->has_met_full_disk); left--) {
        write = writer_draft(all, client, tablet);
        write->padding_bytes = PADDING_BYTES_MAX;
        demand_answer(all, write, false);
    }
    make_room(all);
    demand_answer(all, write, true);
}

/* Votes use up what the logs keep for them. */
static void hold_elections(world *all) {
    keep_full(all, ~0U, 0);
    for (int left = 100; left > 0; left--) {
        order_step_down(all);
        order_hand_over(all);
        world_sleep(all, 40 * MILLISECOND);
    }
}

/* No replica may fail for it, and every server must start. */
void disks_fill(world *all) {
    bool is_one = chance(all, 40);
    uint32_t chosen = is_one            ? 1U << pick(all, all->server_count)
                      : chance(all, 50) ? ~0U
                                        : pick(all, 1U << all->server_count);
    uint32_t padding_bytes_max = all->padding_bytes_max;
    all->padding_bytes_max = PADDING_BYTES_MAX / 2;
    for (uint32_t i = 0; i < all->server_count; i++) all->servers[i].has_had_damage = false;
    writer *client = writer_create(all);
    if (chance(all, 40)) fill_followers(all, client);
    model_write *writes[6];
    for (size_t i = 0; i < NY_COUNT(writes); i++) {
        keep_full(all, chosen, chance(all, 70) ? 0 : pick_scale(all, NY_KIB, 256 * NY_KIB));
        if (chance(all, 30)) bother(all, true);
        writes[i] = writer_draft(all, client, model_pick_tablet(all));
        demand_answer(all, writes[i], is_one);
    }
    if (chosen == ~0U && chance(all, 50)) hold_elections(all);
    all->padding_bytes_max = padding_bytes_max;
    make_room(all);
    for (size_t i = 0; i < NY_COUNT(writes); i++) demand_answer(all, writes[i], true);
}

void disks_slow_down(world *all) {
    server *victim = server_pick(all, NY_ROLE_BOTH);
    uint32_t micros = (uint32_t)pick_scale(all, 50 * MILLISECOND, SECOND);
    trace("the syncs of %s take up to %u µs", victim->name, micros);
    ny_sim_set_sync_time(victim->os, micros);
    bother(all, false);
    writer *client = writer_create(all);
    demand_answer(all, writer_draft(all, client, model_pick_tablet(all)), true);
    ny_sim_set_sync_time(victim->os, MILLISECOND);
}
