/* What servers and masters tell each other on NY_CHANNEL_CLUSTER. No I/O. See docs/formats/heartbeat.md. */
#pragma once

#include "cluster/cluster.h"
#include "cluster/plan.h"
#include "peer/packet.h"

enum { NY_SERVERS_MAX = 1000, NY_REPORT_TABLETS_MAX = 1000, NY_ORDER_CHORES_MAX = 512 };

/* An address with an empty host is unknown, or belongs to a role that the server does not have. */
typedef struct {
    ny_id id;
    ny_address peer_address, address, master_address;
} ny_contact;
typedef NY_ARRAY(ny_contact) ny_contacts;

/* The masters. */
typedef struct {
    ny_membership membership;            /* Of the catalog. Its count is 0 if it is unknown. */
    ny_contact contacts[NY_MEMBERS_MAX]; /* In the order of the members. */
} ny_roster;

/* Asks any server which cluster it is in. */
typedef struct {
    uint64_t start; /* Drawn at random when the sender started, and not 0. Answers repeat it. */
    uint32_t seed;  /* The sender's number for the address that it asked. */
    ny_id cluster_id;
} ny_seek;

typedef struct {
    uint64_t start; /* 0 if nobody asked. */
    uint32_t seed;
    ny_id cluster_id; /* Not set if it is in none. */
    ny_roster roster;
} ny_guide;

typedef struct {
    ny_replica_report replica; /* Without the indexes of its state, and with only its id if it is absent. */
    bool is_absent;
} ny_tablet_report;

typedef struct {
    ny_server_info server;
    uint64_t start;
    uint64_t number;  /* Rises within one start. */
    uint64_t session; /* The leader's, as last heard. 0 in a report that says nothing of tablets. */
    ny_id cluster_id; /* Not set while it asks to be let in. */
    uint32_t roster_epoch;
    uint64_t roster_index;
    uint64_t book_digest;
    uint64_t failed_ms; /* 0 if it has the default. */
    uint32_t backlog;   /* Of chores. */
    bool is_whole;      /* Each of its replicas is in this report, or in an acknowledged one of this session. */
    bool is_quiescing, has_no_disk, wants_catalog, has_policies, is_enforcing;
    NY_ARRAY(ny_tablet_report) tablets;
} ny_report;

/* Messages carry these numbers. */
typedef enum {
    NY_CHORE_DEFINE = 1, /* table */
    NY_CHORE_CREATE,     /* schema; membership: the founders */
    NY_CHORE_DELETE,     /* membership: the proof */
    NY_CHORE_DROP,
    NY_CHORE_CHANGE,    /* steps; membership: the one to change */
    NY_CHORE_HAND_OVER, /* new_leader */
    NY_CHORE_WAKE,
} ny_chore_kind;

typedef struct {
    ny_chore_kind kind;
    ny_id id;                /* Of the tablet, or of the table that is defined. */
    const ny_table *table;   /* Retained. */
    const ny_schema *schema; /* Likewise. */
    ny_membership membership;
    ny_member_step steps[NY_PLAN_STEPS_MAX];
    uint32_t step_count;
    ny_id new_leader;
} ny_chore;
typedef NY_ARRAY(ny_chore) ny_chores;
void ny_chores_free(ny_chores *chores);

/* From the leader of the masters. */
typedef struct {
    uint64_t start; /* The recipient's. */
    uint64_t term;
    uint64_t session;      /* A new one asks for all replicas again. 0 for a server that is not listed. */
    uint64_t acknowledged; /* The latest report that it has taken in this session. */
    ny_status refusal;     /* NY_OK, or NY_INVALID_ARGUMENT. */
    ny_id cluster_id;
    ny_roster roster;
    uint64_t book_digest; /* 0 if the book is left out. */
    ny_contacts book;     /* Every server. */
    ny_chores chores;
    bool demands_enforcement; /* Of access policies. */
} ny_orders;

typedef enum { NY_MESSAGE_SEEK = 1, NY_MESSAGE_GUIDE, NY_MESSAGE_REPORT, NY_MESSAGE_ORDERS } ny_cluster_message_kind;
typedef struct {
    ny_cluster_message_kind kind;
    union {
        ny_seek seek;
        ny_guide guide;
        ny_report report;
        ny_orders orders;
    };
} ny_cluster_message;

void ny_cluster_message_encode(const ny_cluster_message *message, ny_buffer *out);
/* The caller frees the message, also after a failure. */
NY_MUST_USE ny_code ny_cluster_message_decode(ny_slice bytes, ny_cluster_message *out, ny_status *status);
void ny_cluster_message_free(ny_cluster_message *message);

/* Parts that files and the catalog hold too. Malformed bytes fail the reader. */
void ny_address_encode(const ny_address *address, ny_buffer *out);
void ny_address_decode(ny_reader *reader, ny_address *out);
void ny_server_info_encode(const ny_server_info *info, ny_buffer *out);
void ny_server_info_decode(ny_reader *reader, ny_server_info *out);
void ny_contact_encode(const ny_contact *contact, ny_buffer *out);
void ny_roster_encode(const ny_roster *roster, ny_buffer *out);
void ny_roster_decode(ny_reader *reader, ny_roster *out);

bool ny_is_catalog(const ny_id *tablet_id);
bool ny_is_same_address(const ny_address *left, const ny_address *right); /* Never of unknown ones. */
