#include "replica/membership.h"

#include "base/hash.h"

enum { IS_VOTER = 1, WILL_VOTE = 2, WILL_LEAVE = 4, ALL_FLAGS = 7 };
#define INDEX_MAX ((uint64_t)1 << 62)

static ny_member new_member(const ny_id *tablet_id, const ny_id *server_id, uint32_t epoch, uint64_t joined_index) {
    uint64_t seed = ny_checksum(ny_slice_of(tablet_id->text), joined_index ^ (uint64_t)epoch << 48);
    if (NY_PLANTED("stale_log_replayed")) seed = ny_checksum(ny_slice_of(tablet_id->text), 1);
    return (ny_member){.raft_id = ny_checksum(ny_slice_of(server_id->text), seed) | 1,
                       .server_id = *server_id,
                       .joined_index = joined_index};
}

ny_membership ny_membership_of_founders(const ny_id *tablet_id, const ny_id *server_ids, uint32_t count) {
    NY_ASSERT(count > 0 && count <= NY_MEMBERS_MAX);
    ny_membership founders = {.index = 1, .count = count};
    for (uint32_t i = 0; i < count; i++) {
        founders.members[i] = new_member(tablet_id, &server_ids[i], 0, 1);
        founders.members[i].is_voter = true;
    }
    /* So a lone directory can tell a tablet's log entries from those of dropped ones without reading its manifest. */
    if (count == 1) founders.members[0].raft_id = ny_hash(ny_slice_of(tablet_id->text)) | 1;
    return founders;
}

bool ny_membership_is_newer(const ny_membership *membership, const ny_membership *other) {
    return membership->epoch != other->epoch ? membership->epoch > other->epoch : membership->index > other->index;
}

const ny_member *ny_membership_find_server(const ny_membership *membership, const ny_id *server_id) {
    for (uint32_t i = 0; i < membership->count; i++)
        if (ny_id_equal(&membership->members[i].server_id, server_id)) return &membership->members[i];
    return NULL;
}

const ny_member *ny_membership_find_raft_id(const ny_membership *membership, uint64_t raft_id) {
    for (uint32_t i = 0; i < membership->count; i++)
        if (membership->members[i].raft_id == raft_id) return &membership->members[i];
    return NULL;
}

uint32_t ny_membership_voter_count(const ny_membership *membership) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < membership->count; i++) count += membership->members[i].is_voter;
    return count;
}

bool ny_membership_has_removed(const ny_membership *membership, const ny_member *member) {
    return membership->index >= member->joined_index && !ny_membership_find_raft_id(membership, member->raft_id);
}

void ny_member_encode(const ny_member *member, ny_buffer *out) {
    ny_put_u64(out, member->raft_id);
    ny_put_id(out, &member->server_id);
    ny_put_u64(out, member->joined_index);
    ny_put_u8(out, (uint8_t)((member->is_voter ? IS_VOTER : 0) | (member->will_vote ? WILL_VOTE : 0) |
                             (member->will_leave ? WILL_LEAVE : 0)));
}

ny_member ny_member_decode(ny_reader *reader) {
    ny_member member = {.raft_id = ny_read_u64(reader)};
    member.server_id = ny_read_id(reader);
    member.joined_index = ny_read_u64(reader);
    uint8_t flags = ny_read_u8(reader);
    member.is_voter = flags & IS_VOTER;
    member.will_vote = flags & WILL_VOTE;
    member.will_leave = flags & WILL_LEAVE;
    if (flags > ALL_FLAGS || member.raft_id % 2 == 0 || member.joined_index == 0 || member.joined_index > INDEX_MAX)
        reader->failed = true;
    return member;
}

void ny_membership_encode(const ny_membership *membership, ny_buffer *out) {
    ny_put_u32(out, membership->epoch);
    ny_put_u64(out, membership->index);
    ny_put_u8(out, (uint8_t)membership->count);
    for (uint32_t i = 0; i < membership->count; i++) ny_member_encode(&membership->members[i], out);
}

void ny_membership_decode(ny_reader *reader, ny_membership *out) {
    *out = (ny_membership){.epoch = ny_read_u32(reader)};
    out->index = ny_read_u64(reader);
    uint8_t count = ny_read_u8(reader);
    if (count > NY_MEMBERS_MAX || out->index == 0 || out->index > INDEX_MAX) reader->failed = true;
    while (!reader->failed && out->count < count) {
        ny_member member = ny_member_decode(reader);
        if (ny_membership_find_server(out, &member.server_id) || ny_membership_find_raft_id(out, member.raft_id))
            reader->failed = true;
        out->members[out->count++] = member;
    }
    if (ny_membership_voter_count(out) == 0) reader->failed = true;
}

static ny_code add(ny_membership *membership, const ny_id *tablet_id, const ny_member_step *step, ny_status *status) {
    if (membership->count == NY_MEMBERS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a tablet has at most %d replicas", NY_MEMBERS_MAX);
    ny_member member = new_member(tablet_id, &step->server_id, membership->epoch, membership->index);
    member.will_vote = step->will_vote;
    member.will_leave = step->will_leave;
    membership->members[membership->count++] = member;
    return NY_OK;
}

static ny_code take_step(ny_membership *membership, const ny_id *tablet_id, const ny_member_step *step,
                         ny_status *status) {
    const ny_member *found = ny_membership_find_server(membership, &step->server_id);
    if (step->kind == NY_MEMBER_ADD)
        return found ? ny_fail(status, NY_ALREADY_PRESENT, "server %s already has a replica", step->server_id.text)
                     : add(membership, tablet_id, step, status);
    if (!found) return ny_fail(status, NY_NOT_FOUND, "server %s has no replica", step->server_id.text);
    size_t at = (size_t)(found - membership->members);
    ny_member *member = &membership->members[at];
    switch (step->kind) {
    case NY_MEMBER_REMOVE: memmove(member, member + 1, (--membership->count - at) * sizeof *member); break;
    case NY_MEMBER_PROMOTE: member->will_vote = !member->is_voter; break;
    case NY_MEMBER_DEMOTE: member->is_voter = member->will_vote = false; break;
    case NY_MEMBER_MARK: member->will_leave = step->will_leave; break;
    case NY_MEMBER_ADD: break;
    }
    return NY_OK;
}

ny_code ny_membership_change(ny_membership *membership, const ny_id *tablet_id, uint64_t index,
                             const ny_member_step *steps, size_t step_count, ny_status *status) {
    ny_membership next = *membership;
    next.index = index;
    for (size_t i = 0; i < step_count; i++) {
        ny_code code = take_step(&next, tablet_id, &steps[i], status);
        if (code != NY_OK) return code;
    }
    /* Steps only ever take votes away. */
    uint32_t voter_count = ny_membership_voter_count(&next);
    if (voter_count == 0) return ny_fail(status, NY_INVALID_ARGUMENT, "a tablet cannot lose its last voter");
    if (voter_count + 1 < ny_membership_voter_count(membership))
        return ny_fail(status, NY_INVALID_ARGUMENT, "one change may add or remove only one voter");
    *membership = next;
    return NY_OK;
}

ny_code ny_membership_force(ny_membership *membership, const ny_id *tablet_id, const ny_id *server_ids, size_t count,
                            ny_status *status) {
    if (count == 0 || count > NY_MEMBERS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a tablet has 1 to %d replicas, not %zu", NY_MEMBERS_MAX, count);
    ny_membership next = {.epoch = membership->epoch + 1, .index = membership->index};
    for (size_t i = 0; i < count; i++) {
        if (ny_membership_find_server(&next, &server_ids[i]))
            return ny_fail(status, NY_INVALID_ARGUMENT, "server %s is named twice", server_ids[i].text);
        const ny_member *old = ny_membership_find_server(membership, &server_ids[i]);
        ny_member member = old ? *old : new_member(tablet_id, &server_ids[i], next.epoch, next.index);
        member.is_voter = true;
        member.will_vote = member.will_leave = false;
        next.members[next.count++] = member;
    }
    *membership = next;
    return NY_OK;
}
