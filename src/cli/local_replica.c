/* Kudu's `local_replica cmeta` commands, with its words and flags. */
#include "base/list.h"
#include "cli/command.h"
#include "cli/layout.h"
#include "node/offline.h"

#define TERM_END ((uint64_t)1 << 61) /* Leaves room for every election to come. */

typedef struct {
    ny_disk_layout layout;
    ny_ids tablet_ids;
    NY_ARRAY(ny_peer_address_entry) peers;
    uint64_t term;
} request;

static ny_code parse_tablet_ids(const char *text, ny_ids *out, ny_status *status) {
    for (ny_slice word; ny_list_next(&text, ",", &word);) {
        ny_id id;
        if (!ny_id_parse(word, &id))
            return ny_fail(status, NY_INVALID_ARGUMENT, "'%.*s' is not a tablet id of %d hex digits", (int)word.size,
                           word.data, NY_ID_CHARS);
        for (size_t i = 0; i < out->count; i++)
            if (ny_id_equal(&out->items[i], &id))
                return ny_fail(status, NY_INVALID_ARGUMENT, "tablet %s is named twice", id.text);
        NY_PUSH(*out, id);
    }
    return out->count ? NY_OK : ny_fail(status, NY_INVALID_ARGUMENT, "no tablet identifiers provided");
}

static ny_code parse_peer(const char *text, request *out, ny_status *status) {
    ny_peer_address_entry peer;
    size_t uuid_size = strcspn(text, ":");
    if (!text[uuid_size] || !ny_id_parse((ny_slice){(const uint8_t *)text, uuid_size}, &peer.server_id) ||
        ny_address_parse(text + uuid_size + 1, 0, &peer.address, status) != NY_OK || peer.address.port == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "bad peer '%s'; expected UUID:HOST:PORT", text);
    NY_PUSH(out->peers, peer);
    return NY_OK;
}

static ny_code parse_term(const char *text, request *out, ny_status *status) {
    if (out->tablet_ids.count > 1) return ny_fail(status, NY_INVALID_ARGUMENT, "set_term takes one tablet");
    char *end;
    out->term = strtoull(text, &end, 10);
    if (end != text + strspn(text, "0123456789") || *end || out->term == 0 || out->term >= TERM_END)
        return ny_fail(status, NY_INVALID_ARGUMENT, "invalid term '%s'; expected a number from 1 to 2^61 - 1", text);
    return NY_OK;
}

static ny_code print_replica_uuids(ny_offline *offline, const request *asked, ny_status *status) {
    for (size_t t = 0; t < asked->tablet_ids.count; t++) {
        const ny_id *tablet_id = &asked->tablet_ids.items[t];
        ny_stored_replica stored;
        ny_code code = ny_offline_read(offline, tablet_id, &stored, status);
        if (code != NY_OK) return code;
        printf("tablet: %s, peers:", tablet_id->text);
        for (uint32_t i = 0; i < stored.membership.count; i++)
            printf(" %s", stored.membership.members[i].server_id.text);
        putchar('\n');
    }
    return NY_OK;
}

/* Notes in *has_stranger a peer that was no member. */
static ny_code plan_rewrite(ny_offline *offline, const request *asked, const ny_id *tablet_id, ny_offline_rewrite *out,
                            bool *has_stranger, ny_status *status) {
    ny_stored_replica stored;
    ny_code code = ny_offline_read(offline, tablet_id, &stored, status);
    if (code != NY_OK) return code;
    ny_id server_ids[NY_MEMBERS_MAX];
    for (size_t i = 0; i < asked->peers.count; i++) {
        server_ids[i] = asked->peers.items[i].server_id;
        *has_stranger |= !ny_membership_find_server(&stored.membership, &server_ids[i]);
    }
    *out = (ny_offline_rewrite){*tablet_id, stored.membership, stored.membership};
    code = ny_membership_force(&out->forced, tablet_id, server_ids, asked->peers.count, status);
    /* Else a slip would have the master delete what may be the last replica. */
    if (code == NY_OK && !ny_membership_find_server(&out->forced, &stored.self.server_id))
        return ny_fail(status, NY_INVALID_ARGUMENT, "the peers must include this server, %s",
                       stored.self.server_id.text);
    return code;
}

static ny_code rewrite_raft_config(ny_offline *offline, const request *asked, ny_status *status) {
    size_t count = asked->tablet_ids.count;
    ny_offline_rewrite *rewrites = NY_NEW_ARRAY(ny_offline_rewrite, count);
    bool has_stranger = false;
    ny_code code = NY_OK;
    for (size_t t = 0; code == NY_OK && t < count; t++)
        code = plan_rewrite(offline, asked, &asked->tablet_ids.items[t], &rewrites[t], &has_stranger, status);
    if (code == NY_OK)
        code = ny_offline_store(offline, rewrites, count, asked->peers.items, asked->peers.count, status);
    if (code == NY_OK && has_stranger)
        ny_cli_print_message("warning: ", "a peer that was no member of a tablet has no replica of it, so that "
                                          "tablet serves only if its other voters are a majority");
    free(rewrites);
    return code;
}

static ny_code set_term(ny_offline *offline, const request *asked, ny_status *status) {
    return ny_offline_set_term(offline, &asked->tablet_ids.items[0], asked->term, status);
}

typedef struct {
    const char *name, *operands;
    size_t words_min, words_max; /* After the tablets' ids. */
    ny_code (*parse_word)(const char *text, request *out, ny_status *status);
    ny_code (*run)(ny_offline *offline, const request *asked, ny_status *status);
} action;

static const action actions[] = {
    {"print_replica_uuids", "ID,ID,...", 0, 0, NULL, print_replica_uuids},
    {"rewrite_raft_config", "ID,ID,... and 1 to 10 of UUID:HOST:PORT", 1, NY_MEMBERS_MAX, parse_peer,
     rewrite_raft_config},
    {"set_term", "ID TERM", 1, 1, parse_term, set_term},
};

static ny_code parse(const ny_arguments *arguments, const action **chosen, request *out, ny_status *status) {
    const char *const *words = arguments->operands.items;
    *chosen = NULL;
    for (size_t i = 0; i < NY_COUNT(actions); i++)
        if (strcmp(words[0], "cmeta") == 0 && strcmp(words[1], actions[i].name) == 0) *chosen = &actions[i];
    if (!*chosen) return ny_fail(status, NY_INVALID_ARGUMENT, "unknown action '%s %s'", words[0], words[1]);
    size_t count = arguments->operands.count;
    if (count < 3 + (*chosen)->words_min || count > 3 + (*chosen)->words_max)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s takes %s", words[1], (*chosen)->operands);
    ny_code code = ny_cli_read_layout(arguments, &out->layout, status);
    if (code == NY_OK) code = parse_tablet_ids(words[2], &out->tablet_ids, status);
    for (size_t i = 3; code == NY_OK && i < count; i++) code = (*chosen)->parse_word(words[i], out, status);
    return code;
}

static ny_exit run(const ny_arguments *arguments) {
    ny_status status;
    const action *chosen;
    request asked = {0};
    ny_offline *offline = NULL;
    ny_exit result = NY_EXIT_OK;
    if (parse(arguments, &chosen, &asked, &status) != NY_OK) result = ny_cli_usage_failure(arguments->command, &status);
    else if (ny_offline_open(ny_os_real(), &asked.layout, chosen->run == print_replica_uuids, &offline, &status) !=
                 NY_OK ||
             chosen->run(offline, &asked, &status) != NY_OK)
        result = ny_cli_failure(&status);
    ny_offline_close(offline);
    free(asked.tablet_ids.items);
    free(asked.peers.items);
    return result;
}

static const ny_option options[] = {
    NY_LAYOUT_OPTIONS,
};

const ny_command ny_local_replica_command = {
    .name = "local_replica",
    .operands = "cmeta ACTION ID[,ID...] [ARGUMENT...]",
    .operands_min = 2,
    .operands_max = SIZE_MAX,
    .summary = "Read or repair the Raft state of a stopped server's replicas",
    .description = "  print_replica_uuids ID,ID,...                     Lists the members of each tablet\n"
                   "  rewrite_raft_config ID,ID,... UUID:HOST:PORT...   Makes just these servers the voters of each\n"
                   "  set_term ID TERM                                  Raises a replica's term\n"
                   "\n"
                   "The ids are the names in DIR/tablets; the catalog's is all zeros. No rows are read.\n"
                   "\n"
                   "rewrite_raft_config is for tablets that have lost a majority for good. Acknowledged writes that\n"
                   "none of the remaining servers has are lost, and the others must not come back with their data.\n"
                   "It checks every tablet before it changes any, and keeps each old membership beside the new one.\n",
    .examples = "nyala local_replica cmeta print_replica_uuids $(ls db/tablets | paste -sd,) --fs_wal_dir=db\n"
                "nyala local_replica cmeta rewrite_raft_config $ID1,$ID2 $UUID:host1:7050 --fs_wal_dir=db\n",
    .options = options,
    .option_count = NY_COUNT(options),
    .allows_one_dash = true,
    .run = run,
};
