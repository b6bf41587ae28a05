#include "cluster/samples.h"

#include "catalog/definition.h"

static const ny_id ids[] = {
    {"0123456789abcdef0123456789abcdef"}, {"1123456789abcdef0123456789abcdef"}, {"2123456789abcdef0123456789abcdef"}};

static void fixed_id(void *context, uint8_t bytes[NY_ID_BYTES]) {
    memset(bytes, ++*(int *)context, NY_ID_BYTES);
}

static ny_roster sample_roster(void) {
    ny_roster roster = {.membership = ny_membership_of_founders(&ids[0], ids, 2)};
    for (size_t i = 0; i < 2; i++) roster.contacts[i] = (ny_contact){ids[i], {"a", 1}, {"b", 2}, {"c", 3}};
    return roster;
}

static ny_report sample_report(void) {
    ny_report report = {.server = {ids[0], NY_ROLE_TABLET_SERVER, 5, 6, {"host", 7050}, .version = "nyala"},
                        .start = 7,
                        .number = 8,
                        .session = 9,
                        .cluster_id = ids[1],
                        .backlog = 10,
                        .is_whole = true};
    ny_membership members = ny_membership_of_founders(&ids[2], ids, 3);
    ny_replica_state leads = {.role = NY_LEADER, .term = 11, .leader = ids[0], .membership = members};
    leads.health[2] = NY_MEMBER_ABSENT;
    ny_replica_report leader = {ids[2], ids[1], 12, members.members[0], leads, .live_rows = 13, .size_bytes = 14};
    NY_PUSH(report.tablets, (ny_tablet_report){.replica = leader});
    NY_PUSH(report.tablets, (ny_tablet_report){.replica = {.tablet_id = ids[1], .state.has_failed = true}});
    NY_PUSH(report.tablets, (ny_tablet_report){.replica.tablet_id = ids[0], .is_absent = true});
    return report;
}

static ny_orders sample_orders(void) {
    ny_orders orders = {.start = 1, .term = 2, .session = 3, .cluster_id = ids[0], .roster = sample_roster()};
    NY_PUSH(orders.book, orders.roster.contacts[1]);
    ny_status status;
    const ny_table *table = NULL;
    ny_table_spec spec = {.name = "t",
                          .columns = &(ny_column){.name = "id", .type = {.kind = NY_INT64}},
                          .column_count = 1,
                          .key_count = 1};
    NY_ASSERT(ny_table_create(&spec, (ny_id_source){fixed_id, &(int){0}}, 0, &table, &status) == NY_OK);
    NY_PUSH(orders.chores, (ny_chore){.kind = NY_CHORE_DEFINE, .id = table->id, .table = table});
    ny_chore chore = {.id = ids[2],
                      .membership = orders.roster.membership,
                      .steps = {{NY_MEMBER_ADD, ids[2], true, false}, {NY_MEMBER_MARK, ids[0], false, true}},
                      .step_count = 2,
                      .new_leader = ids[1]};
    static const ny_chore_kind kinds[] = {NY_CHORE_CREATE, NY_CHORE_CREATE,    NY_CHORE_DELETE, NY_CHORE_DROP,
                                          NY_CHORE_CHANGE, NY_CHORE_HAND_OVER, NY_CHORE_WAKE};
    for (size_t i = 0; i < NY_COUNT(kinds); i++) {
        chore.kind = kinds[i];
        chore.schema = ny_schema_retain(table->schema);
        NY_PUSH(orders.chores, chore);
    }
    return orders;
}

void sample_encode(size_t which, ny_buffer *out) {
    ny_cluster_message message = {.kind = (ny_cluster_message_kind)(NY_MESSAGE_SEEK + which)};
    if (message.kind == NY_MESSAGE_SEEK) message.seek = (ny_seek){1, 2, ids[0]};
    if (message.kind == NY_MESSAGE_GUIDE) message.guide = (ny_guide){1, 2, ids[0], sample_roster()};
    if (message.kind == NY_MESSAGE_REPORT) message.report = sample_report();
    if (message.kind == NY_MESSAGE_ORDERS) message.orders = sample_orders();
    ny_cluster_message_encode(&message, out);
    ny_cluster_message_free(&message);
}
