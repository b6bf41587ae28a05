/* What a tablet remembers of its clients' requests, so that a retry gets the first answer and is not applied again.
 * This is replicated state: only log entries change it, and their timestamps are its only clock. No locks, no I/O. */
#pragma once

#include "column/batch.h"
#include "runtime/timestamp.h"

typedef struct {
    uint64_t halves[2];
} ny_client_key;
ny_client_key ny_client_key_of(ny_slice client_id);
ny_client_key ny_client_key_read(ny_reader *reader);

typedef struct {
    ny_client_key client;
    int64_t sequence;         /* Counts a client's requests to all tablets; a retry keeps its number. */
    int64_t first_incomplete; /* The client will not ask again for any below this. */
} ny_request_id;
static inline bool ny_request_id_is_valid(const ny_request_id *id) {
    return id->sequence >= 0 && id->sequence < INT64_MAX;
}
static inline bool ny_request_id_same(const ny_request_id *a, const ny_request_id *b) {
    return a->sequence == b->sequence && memcmp(&a->client, &b->client, sizeof a->client) == 0;
}

typedef struct {
    ny_timestamp timestamp;
    ny_write_counts counts;
    ny_row_errors errors; /* Ascending. */
} ny_reply;
ny_reply ny_reply_copy(const ny_reply *reply); /* The caller frees its errors. */

/* A count, then the errors. Reading appends, and fails the reader unless the rows ascend and the faults are known. */
void ny_row_errors_encode(const ny_row_errors *errors, ny_buffer *out);
void ny_row_errors_decode(ny_reader *reader, ny_row_errors *out);

/* Of one tablet. The oldest go first. */
enum {
    NY_REPLY_SECONDS = 10 * 60,
    NY_IDLE_CLIENT_SECONDS = 60 * 60,
    NY_REPLY_GAP_SECONDS = 60, /* The most that the time between two entries adds to how long a client has been idle. */
    NY_REPLIES_MAX = 16384,
    NY_REPLY_CLIENTS_MAX = 16384,
    NY_REPLY_ERRORS_MAX = 1 << 18, /* Row errors of all replies but the newest. */
};

typedef struct ny_replies ny_replies;
ny_replies *ny_replies_create(void);
void ny_replies_free(ny_replies *replies);
bool ny_replies_is_empty(const ny_replies *replies);
size_t ny_replies_memory_bytes(const ny_replies *replies);

typedef enum {
    NY_REQUEST_NEW,
    NY_REQUEST_ANSWERED,
    NY_REQUEST_STALE, /* It may have been applied, but its reply is gone. */
} ny_request_state;
/* If it is answered, *reply is borrowed until the next change. */
ny_request_state ny_replies_find(const ny_replies *replies, const ny_request_id *id, const ny_reply **reply);
/* Copies the reply to a new request. It is stamped above all earlier ones. */
void ny_replies_add(ny_replies *replies, const ny_request_id *id, const ny_reply *reply);
/* Before each entry. A long gap may be a clock that has jumped, while a client is about to retry. */
void ny_replies_pass_time(ny_replies *replies, ny_timestamp previous, ny_timestamp now);
void ny_replies_expire(ny_replies *replies, ny_timestamp now);

void ny_replies_encode(const ny_replies *replies, ny_buffer *out);
void ny_replies_decode(ny_reader *reader, ny_replies *empty); /* Malformed bytes fail the reader. */
