/* What the replicas of one tablet send each other. See docs/formats/entries.md. */
#pragma once

#include "base/id.h"
#include "raft/raft.h"
#include "replica/entry.h"

/* Kinds beyond Raft's own. Packets carry these numbers. */
enum {
    NY_MESSAGE_ASK = 16,    /* To the leader: for a heartbeat, once an entry at or above `timestamp` is committed. */
    NY_MESSAGE_RESIGN = 17, /* The sender has ceased to lead. */
    NY_MESSAGE_ABSENT = 18, /* From a server that has no such replica... */
    NY_MESSAGE_FAILED = 19, /* ...or one that has failed. */
};
enum { NY_MESSAGE_ENTRIES_MAX = 1024 };

typedef struct {
    ny_id tablet_id;
    ny_raft_message raft;
    uint64_t sender_joined_index;
    bool is_quiet;       /* No heartbeat follows this one. */
    bool is_full;        /* The sender has enough entries to log or apply for now. */
    bool is_quiescing;   /* The sender would rather not lead. */
    bool is_damaged;     /* The sender's files are. From a leader: the recipient's are, and it is to fail. */
    bool lacks_room;     /* The sender's disk is full. From a leader: too many are, so it takes no more rows. */
    uint64_t kept_index; /* From a leader: all members have the entries up to here. */
    ny_timestamp timestamp;
} ny_group_message;

typedef struct {
    uint64_t term;
    ny_entry_head head;
    ny_slice body; /* Not aligned. */
} ny_sent_entry;

/* Appends all but the entries' bodies, which must follow in order. There are raft.entry_count entries. */
void ny_group_message_encode(const ny_group_message *message, const ny_sent_entry *entries, ny_buffer *out);
/* Takes untrusted bytes, and borrows the bodies from them. The caller frees *entries, also after a failure. */
NY_MUST_USE ny_code ny_group_message_decode(ny_slice bytes, ny_group_message *out, ny_sent_entry **entries,
                                            ny_status *status);
