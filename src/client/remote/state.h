/* What the files of this folder share. The event loops only hand over replies and keep scanners alive; all else,
 * retries included, is done by the callers' threads, which may therefore wait for a master or a name lookup. */
#pragma once

#include <sys/queue.h>

#include "auth/access/view.h"
#include "catalog/definition.h"
#include "client/remote/login.h"
#include "client/remote/remote.h"
#include "os/bell.h"
#include "os/wait.h"
#include "proto/master.pb-c.h"
#include "proto/tserver.pb-c.h"
#include "rpc/client.h"
#include "rpc/server.h"

#define NY_MASTER_SERVICE "kudu.master.MasterService"
#define NY_TABLET_SERVICE "kudu.tserver.TabletServerService"

enum { NY_MASTER_TIMEOUT_MS = 30 * 1000, NY_TABLET_TIMEOUT_MS = 180 * 1000, NY_LOCATED_TABLES_MAX = 64 };
enum { NY_BELLS = 256 };

enum { NY_MASTERS_MAX = 32, NY_PLACE_REPLICAS_MAX = NY_TABLE_REPLICAS_MAX + 1 };

typedef struct {
    ny_id tablet_id;
    uint8_t replica_count;
    bool has_leader;                          /* Then it comes first. */
    uint16_t replicas[NY_PLACE_REPLICAS_MAX]; /* The voters, as places in the table's `servers`. */
} ny_tablet_place;

typedef struct {
    ny_id table_id;
    NY_ARRAY(ny_tablet_place) places; /* By id. */
    NY_ARRAY(ny_address) servers;
} ny_table_places;

typedef struct {
    ny_id table_id;
    ny_buffer bytes; /* A SignedTokenPB. */
    uint64_t fetched_micros;
} ny_table_token;

/* A scanner that a server holds for us. */
typedef struct ny_scanner_lease {
    LIST_ENTRY(ny_scanner_lease) link;
    ny_rpc_peer *peer; /* NULL while there is none. */
    ny_buffer id;
} ny_scanner_lease;

struct ny_remote {
    ny_os *os;
    const atomic_bool *interrupted;        /* Or NULL. */
    void (*on_waiting)(const char *cause); /* Or NULL. */
    _Atomic uint64_t quiet_until_micros;
    size_t memory_limit_bytes;
    uint64_t write_timeout_ms;
    char *temp_directory;
    ny_remote_login login;           /* Empty inside a server. */
    const ny_identity *on_behalf_of; /* Only there. */
    ny_rpc_client *rpc;
    ny_queue *clock_loop;
    ny_timer *renewal, *beat;
    char client_id[NY_ID_CHARS + 1];

    ny_rpc_peer *_Atomic leader; /* NULL when it must be found again. */
    atomic_uint_fast64_t leader_found_micros;
    _Atomic ny_timestamp latest; /* The highest that a server has sent. */
    atomic_uint_fast64_t catalog_version;

    ny_bell bells[NY_BELLS]; /* A reply rings one. The first is for all calls but writes and scans. */
    atomic_uint lent_bell_count;

    ny_mutex mutex; /* For the rest. */
    bool is_renewing;
    NY_ARRAY(ny_address) masters; /* Those of the target, and then those that masters have named. */
    size_t given_master_count;
    int64_t next_write_number;
    NY_ARRAY(int64_t) open_writes; /* Ascending. */
    ny_table_places located[NY_LOCATED_TABLES_MAX];
    unsigned located_count; /* Ever. The oldest makes room. */
    ny_table_token tokens[NY_LOCATED_TABLES_MAX];
    unsigned token_count; /* Likewise. */
    LIST_HEAD(, ny_scanner_lease) leases;
    LIST_HEAD(, ny_kept_transaction) kept;
    uint64_t beat_ms; /* Between their keep-alives; 0 while `beat` stands still. */
};

/* Waits for a reply or a few milliseconds, unless one of them has come since the last wait with this `seen`. */
void ny_remote_wait(ny_remote *remote, uint64_t *seen);
void ny_remote_wait_idly(ny_remote *remote, uint64_t *seen); /* The same, but for a reply or a quarter of a second. */
/* For calls whose replies should not wake every thread. It lasts as long as the client, and others may have it too. */
ny_bell *ny_remote_lend_bell(ny_remote *remote);
void ny_remote_wait_on(ny_bell *bell, uint64_t *seen); /* As ny_remote_wait, for the replies that ring it. */
void ny_remote_observe(ny_remote *remote, ny_timestamp timestamp);
bool ny_remote_read_address(const Kudu__HostPortPB *wire, ny_address *out); /* False if it cannot be one. */

/* The attempts at one call, of which one at most is in flight. One thread at a time. */
typedef struct {
    ny_remote *remote;
    ny_bell *bell; /* Which replies ring. The caller may change it. */
    uint64_t timeout_ms, deadline_micros, retry_micros, abandon_micros, sent_micros, suspect_micros;
    unsigned count;    /* Of those that failed. */
    ny_rpc_peer *peer; /* Of the latest. */
    struct ny_awaited *in_flight;
    bool is_fresh_login; /* Then a token that is refused is not renewed. */
} ny_attempts;
ny_attempts ny_attempts_begin(ny_remote *remote, uint64_t timeout_ms);
uint64_t ny_attempts_left_ms(const ny_attempts *attempts); /* Above 0. */
bool ny_attempts_is_due(const ny_attempts *attempts);      /* None is in flight, and any pause is over. */
void ny_attempts_send(ny_attempts *attempts, ny_rpc_peer *peer, ny_rpc_request request); /* With the time left. */
/* The reply, which the caller owns, or NULL if there is none yet. Soon after an interrupt it is NY_ABORTED. */
ny_rpc_reply *ny_attempts_take(ny_attempts *attempts);
/* True now and then while a reply is slow to come: it is time to see whether another server has taken over. */
bool ny_attempts_suspect(ny_attempts *attempts);
uint64_t ny_attempts_silence_ms(const ny_attempts *attempts); /* Since the latest was sent. */
void ny_attempts_abandon(ny_attempts *attempts);
/* Given why an attempt failed, starts a pause; or fails, keeping that cause, if time is up or after an interrupt. */
NY_MUST_USE ny_code ny_attempts_back_off(ny_attempts *attempts, ny_status *status);
NY_MUST_USE ny_code ny_attempts_pause(ny_attempts *attempts, ny_status *status); /* The same, and waits it out. */
void ny_remote_send_and_forget(const ny_remote *remote, ny_rpc_peer *peer, ny_rpc_request request);

/* A call to the leader master. The service defaults to Kudu's master service, and the time to NY_MASTER_TIMEOUT_MS. */
typedef struct {
    ny_rpc_request request;
    bool is_change; /* It must not run twice, so it is not sent again when its outcome is unknown. */
} ny_master_call;
/* Retries. An `error` in the reply is a failure too. On success the caller owns *out, unless `out` is NULL. */
NY_MUST_USE ny_code ny_master_ask(ny_remote *remote, ny_master_call call, ny_rpc_reply **out, ny_status *status);
/* Asks all masters at once, and those that they name. NY_SERVICE_UNAVAILABLE: some answered, but none leads. */
NY_MUST_USE ny_code ny_master_find_leader(ny_remote *remote, ny_status *status);
/* The same on connections of its own, which log in with `security`. That gains the leader's authorities and token. */
NY_MUST_USE ny_code ny_master_log_in(ny_remote *remote, ny_security *security, ny_status *status);
Kudu__Master__TableIdentifierPB ny_master_table_id(const ny_id *id); /* Borrows. */
/* Makes the status of a failed call about a table name it. Returns `code`. */
NY_MUST_USE ny_code ny_remote_name_the_table(ny_code code, const char *name, ny_status *status);

/* Fetches and remembers where a table's tablets are. The caller owns the reply, unless `out` is NULL. */
NY_MUST_USE ny_code ny_locations_fetch(ny_remote *remote, const ny_id *table_id, uint64_t timeout_ms,
                                       ny_rpc_reply **out, ny_status *status);

/* The servers that hold voters of the table's tablets now. The caller frees *out. */
NY_MUST_USE ny_code ny_locations_list_servers(ny_remote *remote, const ny_id *table_id, ny_address **out, size_t *count,
                                              ny_status *status);

/* Authorization tokens. Each is NULL where the master gives none. */
void ny_authz_remember(ny_remote *remote, const ny_id *table_id, const Kudu__Security__SignedTokenPB *token);
Kudu__Security__SignedTokenPB *ny_authz_token(ny_remote *remote, const ny_id *table_id, ny_arena *arena);
/* What the token shows of the table, for planning a scan that servers will allow. The whole, if it does not say. */
ny_table_view ny_authz_view(ny_remote *remote, const ny_table *table, ny_arena *arena);
bool ny_authz_masks_key(const ny_table_view *view, const ny_schema *schema, uint32_t column_id);
/* After a server has refused the token of the latest attempt: fetches a new one, unless that has been done since. */
NY_MUST_USE ny_code ny_authz_renew(const ny_attempts *refused, const ny_id *table_id, ny_status *status);

/* The way to one tablet. Start with the first three fields. */
typedef struct {
    ny_remote *remote;
    const ny_table *table;
    uint32_t tablet;
    bool is_doubted;   /* The caller sets this when `server` failed, or sent it elsewhere. */
    ny_address server; /* Of the latest choice. */
    bool is_guess;     /* That was not known to lead. */
    unsigned guess_count;
} ny_route;
/* Chooses the server for the next attempt: the leader or, while none but a doubted one is known, each replica in turn.
 * NY_NOT_FOUND: the tablet's range is gone. */
NY_MUST_USE ny_code ny_route_choose(ny_route *route, const ny_attempts *attempts, ny_rpc_peer **out, ny_status *status);
void ny_route_confirm(ny_route *route); /* The chosen server took a write, so it leads. */
/* Whether the call in flight has been silent for so long, and the master names another leader. Then sets the status. */
bool ny_route_has_moved(ny_route *route, ny_attempts *attempts, uint64_t silence_ms, ny_status *status);

typedef enum { NY_TABLET_ANSWERED, NY_TABLET_BUSY, NY_TABLET_ELSEWHERE, NY_TABLET_REFUSED } ny_tablet_verdict;
/* `error` is that of the reply's message, if it has both. Sets the status unless the tablet answered. A token that
 * was refused is renewed, and the tablet then counts as busy. */
ny_tablet_verdict ny_tablet_judge(const ny_attempts *attempts, const ny_table *table, const ny_rpc_reply *reply,
                                  const Kudu__Tserver__TabletServerErrorPB *error, ny_status *status);

/* While a lease is held, its scanner is kept alive. */
void ny_lease_hold(ny_remote *remote, ny_scanner_lease *lease, ny_rpc_peer *peer, ny_slice id);
void ny_lease_drop(ny_remote *remote, ny_scanner_lease *lease); /* Fine if it is not held. */
void ny_leases_renew(void *remote);
void ny_remote_send_keep_alives(void *remote);

#define NY_ROW_BOUND_UNKNOWN ((uint64_t)1 << 48)
/* Waits until the snapshot is safe and bounds the rows that it holds, if the server can. */
NY_MUST_USE ny_code ny_remote_row_bound(ny_remote *remote, const ny_table *table, ny_timestamp snapshot,
                                        uint64_t *bound, ny_status *status);
NY_MUST_USE ny_code ny_remote_count_rows(ny_remote *remote, const ny_table *table, uint64_t *count, ny_status *status);
