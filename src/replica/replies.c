#include "replica/replies.h"

#include <sys/queue.h>

#include "base/hash.h"

enum { ROW_ERROR_BYTES = 12, CLIENT_BYTES = 32, REPLY_BYTES_MIN = 40, MICROS_PER_SECOND = 1000000 };

typedef struct kept_reply {
    TAILQ_ENTRY(kept_reply) by_age;
    struct client *client;
    int64_t sequence;
    bool is_forgotten; /* Its errors were too many to keep. The sequence stays, so that only this request is stale. */
    ny_reply reply;
} kept_reply;

typedef struct client {
    TAILQ_ENTRY(client) by_age;
    ny_client_key key;
    int64_t stale_below;
    ny_timestamp last_seen;
    NY_ARRAY(kept_reply *) replies; /* By sequence. */
} client;

struct ny_replies {
    NY_ARRAY(client *) clients; /* By key. */
    TAILQ_HEAD(, client) clients_by_age;
    TAILQ_HEAD(, kept_reply) replies_by_age;
    size_t reply_count, error_count;
};

ny_client_key ny_client_key_of(ny_slice client_id) {
    return (ny_client_key){{ny_checksum(client_id, 1), ny_checksum(client_id, 2)}};
}

ny_reply ny_reply_copy(const ny_reply *reply) {
    size_t count = reply->errors.count;
    ny_row_error *errors = count ? ny_memdup(reply->errors.items, count * sizeof *errors) : NULL;
    return (ny_reply){reply->timestamp, reply->counts, {errors, count, count}};
}

void ny_row_errors_encode(const ny_row_errors *errors, ny_buffer *out) {
    ny_put_u32(out, (uint32_t)errors->count);
    for (size_t i = 0; i < errors->count; i++) {
        ny_put_u32(out, errors->items[i].row);
        ny_put_u32(out, errors->items[i].fault);
        ny_put_u32(out, (uint32_t)errors->items[i].column_id);
    }
}

void ny_row_errors_decode(ny_reader *reader, ny_row_errors *out) {
    uint32_t count = ny_read_count(reader, ROW_ERROR_BYTES);
    for (uint32_t i = 0, lowest = 0; i < count && !reader->failed; i++) {
        uint32_t row = ny_read_u32(reader), fault = ny_read_u32(reader);
        int32_t column_id = (int32_t)ny_read_u32(reader);
        if (row < lowest || row >= NY_BATCH_ROWS_MAX || fault == 0 || fault >= NY_ROW_FAULT_END) reader->failed = true;
        else NY_PUSH(*out, (ny_row_error){row, (ny_row_fault)fault, column_id});
        lowest = row + 1;
    }
}

ny_replies *ny_replies_create(void) {
    ny_replies *replies = NY_NEW(ny_replies);
    TAILQ_INIT(&replies->clients_by_age);
    TAILQ_INIT(&replies->replies_by_age);
    return replies;
}

bool ny_replies_is_empty(const ny_replies *replies) {
    return replies->clients.count == 0;
}

size_t ny_replies_memory_bytes(const ny_replies *replies) {
    return replies->clients.count * (sizeof(client) + sizeof(void *)) +
           replies->reply_count * (sizeof(kept_reply) + sizeof(void *)) + replies->error_count * sizeof(ny_row_error);
}

/* Where the client is or belongs. */
static size_t client_place(const ny_replies *replies, ny_client_key key) {
    size_t low = 0, high = replies->clients.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (memcmp(&replies->clients.items[middle]->key, &key, sizeof key) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

static client *find_client(const ny_replies *replies, ny_client_key key) {
    size_t at = client_place(replies, key);
    if (at == replies->clients.count || memcmp(&replies->clients.items[at]->key, &key, sizeof key) != 0) return NULL;
    return replies->clients.items[at];
}

static size_t reply_place(const client *asker, int64_t sequence) {
    size_t low = 0, high = asker->replies.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (asker->replies.items[middle]->sequence < sequence) low = middle + 1;
        else high = middle;
    }
    return low;
}

static const kept_reply *find_reply(const client *asker, int64_t sequence) {
    size_t at = reply_place(asker, sequence);
    return at < asker->replies.count && asker->replies.items[at]->sequence == sequence ? asker->replies.items[at]
                                                                                       : NULL;
}

ny_request_state ny_replies_find(const ny_replies *replies, const ny_request_id *id, const ny_reply **reply) {
    const client *asker = find_client(replies, id->client);
    const kept_reply *kept = asker ? find_reply(asker, id->sequence) : NULL;
    if (kept) {
        *reply = &kept->reply;
        return kept->is_forgotten ? NY_REQUEST_STALE : NY_REQUEST_ANSWERED;
    }
    bool is_stale = id->sequence < id->first_incomplete || (asker && id->sequence < asker->stale_below);
    return is_stale ? NY_REQUEST_STALE : NY_REQUEST_NEW;
}

static client *add_client(ny_replies *replies, ny_client_key key) {
    client *added = NY_NEW(client);
    added->key = key;
    size_t at = client_place(replies, key);
    NY_PUSH(replies->clients, added);
    client **place = replies->clients.items + at;
    memmove(place + 1, place, (replies->clients.count - 1 - at) * sizeof(client *));
    *place = added;
    TAILQ_INSERT_TAIL(&replies->clients_by_age, added, by_age);
    return added;
}

/* Takes over the reply's errors. */
static kept_reply *add_reply(ny_replies *replies, client *asker, int64_t sequence, ny_reply reply) {
    kept_reply *added = NY_NEW(kept_reply);
    *added = (kept_reply){.client = asker, .sequence = sequence, .reply = reply};
    size_t at = reply_place(asker, sequence);
    NY_PUSH(asker->replies, added);
    kept_reply **place = asker->replies.items + at;
    memmove(place + 1, place, (asker->replies.count - 1 - at) * sizeof(kept_reply *));
    *place = added;
    TAILQ_INSERT_TAIL(&replies->replies_by_age, added, by_age);
    replies->reply_count++;
    replies->error_count += reply.errors.count;
    return added;
}

static void free_errors(ny_replies *replies, kept_reply *kept) {
    replies->error_count -= kept->reply.errors.count;
    free(kept->reply.errors.items);
    kept->reply.errors = (ny_row_errors){0};
}

/* Removes the client's first `count` replies. */
static void remove_replies(ny_replies *replies, client *asker, size_t count) {
    if (count == 0) return;
    for (size_t i = 0; i < count; i++) {
        kept_reply *kept = asker->replies.items[i];
        TAILQ_REMOVE(&replies->replies_by_age, kept, by_age);
        free_errors(replies, kept);
        free(kept);
    }
    replies->reply_count -= count;
    asker->replies.count -= count;
    memmove(asker->replies.items, asker->replies.items + count, asker->replies.count * sizeof(kept_reply *));
    if (asker->replies.count > asker->replies.capacity / 8 || asker->replies.capacity <= 16) return;
    asker->replies.capacity = 2 * asker->replies.count + 1;
    asker->replies.items = ny_realloc(asker->replies.items, asker->replies.capacity * sizeof(kept_reply *));
}

static void raise_mark(ny_replies *replies, client *asker, int64_t stale_below) {
    asker->stale_below = NY_MAX(asker->stale_below, stale_below);
    remove_replies(replies, asker, reply_place(asker, asker->stale_below));
}

static void remove_oldest_client(ny_replies *replies) {
    client *oldest = TAILQ_FIRST(&replies->clients_by_age);
    remove_replies(replies, oldest, oldest->replies.count);
    TAILQ_REMOVE(&replies->clients_by_age, oldest, by_age);
    size_t at = client_place(replies, oldest->key);
    client **place = replies->clients.items + at;
    memmove(place, place + 1, (--replies->clients.count - at) * sizeof(client *));
    free(oldest->replies.items);
    free(oldest);
}

static void remove_oldest_reply(ny_replies *replies) {
    const kept_reply *oldest = TAILQ_FIRST(&replies->replies_by_age);
    raise_mark(replies, oldest->client, oldest->sequence + 1);
}

void ny_replies_free(ny_replies *replies) {
    while (replies->clients.count > 0) remove_oldest_client(replies);
    free(replies->clients.items);
    free(replies);
}

static void forget_oldest_errors(ny_replies *replies, const kept_reply *newest) {
    for (kept_reply *kept = TAILQ_FIRST(&replies->replies_by_age);
         replies->error_count - newest->reply.errors.count > NY_REPLY_ERRORS_MAX; kept = TAILQ_NEXT(kept, by_age)) {
        kept->is_forgotten |= kept->reply.errors.count > 0;
        free_errors(replies, kept);
    }
}

void ny_replies_add(ny_replies *replies, const ny_request_id *id, const ny_reply *reply) {
    client *asker = find_client(replies, id->client);
    if (!asker) asker = add_client(replies, id->client);
    asker->last_seen = reply->timestamp;
    TAILQ_REMOVE(&replies->clients_by_age, asker, by_age);
    TAILQ_INSERT_TAIL(&replies->clients_by_age, asker, by_age);
    raise_mark(replies, asker, id->first_incomplete);
    forget_oldest_errors(replies, add_reply(replies, asker, id->sequence, ny_reply_copy(reply)));
    if (replies->clients.count > NY_REPLY_CLIENTS_MAX) remove_oldest_client(replies);
    if (replies->reply_count > NY_REPLIES_MAX) remove_oldest_reply(replies);
}

static bool is_older(ny_timestamp then, ny_timestamp now, int64_t seconds) {
    return ny_timestamp_micros(now) - ny_timestamp_micros(then) > seconds * MICROS_PER_SECOND;
}

void ny_replies_pass_time(ny_replies *replies, ny_timestamp previous, ny_timestamp now) {
    if (!is_older(previous, now, NY_REPLY_GAP_SECONDS)) return;
    ny_timestamp excess = now - previous - ny_timestamp_from_micros((int64_t)NY_REPLY_GAP_SECONDS * MICROS_PER_SECOND);
    for (size_t i = 0; i < replies->clients.count; i++) replies->clients.items[i]->last_seen += excess;
}

void ny_replies_expire(ny_replies *replies, ny_timestamp now) {
    while (replies->reply_count > 0 &&
           is_older(TAILQ_FIRST(&replies->replies_by_age)->client->last_seen, now, NY_REPLY_SECONDS))
        remove_oldest_reply(replies);
    while (replies->clients.count > 0 &&
           is_older(TAILQ_FIRST(&replies->clients_by_age)->last_seen, now, NY_IDLE_CLIENT_SECONDS))
        remove_oldest_client(replies);
}

enum { IS_FORGOTTEN = 1, HAS_LATE_ROWS = 2 }; /* Flags of a stored reply. */

static void encode_counts(const ny_write_counts *counts, ny_buffer *out) {
    const uint64_t totals[] = {counts->inserted, counts->updated, counts->deleted, counts->ignored};
    for (size_t i = 0; i < NY_COUNT(totals); i++) ny_put_u32(out, (uint32_t)totals[i]);
    for (size_t kind = 0; kind < NY_OP_KIND_END; kind++) {
        ny_put_u32(out, counts->by_kind[kind].succeeded);
        ny_put_u32(out, counts->by_kind[kind].errors_ignored);
    }
}

static void decode_counts(ny_reader *reader, ny_write_counts *counts) {
    uint64_t *totals[] = {&counts->inserted, &counts->updated, &counts->deleted, &counts->ignored};
    for (size_t i = 0; i < NY_COUNT(totals); i++) *totals[i] = ny_read_u32(reader);
    for (size_t kind = 0; kind < NY_OP_KIND_END; kind++) {
        counts->by_kind[kind].succeeded = ny_read_u32(reader);
        counts->by_kind[kind].errors_ignored = ny_read_u32(reader);
    }
}

void ny_replies_encode(const ny_replies *replies, ny_buffer *out) {
    ny_put_u32(out, (uint32_t)replies->clients.count);
    for (const client *asker = TAILQ_FIRST(&replies->clients_by_age); asker; asker = TAILQ_NEXT(asker, by_age)) {
        ny_put_bytes(out, &asker->key, sizeof asker->key);
        ny_put_u64(out, (uint64_t)asker->stale_below);
        ny_put_u64(out, asker->last_seen);
    }
    ny_put_u32(out, (uint32_t)replies->reply_count);
    for (const kept_reply *kept = TAILQ_FIRST(&replies->replies_by_age); kept; kept = TAILQ_NEXT(kept, by_age)) {
        ny_put_bytes(out, &kept->client->key, sizeof kept->client->key);
        ny_put_u64(out, (uint64_t)kept->sequence);
        ny_put_u64(out, kept->reply.timestamp);
        uint64_t late = kept->reply.counts.late;
        ny_put_u8(out, (kept->is_forgotten ? IS_FORGOTTEN : 0) | (late ? HAS_LATE_ROWS : 0));
        if (late) ny_put_u32(out, (uint32_t)late);
        encode_counts(&kept->reply.counts, out);
        ny_row_errors_encode(&kept->reply.errors, out);
    }
}

ny_client_key ny_client_key_read(ny_reader *reader) {
    ny_client_key key;
    for (size_t i = 0; i < NY_COUNT(key.halves); i++) key.halves[i] = ny_read_u64(reader);
    return key;
}

static void decode_client(ny_reader *reader, ny_replies *replies) {
    ny_client_key key = ny_client_key_read(reader);
    if (find_client(replies, key)) reader->failed = true;
    if (reader->failed) return;
    client *added = add_client(replies, key);
    added->stale_below = (int64_t)ny_read_u64(reader);
    added->last_seen = ny_read_u64(reader);
}

static void decode_reply(ny_reader *reader, ny_replies *replies) {
    client *asker = find_client(replies, ny_client_key_read(reader));
    int64_t sequence = (int64_t)ny_read_u64(reader);
    if (!asker || sequence < asker->stale_below || sequence == INT64_MAX || find_reply(asker, sequence))
        reader->failed = true;
    if (reader->failed) return;
    ny_reply reply = {.timestamp = ny_read_u64(reader)};
    uint8_t flags = ny_read_u8(reader);
    if (flags & ~(IS_FORGOTTEN | HAS_LATE_ROWS)) reader->failed = true;
    if (flags & HAS_LATE_ROWS) reply.counts.late = ny_read_u32(reader);
    decode_counts(reader, &reply.counts);
    ny_row_errors_decode(reader, &reply.errors);
    add_reply(replies, asker, sequence, reply)->is_forgotten = flags & IS_FORGOTTEN;
}

void ny_replies_decode(ny_reader *reader, ny_replies *empty) {
    uint32_t count = ny_read_count(reader, CLIENT_BYTES);
    if (count > NY_REPLY_CLIENTS_MAX) reader->failed = true;
    for (uint32_t i = 0; i < count && !reader->failed; i++) decode_client(reader, empty);
    count = ny_read_count(reader, REPLY_BYTES_MIN);
    if (count > NY_REPLIES_MAX) reader->failed = true;
    for (uint32_t i = 0; i < count && !reader->failed; i++) decode_reply(reader, empty);
}
