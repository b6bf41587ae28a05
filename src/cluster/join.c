/* Finding the cluster, entering it, and keeping track of its masters.
 *
 * A newcomer asks its seeds for the masters, and then asks these to be let in. Once their leader agrees, it stores who
 * they are, and only then enters. So whenever it dies, it is either still free or able to find its cluster again. */
#include "cluster/internal.h"
#include "node/catalog_store.h"
#include "runtime/log.h"

enum { NO_SEED = -1 };

static void suggest_addresses(ny_cluster *cluster, const ny_roster *roster) {
    for (uint32_t i = 0; i < roster->membership.count; i++) {
        const ny_contact *contact = &roster->contacts[i];
        if (*contact->peer_address.host)
            ny_peer_suggest_address(ny_peers_get(cluster->peers, &contact->id), &contact->peer_address);
    }
}

static void adopt(ny_cluster *cluster, const ny_roster *roster) {
    ny_finder *finder = &cluster->finder;
    if (ny_membership_is_newer(&roster->membership, &finder->known.roster.membership)) cluster->reporter.due_micros = 0;
    finder->known.roster = *roster;
    finder->has_changed = true;
    memset(finder->has_refused, 0, sizeof finder->has_refused);
}

static ny_contact find_contact(ny_cluster *cluster, const ny_id *id) {
    if (ny_id_equal(id, &cluster->self.id)) return ny_cluster_own_contact(cluster);
    const ny_roster *roster = &cluster->finder.known.roster;
    const ny_member *member = ny_membership_find_server(&roster->membership, id);
    if (member) return roster->contacts[member - roster->membership.members];
    for (size_t i = 0; i < cluster->book.count; i++)
        if (ny_id_equal(&cluster->book.items[i].id, id)) return cluster->book.items[i];
    ny_contact contact = {.id = *id};
    ny_peer_address(ny_peers_get(cluster->peers, id), &contact.peer_address);
    return contact;
}

static void adopt_membership(ny_cluster *cluster, const ny_membership *membership) {
    ny_roster roster = {.membership = *membership};
    for (uint32_t i = 0; i < membership->count; i++)
        roster.contacts[i] = find_contact(cluster, &membership->members[i].server_id);
    adopt(cluster, &roster);
}

/* A master's own replica of the catalog may know better than any leader has said. */
static void follow_own_catalog(ny_cluster *cluster) {
    const ny_membership *own = &cluster->catalog.state.membership;
    if (cluster->has_catalog && ny_membership_is_newer(own, &cluster->finder.known.roster.membership))
        adopt_membership(cluster, own);
}

/* Blocks. Each part may be done again. */
static ny_code save(ny_cluster *cluster, ny_masters_file *file, bool enters, ny_status *status) {
    ny_code code = ny_masters_file_write(cluster, file, status);
    if (code == NY_OK && enters) code = ny_node_enter_cluster(cluster->node, &file->cluster_id, status);
    if (code != NY_OK || !file->is_founding) return code;
    const ny_id catalog_id = {NY_CATALOG_TABLET_ID};
    ny_membership founders = ny_membership_of_founders(&catalog_id, &cluster->self.id, 1);
    const ny_schema *schema = ny_catalog_schema();
    code = ny_node_create_replica(cluster->node, &catalog_id, schema, &founders, status);
    ny_schema_release(schema);
    if (code != NY_OK) return code;
    file->is_founding = false;
    ny_log(NY_LOG_INFO, "this server has founded cluster %s", file->cluster_id.text);
    return ny_masters_file_write(cluster, file, status);
}

static void remember_saved(ny_finder *finder, const ny_masters_file *file) {
    finder->saved.size = 0;
    ny_masters_file_encode(file, &finder->saved);
}

static void end_saving(void *context) {
    ny_cluster *cluster = context;
    ny_finder *finder = &cluster->finder;
    finder->saving.is_running = false;
    if (finder->saving.status.code == NY_OK) {
        remember_saved(finder, &finder->saving.file);
        finder->known.is_founding = false;
        if (finder->saving.enters) cluster->reporter.due_micros = 0;
        finder->is_member |= finder->saving.enters;
    } else {
        ny_log(NY_LOG_WARNING, "the list of masters is not stored yet: %s", finder->saving.status.message);
        finder->saved.size = 0;
        finder->has_changed = true;
        finder->save_micros = ny_os_monotonic_micros(cluster->os) + NY_SECONDS(finder->is_member ? 5 : 1);
    }
    ny_cluster_kick(cluster);
}

static void run_saving(void *context) {
    ny_cluster *cluster = context;
    ny_finder *finder = &cluster->finder;
    finder->saving.status.code = save(cluster, &finder->saving.file, finder->saving.enters, &finder->saving.status);
    ny_cluster_post_to_loop(cluster, end_saving, cluster);
}

static void save_if_due(ny_cluster *cluster) {
    ny_finder *finder = &cluster->finder;
    bool enters = !finder->is_member && (finder->is_invited || finder->known.is_founding);
    if (finder->saving.is_running || cluster->now_micros < finder->save_micros) return;
    if (!enters && !(finder->is_member && finder->has_changed)) return;
    ny_buffer bytes = {0};
    ny_masters_file_encode(&finder->known, &bytes);
    bool is_saved = ny_slice_equal(ny_buffer_slice(&bytes), ny_buffer_slice(&finder->saved));
    ny_buffer_free(&bytes);
    finder->has_changed = false;
    if (is_saved && !enters) return;
    finder->saving.file = finder->known;
    finder->saving.enters = enters;
    finder->saving.is_running = true;
    ny_cluster_post_to_pool(cluster, run_saving, cluster);
}

/* Only the first seed founds, and only once all the others have said that they are in no cluster. */
static void decide_to_found(ny_cluster *cluster) {
    ny_finder *finder = &cluster->finder;
    if (!cluster->master || ny_id_is_set(&finder->known.cluster_id)) return;
    if (finder->seeds.count ? finder->seeds.items[0].state != NY_SEED_SELF : cluster->self.role != NY_ROLE_MASTER)
        return;
    for (size_t i = 0; i < finder->seeds.count; i++)
        if (finder->seeds.items[i].state != NY_SEED_SELF && finder->seeds.items[i].state != NY_SEED_EMPTY) return;
    finder->known = (ny_masters_file){.cluster_id = cluster->self.id, .is_founding = true};
}

static bool is_at(const ny_contact *contact, const ny_address *address) {
    return ny_is_same_address(&contact->peer_address, address) || ny_is_same_address(&contact->address, address) ||
           ny_is_same_address(&contact->master_address, address);
}

ny_code ny_finder_open(ny_cluster *cluster, const ny_address *seeds, size_t count, ny_status *status) {
    ny_finder *finder = &cluster->finder;
    ny_contact self = ny_cluster_own_contact(cluster);
    for (size_t i = 0; i < count; i++)
        NY_PUSH(finder->seeds, (ny_seed){seeds[i], is_at(&self, &seeds[i]) ? NY_SEED_SELF : NY_SEED_SILENT});
    ny_code code = ny_masters_file_read(cluster, &finder->known, status);
    if (code != NY_OK) return code;
    remember_saved(finder, &finder->known);

    ny_id cluster_id = ny_node_cluster_id(cluster->node);
    finder->is_member = ny_id_is_set(&cluster_id);
    bool is_stale = finder->is_member ? !ny_id_equal(&cluster_id, &finder->known.cluster_id)
                                      : count > 0 && !finder->known.is_founding;
    if (is_stale) finder->known = (ny_masters_file){.cluster_id = cluster_id};
    suggest_addresses(cluster, &finder->known.roster);
    decide_to_found(cluster);
    if (finder->known.is_founding) {
        code = save(cluster, &finder->known, true, status);
        finder->is_member = true;
    }
    if (finder->known.roster.membership.count > 0) adopt_membership(cluster, &finder->known.roster.membership);
    return code;
}

void ny_finder_free(ny_finder *finder) {
    free(finder->seeds.items);
    ny_buffer_free(&finder->saved);
}

static void seek(ny_cluster *cluster, const ny_address *address, uint32_t seed) {
    ny_cluster_message message = {.kind = NY_MESSAGE_SEEK, .seek = {.start = cluster->start, .seed = seed}};
    if (cluster->finder.is_member) message.seek.cluster_id = cluster->finder.known.cluster_id;
    ny_buffer bytes = {0};
    ny_cluster_message_encode(&message, &bytes);
    ny_peers_send_to_address(cluster->peers, address, NY_CHANNEL_CLUSTER, ny_buffer_slice(&bytes));
    ny_buffer_free(&bytes);
}

void ny_finder_step(ny_cluster *cluster) {
    ny_finder *finder = &cluster->finder;
    if (cluster->is_alone) return;
    follow_own_catalog(cluster);
    decide_to_found(cluster);
    save_if_due(cluster);
    if (ny_id_is_set(&cluster->reporter.leader) || cluster->now_micros < finder->seek_micros) return;
    finder->seek_micros = cluster->now_micros + ny_cluster_retry_micros(cluster);
    for (size_t i = 0; i < finder->seeds.count; i++)
        if (finder->seeds.items[i].state != NY_SEED_SELF) seek(cluster, &finder->seeds.items[i].address, (uint32_t)i);
}

void ny_finder_guide(ny_cluster *cluster, ny_peer *to, const ny_seek *asked) {
    ny_cluster_message message = {.kind = NY_MESSAGE_GUIDE, .guide.seed = (uint32_t)NO_SEED};
    if (asked) message.guide = (ny_guide){.start = asked->start, .seed = asked->seed};
    /* One that is about to enter a cluster must not be taken for empty. */
    message.guide.cluster_id = cluster->finder.known.cluster_id;
    message.guide.roster = cluster->finder.known.roster;
    ny_cluster_send(to, &message);
}

void ny_finder_hear_seek(ny_cluster *cluster, ny_peer *from, const ny_seek *asked) {
    ny_finder *finder = &cluster->finder;
    if (asked->start == cluster->start) {
        if (asked->seed < finder->seeds.count) finder->seeds.items[asked->seed].state = NY_SEED_SELF;
    } else if (!cluster->is_alone) {
        ny_finder_guide(cluster, from, asked);
    } else if (!ny_id_is_set(&asked->cluster_id) || ny_id_equal(&asked->cluster_id, &cluster->self.id)) {
        ny_master_ask_to_enter(cluster->master);
    }
}

void ny_finder_hear_guide(ny_cluster *cluster, ny_peer *from, const ny_guide *guide) {
    ny_finder *finder = &cluster->finder;
    bool is_answer = guide->start == cluster->start && guide->seed < finder->seeds.count;
    bool has_cluster = ny_id_is_set(&guide->cluster_id);
    if (is_answer) finder->seeds.items[guide->seed].state = has_cluster ? NY_SEED_MEMBER : NY_SEED_EMPTY;
    if (cluster->is_alone || !has_cluster || guide->roster.membership.count == 0) return;
    if (!ny_id_equal(&guide->cluster_id, &finder->known.cluster_id)) {
        if (!is_answer || finder->is_member || finder->is_invited || finder->known.is_founding) return;
        finder->known = (ny_masters_file){.cluster_id = guide->cluster_id};
        ny_log(NY_LOG_INFO, "server %s is in cluster %s", ny_peer_id(from).text, guide->cluster_id.text);
    }
    if (ny_membership_is_newer(&finder->known.roster.membership, &guide->roster.membership)) return;
    suggest_addresses(cluster, &guide->roster);
    if (ny_membership_is_newer(&guide->roster.membership, &finder->known.roster.membership))
        adopt(cluster, &guide->roster);
}

void ny_finder_hear_orders(ny_cluster *cluster, const ny_orders *orders) {
    ny_finder *finder = &cluster->finder;
    if (orders->refusal.code != NY_OK && finder->refusal.code == NY_OK)
        ny_log(NY_LOG_ERROR, "the masters refuse this server: %s", orders->refusal.message);
    finder->refusal = orders->refusal;
    if (orders->refusal.code != NY_OK) return;
    if (orders->session && !finder->is_accepted)
        ny_log(NY_LOG_INFO, "this server is a member of cluster %s", orders->cluster_id.text);
    finder->is_invited = true;
    finder->is_accepted |= orders->session != 0;
    const ny_roster *roster = &orders->roster;
    finder->has_been_master |= ny_membership_find_server(&roster->membership, &cluster->self.id) != NULL;
    suggest_addresses(cluster, roster);
    if (!ny_membership_is_newer(&finder->known.roster.membership, &roster->membership)) adopt(cluster, roster);
}

static bool is_masters_address(const ny_finder *finder, const ny_address *address) {
    for (uint32_t i = 0; i < finder->known.roster.membership.count; i++)
        if (is_at(&finder->known.roster.contacts[i], address)) return true;
    return false;
}

/* A stranger at one master's address is that master's misfortune. At all of them, or at a seed that is none of them, it
 * is the operator's mistake. */
void ny_finder_hear_refusal(ny_cluster *cluster, const ny_address *address, const ny_status *why) {
    ny_finder *finder = &cluster->finder;
    const ny_roster *roster = &finder->known.roster;
    bool all_refuse = true, is_seed = false;
    for (uint32_t i = 0; i < roster->membership.count; i++) {
        finder->has_refused[i] |= is_at(&roster->contacts[i], address);
        all_refuse &= finder->has_refused[i];
    }
    for (size_t i = 0; i < finder->seeds.count; i++)
        is_seed |= ny_is_same_address(&finder->seeds.items[i].address, address);
    ny_status *refusal = all_refuse                                        ? &finder->refusal
                         : is_seed && !is_masters_address(finder, address) ? &finder->seed_refusal
                                                                           : NULL;
    if (refusal) ny_status_set(refusal, NY_INVALID_ARGUMENT, "%s: %s", ny_address_format(address).text, why->message);
}

static const ny_seed *find_silent_seed(const ny_finder *finder) {
    for (size_t i = 0; i < finder->seeds.count; i++)
        if (finder->seeds.items[i].state == NY_SEED_SILENT &&
            !is_masters_address(finder, &finder->seeds.items[i].address))
            return &finder->seeds.items[i];
    return NULL;
}

static void judge_standing(const ny_cluster *cluster, ny_status *out) {
    const ny_finder *finder = &cluster->finder;
    const ny_seed *silent = find_silent_seed(finder);
    /* A seed gets a moment to say that it is of another cluster. */
    bool awaits_seed = silent && cluster->now_micros < cluster->started_micros + NY_SECONDS(1);
    if (finder->seed_refusal.code != NY_OK) *out = finder->seed_refusal;
    else if (cluster->is_alone || (finder->is_accepted && !awaits_seed)) *out = (ny_status){0};
    else if (finder->refusal.code != NY_OK) *out = finder->refusal;
    else if (finder->seeds.count == 0 && finder->known.roster.membership.count == 0 && !cluster->has_catalog)
        ny_status_set(out, NY_INVALID_ARGUMENT, "this directory has yet to find its cluster: name a server to join");
    else if (finder->known.roster.membership.count > 0)
        ny_status_set(out, NY_SERVICE_UNAVAILABLE, "no leader of the masters has answered");
    else if (silent)
        ny_status_set(out, NY_SERVICE_UNAVAILABLE, "%s has not answered", ny_address_format(&silent->address).text);
    else ny_status_set(out, NY_SERVICE_UNAVAILABLE, "none of the servers that were asked knows of a master");
}

static void list_masters(const ny_cluster *cluster, ny_master_list *out) {
    const ny_roster *roster = &cluster->finder.known.roster;
    const ny_replica_state *own = cluster->has_catalog ? &cluster->catalog.state : NULL;
    const ny_id *leader = own && own->role == NY_LEADER ? &cluster->self.id
                          : own                         ? &own->leader
                                                        : &cluster->reporter.leader;
    out->count = cluster->finder.is_member ? roster->membership.count : 0;
    for (uint32_t i = 0; i < out->count; i++) {
        const ny_contact *contact = &roster->contacts[i];
        ny_replica_role role = roster->membership.members[i].is_voter ? NY_FOLLOWER : NY_LEARNER;
        out->items[i] = (ny_master_entry){contact->id, contact->master_address,
                                          ny_id_equal(&contact->id, leader) ? NY_LEADER : role};
    }
}

void ny_finder_publish(ny_cluster *cluster) {
    follow_own_catalog(cluster);
    ny_mutex_lock(&cluster->mutex);
    if (cluster->standing.code != NY_OK) judge_standing(cluster, &cluster->standing);
    list_masters(cluster, &cluster->masters);
    cluster->steps_published = cluster->steps_begun;
    ny_condition_wake_all(&cluster->stepped);
    ny_mutex_unlock(&cluster->mutex);
}
