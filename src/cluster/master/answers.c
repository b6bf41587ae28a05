/* What the leader sends to servers. */
#include "base/hash.h"
#include "cluster/master/state.h"

enum { GUIDE_SECONDS = 3 };

static ny_contact contact_of(const ny_known_server *server) {
    return (ny_contact){server->id, server->peer_address, server->info.address, server->info.master_address};
}

static void list_contacts(const ny_master *master, ny_contacts *book) {
    for (size_t i = 0; i < master->servers.count && book->count < NY_SERVERS_MAX; i++) {
        const ny_known_server *server = master->servers.items[i];
        if (server->is_listed) NY_PUSH(*book, contact_of(server));
    }
}

/* Whatever their order, so that another leader of the same servers sends no book. */
static uint64_t digest_contacts(const ny_master *master) {
    ny_contacts book = {0};
    ny_buffer bytes = {0};
    uint64_t digest = 0;
    list_contacts(master, &book);
    for (size_t i = 0; i < book.count; i++) {
        bytes.size = 0;
        ny_contact_encode(&book.items[i], &bytes);
        digest += ny_hash(ny_buffer_slice(&bytes));
    }
    ny_buffer_free(&bytes);
    free(book.items);
    return digest | 1;
}

static void begin_orders_locked(const ny_master *master, uint64_t start, ny_cluster_message *message) {
    *message = (ny_cluster_message){.kind = NY_MESSAGE_ORDERS, .orders = {.start = start, .term = master->lead->term}};
    message->orders.cluster_id = master->cluster->finder.known.cluster_id;
    message->orders.demands_enforcement = ny_enforcement_is_demanded_locked(master);
    ny_roster *roster = &message->orders.roster;
    roster->membership = master->lead->catalog_tablet->membership;
    for (uint32_t i = 0; i < roster->membership.count; i++) {
        const ny_id *id = &roster->membership.members[i].server_id;
        const ny_known_server *server = ny_id_map_find(&master->servers, id);
        roster->contacts[i] = server ? contact_of(server) : (ny_contact){.id = *id};
    }
}

void ny_server_refuse_or_invite_locked(ny_master *master, ny_peer *to, uint64_t start, const ny_status *verdict) {
    ny_cluster_message message;
    begin_orders_locked(master, start, &message);
    message.orders.refusal = *verdict;
    ny_cluster_send(to, &message);
}

static void answer_locked(const ny_master *master, ny_known_server *server) {
    ny_cluster_message message;
    ny_orders *orders = &message.orders;
    begin_orders_locked(master, server->start, &message);
    orders->session = server->session;
    orders->acknowledged = server->number;
    if (server->book_digest != master->lead->book_digest) {
        server->book_digest = orders->book_digest = master->lead->book_digest;
        list_contacts(master, &orders->book);
    }
    orders->chores = server->outbox;
    server->outbox = (ny_chores){0};
    server->outbox_bytes = 0;
    server->is_answer_due = false;
    ny_cluster_send(server->peer, &message);
    ny_cluster_message_free(&message);
}

void ny_servers_answer_locked(ny_master *master) {
    ny_lead *lead = master->lead;
    if (!lead->book_digest) lead->book_digest = digest_contacts(master);
    uint64_t now = ny_master_now(master);
    for (size_t i = 0; i < master->servers.count; i++) {
        ny_known_server *server = master->servers.items[i];
        if (server->session && (server->is_answer_due || server->outbox.count > 0 ||
                                (server->is_up && server->book_digest != lead->book_digest)))
            answer_locked(master, server);
        /* It may have been away while all the masters that it knew were replaced. */
        if (!server->is_listed || now < NY_MAX(server->heard_micros, server->guided_micros) + NY_SECONDS(GUIDE_SECONDS))
            continue;
        server->guided_micros = now;
        if (ny_peer_is_up(server->peer)) ny_finder_guide(master->cluster, server->peer, NULL);
    }
}
