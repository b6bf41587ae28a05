/* Which tokens a tablet server's scans accept. */
#include <openssl/evp.h>

#include "auth/access/view.h"
#include "auth/signing_keys.h"
#include "scan_rig.h"

typedef struct {
    const char *user, *table_id;
    int64_t seconds_left;
    uint32_t schema_version, column_count;
} claims;

static int64_t now_sec(void) {
    return ny_os_wall_micros(ny_os_real()) / 1000000;
}

static int set_up(void **state) {
    ny_status status;
    scan_rig *rig = *state = scan_rig_create(ny_os_real(), 0);
    scan_rig_write(rig, NY_OP_INSERT, 0, 10, 0);
    assert_ok(ny_security_create(&(ny_security_settings){.is_on = true}, &rig->server.security, &status));
    ny_signing_key key = {.sequence = 1, .can_sign = true, .expires_sec = now_sec() + 3600};
    assert_ok(ny_key_generate(&key.key, &status));
    ny_token_keys_replace(ny_security_token_keys(rig->server.security), &key, 1);
    EVP_PKEY_free(key.key);
    rig->flags.tserver_enforce_access_control = true;
    return 0;
}

static int tear_down(void **state) {
    ny_security *security = ((scan_rig *)*state)->server.security;
    scan_rig_free(*state);
    ny_security_free(security);
    return 0;
}

static claims sound_claims(scan_rig *rig) {
    ny_identity self = ny_security_self(rig->server.security);
    return (claims){ny_arena_text(&rig->arena, self.user, strlen(self.user)), rig->table->id.text, 300, 0, 3};
}

static Kudu__Security__SignedTokenPB *sign(scan_rig *rig, claims given) {
    ny_column_run run = {0, given.column_count, NY_MASK_NONE};
    ny_buffer view = {0};
    ny_table_view_encode(&(ny_table_view){given.schema_version, .note = "", .runs = &run, .run_count = 1},
                         rig->table->schema, &view);
    Kudu__Security__TablePrivilegePB privileges = KUDU__SECURITY__TABLE_PRIVILEGE_PB__INIT;
    privileges.table_id = (char *)given.table_id;
    NY_SET_FIELD(&privileges, nyala_view, ny_field_bytes(ny_buffer_slice(&view)));
    Kudu__Security__AuthzTokenPB authz = KUDU__SECURITY__AUTHZ_TOKEN_PB__INIT;
    authz.username = (char *)given.user;
    authz.table_privilege = &privileges;
    Kudu__Security__TokenPB contents = KUDU__SECURITY__TOKEN_PB__INIT;
    contents.authz = &authz;
    NY_SET_FIELD(&contents, expire_unix_epoch_seconds, now_sec() + given.seconds_left);
    ny_status status;
    Kudu__Security__SignedTokenPB *token = NULL;
    assert_ok(ny_token_sign(ny_security_token_keys(rig->server.security), &contents, now_sec(), &rig->arena, &token,
                            &status));
    ny_buffer_free(&view);
    return token;
}

static ny_rpc_error scan_with(scan_rig *rig, Kudu__Security__SignedTokenPB *token) {
    Kudu__Tserver__ScanRequestPB *request = scan_rig_request(rig);
    request->new_scan_request->authz_token = token;
    ny_rpc_reply *reply = scan_rig_call(rig, "Scan", &request->base, &kudu__tserver__scan_response_pb__descriptor);
    if (reply->status.code == NY_OK)
        assert_int_equal(((Kudu__Tserver__ScanResponsePB *)reply->message)->data->num_rows, 10);
    return reply->error;
}

static void only_a_sound_token_of_the_caller_opens_its_table(void **state) {
    scan_rig *rig = *state;
    claims sound = sound_claims(rig), expired = sound, of_another = sound, elsewhere = sound, narrow = sound;
    expired.seconds_left = -1;
    of_another.user = "somebody else";
    elsewhere.table_id = "0123456789abcdef0123456789abcdef";
    narrow.column_count = 2;
    Kudu__Security__SignedTokenPB *token = sign(rig, sound);
    assert_int_equal(scan_with(rig, token), NY_RPC_NO_ERROR);
    token->signature.data[token->signature.len - 1] ^= 1;
    assert_int_equal(scan_with(rig, token), NY_RPC_INVALID_AUTHZ_TOKEN);
    assert_int_equal(scan_with(rig, NULL), NY_RPC_INVALID_AUTHZ_TOKEN);
    assert_int_equal(scan_with(rig, sign(rig, expired)), NY_RPC_INVALID_AUTHZ_TOKEN);
    assert_int_equal(scan_with(rig, sign(rig, of_another)), NY_RPC_INVALID_AUTHZ_TOKEN);
    assert_int_equal(scan_with(rig, sign(rig, elsewhere)), NY_RPC_FATAL_UNAUTHORIZED);
    assert_int_equal(scan_with(rig, sign(rig, narrow)), NY_RPC_FATAL_UNAUTHORIZED);
}

static void an_alter_ends_the_tokens_from_before_it(void **state) {
    scan_rig *rig = *state;
    ny_status status;
    ny_alter_step step = {NY_ADD_COLUMN, .column = {.name = "new", .type.kind = NY_INT8, .nullable = true}};
    assert_ok(ny_node_alter_table(rig->server.node, "t", &step, 1, &status));
    claims given = sound_claims(rig);
    assert_int_equal(scan_with(rig, sign(rig, given)), NY_RPC_INVALID_AUTHZ_TOKEN);
    given.schema_version = 1;
    assert_int_equal(scan_with(rig, sign(rig, given)), NY_RPC_NO_ERROR);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_a_sound_token_of_the_caller_opens_its_table, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_alter_ends_the_tokens_from_before_it, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
