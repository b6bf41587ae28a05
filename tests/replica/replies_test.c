/* The limits on what a tablet remembers. */
#include "replica/replies.h"

#include "testing.h"

#define SECOND INT64_C(1000000)

static ny_request_id id_of(uint64_t client, int64_t sequence) {
    return (ny_request_id){{{client, 0}}, sequence, 0};
}

static void add(ny_replies *replies, uint64_t client, int64_t sequence, uint32_t error_count) {
    static ny_timestamp now;
    ny_reply reply = {.timestamp = ++now};
    for (uint32_t row = 0; row < error_count; row++) NY_PUSH(reply.errors, (ny_row_error){row, NY_ROW_NOT_FOUND, -1});
    ny_request_id id = id_of(client, sequence);
    ny_replies_add(replies, &id, &reply);
    free(reply.errors.items);
}

static ny_request_state state_of(const ny_replies *replies, uint64_t client, int64_t sequence) {
    const ny_reply *reply = NULL;
    ny_request_id id = id_of(client, sequence);
    return ny_replies_find(replies, &id, &reply);
}

/* As a flush and a restart do. */
static ny_replies *reload(ny_replies *replies) {
    ny_buffer saved = {0};
    ny_replies_encode(replies, &saved);
    ny_replies *loaded = ny_replies_create();
    ny_reader reader = {.rest = ny_buffer_slice(&saved)};
    ny_replies_decode(&reader, loaded);
    assert_true(!reader.failed && reader.rest.size == 0);
    assert_int_equal(ny_replies_memory_bytes(loaded), ny_replies_memory_bytes(replies));
    ny_buffer_free(&saved);
    ny_replies_free(replies);
    return loaded;
}

static void too_many_replies_make_the_oldest_stale(void **state) {
    (void)state;
    ny_replies *replies = ny_replies_create();
    for (int64_t i = 0; i < NY_REPLIES_MAX; i++) add(replies, 1, i, 0);
    size_t bytes = ny_replies_memory_bytes(replies);
    replies = reload(replies);
    add(replies, 1, NY_REPLIES_MAX, 0);
    assert_int_equal(ny_replies_memory_bytes(replies), bytes);
    assert_int_equal(state_of(replies, 1, 0), NY_REQUEST_STALE);
    assert_int_equal(state_of(replies, 1, 1), NY_REQUEST_ANSWERED);
    ny_replies_free(replies);
}

static void too_many_errors_cost_only_their_own_replies(void **state) {
    (void)state;
    ny_replies *replies = ny_replies_create();
    add(replies, 1, 1, 0);
    add(replies, 1, 3, NY_REPLY_ERRORS_MAX + 1);
    assert_int_equal(state_of(replies, 1, 3), NY_REQUEST_ANSWERED);
    add(replies, 2, 1, 1);
    replies = reload(replies);
    assert_true(ny_replies_memory_bytes(replies) < NY_KIB);
    assert_int_equal(state_of(replies, 1, 1), NY_REQUEST_ANSWERED);
    assert_int_equal(state_of(replies, 1, 2), NY_REQUEST_NEW);
    assert_int_equal(state_of(replies, 1, 3), NY_REQUEST_STALE);
    ny_replies_free(replies);
}

static void the_idlest_clients_go_first(void **state) {
    (void)state;
    ny_replies *replies = ny_replies_create();
    for (uint64_t client = 0; client < NY_REPLY_CLIENTS_MAX; client++) add(replies, client, 0, 0);
    add(replies, 0, 1, 0);
    replies = reload(replies);
    add(replies, NY_REPLY_CLIENTS_MAX, 0, 0);
    assert_int_equal(state_of(replies, 0, 1), NY_REQUEST_ANSWERED);
    assert_int_equal(state_of(replies, 1, 0), NY_REQUEST_NEW);
    assert_int_equal(state_of(replies, 2, 0), NY_REQUEST_ANSWERED);
    ny_replies_expire(replies, ny_timestamp_from_micros(NY_IDLE_CLIENT_SECONDS * SECOND));
    assert_int_equal(state_of(replies, 2, 0), NY_REQUEST_STALE);
    ny_replies_expire(replies, ny_timestamp_from_micros((NY_IDLE_CLIENT_SECONDS + 1) * SECOND));
    assert_true(ny_replies_is_empty(replies) && ny_replies_memory_bytes(replies) == 0);
    ny_replies_free(replies);
}

static void a_retry_learns_how_many_rows_were_late(void **state) {
    (void)state;
    ny_replies *replies = ny_replies_create();
    ny_request_id id = id_of(1, 1);
    ny_replies_add(replies, &id, &(ny_reply){.timestamp = 1, .counts = {.updated = 2, .late = 3}});
    replies = reload(replies);
    const ny_reply *reply = NULL;
    assert_int_equal(ny_replies_find(replies, &id, &reply), NY_REQUEST_ANSWERED);
    assert_true(reply->counts.updated == 2 && reply->counts.late == 3);
    ny_replies_free(replies);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(too_many_replies_make_the_oldest_stale),
        cmocka_unit_test(too_many_errors_cost_only_their_own_replies),
        cmocka_unit_test(the_idlest_clients_go_first),
        cmocka_unit_test(a_retry_learns_how_many_rows_were_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
