#include "auth/ranger/roles.h"

typedef enum { USERS, GROUPS, ROLES, KINDS } member_kind;

typedef struct {
    member_kind kind;
    const char *member;
    size_t role;
} membership;

struct ny_roles {
    const char **names;
    size_t count;
    const membership *memberships; /* By kind and member. */
    size_t membership_count;
};

typedef NY_ARRAY(membership) membership_list;

static int order_memberships(const void *left, const void *right) {
    const membership *a = left, *b = right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->member, b->member);
}

static const char *read_name(ny_json_reader *reader, const json_t *object) {
    const char *name = ny_json_string(reader, object, "name");
    if (!*name) ny_json_fail(reader, "a role and each of its members need a 'name'");
    return ny_json_keep(reader, name);
}

static void read_members(ny_json_reader *reader, const json_t *object, size_t role, membership_list *out) {
    static const char *const keys[KINDS] = {"users", "groups", "roles"};
    for (member_kind kind = USERS; kind < KINDS; kind++) {
        const json_t *members = ny_json_objects(reader, object, keys[kind]);
        for (size_t i = 0; i < json_array_size(members); i++)
            NY_PUSH(*out, (membership){kind, read_name(reader, json_array_get(members, i)), role});
    }
}

const ny_roles *ny_roles_read(ny_json_reader *reader, const json_t *root) {
    const json_t *list = ny_json_objects(reader, root, "rangerRoles");
    ny_roles *roles = ny_json_alloc(reader, 1, sizeof *roles);
    roles->count = json_array_size(list);
    roles->names = (const char **)ny_json_alloc(reader, roles->count, sizeof(char *));
    membership_list all = {0};
    for (size_t i = 0; i < roles->count && !reader->failed; i++) {
        roles->names[i] = read_name(reader, json_array_get(list, i));
        read_members(reader, json_array_get(list, i), i, &all);
        if (reader->failed) ny_status_prefix(reader->status, "entry %zu of 'rangerRoles'", i + 1);
    }
    if (all.count) {
        qsort(all.items, all.count, sizeof *all.items, order_memberships);
        roles->memberships = ny_arena_copy(reader->arena, all.items, all.count * sizeof *all.items);
        roles->membership_count = all.count;
    }
    free(all.items);
    return roles;
}

typedef struct {
    const ny_roles *roles;
    bool *is_found;
    ny_name_set found;
} search;

static void add_roles(search *state, member_kind kind, const char *member) {
    const ny_roles *roles = state->roles;
    const membership key = {kind, member, 0};
    size_t low = 0, high = roles->membership_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (order_memberships(&roles->memberships[middle], &key) < 0) low = middle + 1;
        else high = middle;
    }
    for (; low < roles->membership_count && order_memberships(&roles->memberships[low], &key) == 0; low++) {
        size_t role = roles->memberships[low].role;
        if (!state->is_found[role]) state->found.items[state->found.count++] = roles->names[role];
        state->is_found[role] = true;
    }
}

ny_name_set ny_roles_of(const ny_roles *roles, const char *user, ny_name_set groups, ny_arena *arena) {
    if (!roles) return (ny_name_set){.is_partial = true};
    search state = {.roles = roles, .is_found = NY_NEW_ARRAY(bool, roles->count + 1)};
    state.found.items = (const char **)ny_arena_alloc(arena, (roles->count + 1) * sizeof(char *));
    add_roles(&state, USERS, user);
    add_roles(&state, GROUPS, "public");
    for (size_t i = 0; i < groups.count; i++) add_roles(&state, GROUPS, groups.items[i]);
    for (size_t i = 0; i < state.found.count && !NY_PLANTED("roles_do_not_nest"); i++)
        add_roles(&state, ROLES, state.found.items[i]);
    free(state.is_found);
    ny_name_set found = ny_name_set_of(state.found.items, state.found.count);
    found.is_partial = groups.is_partial;
    return found;
}
