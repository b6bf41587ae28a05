#include "cluster/messages.h"

#include "catalog/definition.h"

enum { VERSION = 1, WEB_VERSION = 2 }; /* The second adds the web address to a report, and flags to orders. */
enum { CONTACT_BYTES_MIN = NY_ID_BYTES + 18, ITEM_BYTES_MIN = NY_ID_BYTES + 1 };
enum { IS_ABSENT = 1, HAS_FAILED = 2, HAS_CAUGHT_UP = 4, IS_CHANGING = 8, HAS_SELF = 16, ALL_TABLET_FLAGS = 31 };
enum { IS_WHOLE = 1, IS_QUIESCING = 2, WANTS_CATALOG = 4, HAS_NO_DISK = 8 };
enum { HAS_POLICIES = 16, IS_ENFORCING = 32, ALL_REPORT_FLAGS = 63 };
enum { DEMANDS_ENFORCEMENT = 1 };

bool ny_is_catalog(const ny_id *tablet_id) {
    return strcmp(tablet_id->text, NY_CATALOG_TABLET_ID) == 0;
}

bool ny_is_same_address(const ny_address *left, const ny_address *right) {
    return *left->host && ny_address_equal(left, right);
}

static uint32_t read_count_up_to(ny_reader *reader, size_t item_bytes, uint32_t most) {
    uint32_t count = ny_read_count(reader, item_bytes);
    if (count > most) reader->failed = true;
    return reader->failed ? 0 : count;
}

static void read_text_into(ny_reader *reader, char *text, size_t capacity) {
    ny_slice bytes = ny_read_sized(reader);
    memset(text, 0, capacity);
    if (bytes.size >= capacity || (bytes.size && memchr(bytes.data, 0, bytes.size))) reader->failed = true;
    else if (bytes.size) memcpy(text, bytes.data, bytes.size);
}

void ny_address_encode(const ny_address *address, ny_buffer *out) {
    ny_put_sized(out, ny_slice_of(address->host));
    ny_put_u16(out, address->port);
}

void ny_address_decode(ny_reader *reader, ny_address *out) {
    read_text_into(reader, out->host, sizeof out->host);
    out->port = ny_read_u16(reader);
}

void ny_server_info_encode(const ny_server_info *info, ny_buffer *out) {
    ny_put_id(out, &info->id);
    ny_put_u8(out, (uint8_t)info->role);
    ny_put_u64(out, (uint64_t)info->instance_seqno);
    ny_put_u64(out, (uint64_t)info->start_time_sec);
    ny_address_encode(&info->address, out);
    ny_address_encode(&info->master_address, out);
    ny_put_sized(out, ny_slice_of(info->version));
}

void ny_server_info_decode(ny_reader *reader, ny_server_info *out) {
    out->id = ny_read_id(reader);
    out->role = ny_read_at_most(reader, NY_ROLE_TABLET_SERVER);
    out->instance_seqno = (int64_t)ny_read_u64(reader);
    out->start_time_sec = (int64_t)ny_read_u64(reader);
    ny_address_decode(reader, &out->address);
    ny_address_decode(reader, &out->master_address);
    read_text_into(reader, out->version, sizeof out->version);
}

void ny_contact_encode(const ny_contact *contact, ny_buffer *out) {
    ny_put_id(out, &contact->id);
    ny_address_encode(&contact->peer_address, out);
    ny_address_encode(&contact->address, out);
    ny_address_encode(&contact->master_address, out);
}

static void read_contact(ny_reader *reader, ny_contact *out) {
    out->id = ny_read_id(reader);
    ny_address_decode(reader, &out->peer_address);
    ny_address_decode(reader, &out->address);
    ny_address_decode(reader, &out->master_address);
}

static void put_optional_membership(ny_buffer *out, const ny_membership *membership) {
    ny_put_u8(out, membership->count > 0);
    if (membership->count > 0) ny_membership_encode(membership, out);
}

static void read_optional_membership(ny_reader *reader, ny_membership *out) {
    if (ny_read_at_most(reader, 1)) ny_membership_decode(reader, out);
    else *out = (ny_membership){0};
}

void ny_roster_encode(const ny_roster *roster, ny_buffer *out) {
    put_optional_membership(out, &roster->membership);
    for (uint32_t i = 0; i < roster->membership.count; i++) ny_contact_encode(&roster->contacts[i], out);
}

void ny_roster_decode(ny_reader *reader, ny_roster *out) {
    read_optional_membership(reader, &out->membership);
    for (uint32_t i = 0; i < out->membership.count; i++) {
        read_contact(reader, &out->contacts[i]);
        if (!ny_id_equal(&out->contacts[i].id, &out->membership.members[i].server_id)) reader->failed = true;
    }
}

static void put_tablet(ny_buffer *out, const ny_tablet_report *tablet) {
    const ny_replica_report *replica = &tablet->replica;
    const ny_replica_state *state = &replica->state;
    ny_put_id(out, &replica->tablet_id);
    if (tablet->is_absent) {
        ny_put_u8(out, IS_ABSENT);
        return;
    }
    ny_put_u8(out, (uint8_t)((state->has_failed ? HAS_FAILED : 0) | (state->has_caught_up ? HAS_CAUGHT_UP : 0) |
                             (state->is_changing ? IS_CHANGING : 0) | (replica->self.raft_id ? HAS_SELF : 0)));
    if (replica->self.raft_id) ny_member_encode(&replica->self, out);
    ny_put_optional_id(out, &replica->table_id);
    ny_put_u64(out, replica->revision);
    ny_put_u8(out, (uint8_t)state->role);
    ny_put_u64(out, state->term);
    ny_put_optional_id(out, &state->leader);
    ny_put_u32(out, state->schema_version);
    put_optional_membership(out, &state->membership);
    if (state->role != NY_LEADER) return;
    for (uint32_t i = 0; i < state->membership.count; i++) ny_put_u8(out, (uint8_t)state->health[i]);
    ny_put_u64(out, replica->live_rows);
    ny_put_u64(out, replica->size_bytes);
}

static void read_tablet(ny_reader *reader, ny_tablet_report *tablet) {
    ny_replica_report *replica = &tablet->replica;
    ny_replica_state *state = &replica->state;
    replica->tablet_id = ny_read_id(reader);
    uint8_t flags = ny_read_at_most(reader, ALL_TABLET_FLAGS);
    tablet->is_absent = flags & IS_ABSENT;
    if (tablet->is_absent) {
        reader->failed |= flags != IS_ABSENT;
        return;
    }
    state->has_failed = flags & HAS_FAILED;
    state->has_caught_up = flags & HAS_CAUGHT_UP;
    state->is_changing = flags & IS_CHANGING;
    if (flags & HAS_SELF) replica->self = ny_member_decode(reader);
    replica->table_id = ny_read_optional_id(reader);
    replica->revision = ny_read_u64(reader);
    state->role = ny_read_at_most(reader, NY_OUTSIDER);
    state->term = ny_read_u64(reader);
    state->leader = ny_read_optional_id(reader);
    state->schema_version = ny_read_u32(reader);
    read_optional_membership(reader, &state->membership);
    if (state->role != NY_LEADER) return;
    for (uint32_t i = 0; i < state->membership.count; i++) state->health[i] = ny_read_at_most(reader, NY_MEMBER_FAILED);
    replica->live_rows = ny_read_u64(reader);
    replica->size_bytes = ny_read_u64(reader);
}

static void put_report(ny_buffer *out, const ny_report *report) {
    ny_server_info_encode(&report->server, out);
    ny_put_u64(out, report->start);
    ny_put_u64(out, report->number);
    ny_put_u64(out, report->session);
    ny_put_optional_id(out, &report->cluster_id);
    ny_put_u32(out, report->roster_epoch);
    ny_put_u64(out, report->roster_index);
    ny_put_u64(out, report->book_digest);
    ny_put_u64(out, report->failed_ms);
    ny_put_u32(out, report->backlog);
    ny_put_u8(out, (uint8_t)((report->is_whole ? IS_WHOLE : 0) | (report->is_quiescing ? IS_QUIESCING : 0) |
                             (report->wants_catalog ? WANTS_CATALOG : 0) | (report->has_no_disk ? HAS_NO_DISK : 0) |
                             (report->has_policies ? HAS_POLICIES : 0) | (report->is_enforcing ? IS_ENFORCING : 0)));
    ny_put_u32(out, (uint32_t)report->tablets.count);
    for (size_t i = 0; i < report->tablets.count; i++) put_tablet(out, &report->tablets.items[i]);
}

static void read_report(ny_reader *reader, ny_report *report) {
    ny_server_info_decode(reader, &report->server);
    report->start = ny_read_u64(reader);
    report->number = ny_read_u64(reader);
    report->session = ny_read_u64(reader);
    report->cluster_id = ny_read_optional_id(reader);
    report->roster_epoch = ny_read_u32(reader);
    report->roster_index = ny_read_u64(reader);
    report->book_digest = ny_read_u64(reader);
    report->failed_ms = ny_read_u64(reader);
    report->backlog = ny_read_u32(reader);
    uint8_t flags = ny_read_at_most(reader, ALL_REPORT_FLAGS);
    report->is_whole = flags & IS_WHOLE;
    report->is_quiescing = flags & IS_QUIESCING;
    report->wants_catalog = flags & WANTS_CATALOG;
    report->has_no_disk = flags & HAS_NO_DISK;
    report->has_policies = flags & HAS_POLICIES;
    report->is_enforcing = flags & IS_ENFORCING;
    if (report->start == 0) reader->failed = true;
    for (uint32_t left = read_count_up_to(reader, ITEM_BYTES_MIN, NY_REPORT_TABLETS_MAX); left > 0; left--) {
        NY_PUSH(report->tablets, (ny_tablet_report){0});
        read_tablet(reader, &report->tablets.items[report->tablets.count - 1]);
    }
}

static void release_chore(const ny_chore *chore) {
    ny_table_release(chore->table);
    ny_schema_release(chore->schema);
}

void ny_chores_free(ny_chores *chores) {
    for (size_t i = 0; i < chores->count; i++) release_chore(&chores->items[i]);
    free(chores->items);
    *chores = (ny_chores){0};
}

static void put_steps(ny_buffer *out, const ny_chore *chore) {
    ny_put_u8(out, (uint8_t)chore->step_count);
    for (uint32_t i = 0; i < chore->step_count; i++) {
        ny_put_u8(out, (uint8_t)chore->steps[i].kind);
        ny_put_id(out, &chore->steps[i].server_id);
        ny_put_u8(out, chore->steps[i].will_vote);
        ny_put_u8(out, chore->steps[i].will_leave);
    }
}

static void read_steps(ny_reader *reader, ny_chore *chore) {
    chore->step_count = ny_read_at_most(reader, NY_PLAN_STEPS_MAX);
    if (chore->step_count == 0) reader->failed = true;
    for (uint32_t i = 0; i < chore->step_count; i++) {
        chore->steps[i].kind = ny_read_at_most(reader, NY_MEMBER_MARK);
        chore->steps[i].server_id = ny_read_id(reader);
        chore->steps[i].will_vote = ny_read_at_most(reader, 1);
        chore->steps[i].will_leave = ny_read_at_most(reader, 1);
    }
}

static bool has_membership(ny_chore_kind kind) {
    return kind == NY_CHORE_CREATE || kind == NY_CHORE_DELETE || kind == NY_CHORE_CHANGE;
}

/* A schema is left out if it is `*last_schema`, that of the creation before. */
static void put_chore(ny_buffer *out, const ny_chore *chore, const ny_schema **last_schema) {
    ny_put_u8(out, (uint8_t)chore->kind);
    ny_put_id(out, &chore->id);
    if (has_membership(chore->kind)) ny_membership_encode(&chore->membership, out);
    if (chore->kind == NY_CHORE_CHANGE) put_steps(out, chore);
    if (chore->kind == NY_CHORE_HAND_OVER) ny_put_id(out, &chore->new_leader);
    if (chore->kind == NY_CHORE_CREATE) {
        ny_put_u8(out, chore->schema != *last_schema);
        if (chore->schema != *last_schema) ny_schema_encode(chore->schema, out);
        *last_schema = chore->schema;
    }
    if (chore->kind == NY_CHORE_DEFINE) {
        ny_buffer definition = {0};
        ny_table_encode(chore->table, &definition);
        ny_put_sized(out, ny_buffer_slice(&definition));
        ny_buffer_free(&definition);
    }
}

static void read_chore(ny_reader *reader, ny_chore *chore, const ny_schema **last_schema) {
    ny_status ignored;
    chore->kind = ny_read_at_most(reader, NY_CHORE_WAKE);
    chore->id = ny_read_id(reader);
    /* No order makes the catalog anew, or deletes it without a proof. */
    if (chore->kind < NY_CHORE_DEFINE ||
        (ny_is_catalog(&chore->id) && (chore->kind == NY_CHORE_CREATE || chore->kind == NY_CHORE_DROP)))
        reader->failed = true;
    if (has_membership(chore->kind)) ny_membership_decode(reader, &chore->membership);
    if (chore->kind == NY_CHORE_CHANGE) read_steps(reader, chore);
    if (chore->kind == NY_CHORE_HAND_OVER) chore->new_leader = ny_read_id(reader);
    if (chore->kind == NY_CHORE_CREATE) {
        if (!ny_read_at_most(reader, 1)) chore->schema = *last_schema ? ny_schema_retain(*last_schema) : NULL;
        else if (ny_schema_decode(reader, &chore->schema, &ignored) != NY_OK) reader->failed = true;
        if (!chore->schema || chore->membership.index != 1) reader->failed = true;
        *last_schema = chore->schema;
    }
    if (chore->kind == NY_CHORE_DEFINE && (ny_table_decode(ny_read_sized(reader), &chore->table, &ignored) != NY_OK ||
                                           !ny_id_equal(&chore->table->id, &chore->id)))
        reader->failed = true;
}

static void put_orders(ny_buffer *out, const ny_orders *orders) {
    ny_put_u64(out, orders->start);
    ny_put_u64(out, orders->term);
    ny_put_u64(out, orders->session);
    ny_put_u64(out, orders->acknowledged);
    ny_put_sized(out, ny_slice_of(orders->refusal.code == NY_OK ? "" : orders->refusal.message));
    ny_put_id(out, &orders->cluster_id);
    ny_roster_encode(&orders->roster, out);
    ny_put_u64(out, orders->book_digest);
    ny_put_u32(out, (uint32_t)orders->book.count);
    for (size_t i = 0; i < orders->book.count; i++) ny_contact_encode(&orders->book.items[i], out);
    ny_put_u32(out, (uint32_t)orders->chores.count);
    const ny_schema *last_schema = NULL;
    for (size_t i = 0; i < orders->chores.count; i++) put_chore(out, &orders->chores.items[i], &last_schema);
}

static void read_orders(ny_reader *reader, ny_orders *orders) {
    orders->start = ny_read_u64(reader);
    orders->term = ny_read_u64(reader);
    orders->session = ny_read_u64(reader);
    orders->acknowledged = ny_read_u64(reader);
    read_text_into(reader, orders->refusal.message, sizeof orders->refusal.message);
    orders->refusal.code = *orders->refusal.message ? NY_INVALID_ARGUMENT : NY_OK;
    orders->cluster_id = ny_read_id(reader);
    ny_roster_decode(reader, &orders->roster);
    orders->book_digest = ny_read_u64(reader);
    for (uint32_t left = read_count_up_to(reader, CONTACT_BYTES_MIN, NY_SERVERS_MAX); left > 0; left--) {
        NY_PUSH(orders->book, (ny_contact){0});
        read_contact(reader, &orders->book.items[orders->book.count - 1]);
    }
    const ny_schema *last_schema = NULL;
    for (uint32_t left = read_count_up_to(reader, ITEM_BYTES_MIN, NY_ORDER_CHORES_MAX); left && !reader->failed;
         left--) {
        NY_PUSH(orders->chores, (ny_chore){0});
        read_chore(reader, &orders->chores.items[orders->chores.count - 1], &last_schema);
    }
}

void ny_cluster_message_encode(const ny_cluster_message *message, ny_buffer *out) {
    bool has_web = message->kind == NY_MESSAGE_REPORT && message->report.server.web_address.port != 0;
    bool has_demand = message->kind == NY_MESSAGE_ORDERS && message->orders.demands_enforcement;
    ny_put_u8(out, has_web || has_demand ? WEB_VERSION : VERSION);
    ny_put_u8(out, (uint8_t)message->kind);
    switch (message->kind) {
    case NY_MESSAGE_SEEK:
        ny_put_u64(out, message->seek.start);
        ny_put_u32(out, message->seek.seed);
        ny_put_optional_id(out, &message->seek.cluster_id);
        break;
    case NY_MESSAGE_GUIDE:
        ny_put_u64(out, message->guide.start);
        ny_put_u32(out, message->guide.seed);
        ny_put_optional_id(out, &message->guide.cluster_id);
        ny_roster_encode(&message->guide.roster, out);
        break;
    case NY_MESSAGE_REPORT: put_report(out, &message->report); break;
    case NY_MESSAGE_ORDERS: put_orders(out, &message->orders); break;
    }
    if (has_web) ny_address_encode(&message->report.server.web_address, out);
    if (has_demand) ny_put_u8(out, DEMANDS_ENFORCEMENT);
}

ny_code ny_cluster_message_decode(ny_slice bytes, ny_cluster_message *out, ny_status *status) {
    static const char *const names[] = {"message", "search", "guide", "report", "list of orders"};
    memset(out, 0, sizeof *out);
    ny_reader reader = {.rest = bytes};
    uint8_t version = ny_read_u8(&reader);
    if (!reader.failed && version != VERSION && version != WEB_VERSION)
        return ny_fail(status, NY_NOT_SUPPORTED, "cluster message of version %d; this build reads up to %d", version,
                       WEB_VERSION);
    out->kind = ny_read_at_most(&reader, NY_MESSAGE_ORDERS);
    switch (out->kind) {
    case NY_MESSAGE_SEEK:
        out->seek.start = ny_read_u64(&reader);
        out->seek.seed = ny_read_u32(&reader);
        out->seek.cluster_id = ny_read_optional_id(&reader);
        break;
    case NY_MESSAGE_GUIDE:
        out->guide.start = ny_read_u64(&reader);
        out->guide.seed = ny_read_u32(&reader);
        out->guide.cluster_id = ny_read_optional_id(&reader);
        ny_roster_decode(&reader, &out->guide.roster);
        break;
    case NY_MESSAGE_REPORT: read_report(&reader, &out->report); break;
    case NY_MESSAGE_ORDERS: read_orders(&reader, &out->orders); break;
    default: reader.failed = true;
    }
    if (version == WEB_VERSION && out->kind == NY_MESSAGE_ORDERS) {
        out->orders.demands_enforcement = true;
        if (ny_read_u8(&reader) != DEMANDS_ENFORCEMENT) reader.failed = true;
    } else if (version == WEB_VERSION) {
        if (out->kind == NY_MESSAGE_REPORT) ny_address_decode(&reader, &out->report.server.web_address);
        if (out->kind != NY_MESSAGE_REPORT || out->report.server.web_address.port == 0) reader.failed = true;
    }
    if (!reader.failed && reader.rest.size == 0) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "a malformed %s about the cluster", names[out->kind]);
}

void ny_cluster_message_free(ny_cluster_message *message) {
    if (message->kind == NY_MESSAGE_REPORT) free(message->report.tablets.items);
    if (message->kind != NY_MESSAGE_ORDERS) return;
    free(message->orders.book.items);
    ny_chores_free(&message->orders.chores);
}
