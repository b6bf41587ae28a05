/* Tokens as text, for HTTP. */
#include "auth/authority.h"
#include "auth/tokens.h"
#include "base/base64.h"

enum { TEXT_BYTES_MAX = 4096 };

void ny_token_put_bearer(const Kudu__Security__SignedTokenPB *token, ny_buffer *out) {
    ny_buffer packed = {0};
    size_t size = kudu__security__signed_token_pb__get_packed_size(token);
    kudu__security__signed_token_pb__pack(token, ny_buffer_extend(&packed, size));
    ny_put_text(out, NY_BEARER_PREFIX);
    ny_put_base64(out, ny_buffer_slice(&packed));
    ny_secret_free(&packed);
}

static Kudu__Security__SignedTokenPB *decode(ny_slice text) {
    ny_reader reader = {.rest = text};
    ny_slice prefix = ny_slice_of(NY_BEARER_PREFIX);
    if (!ny_slice_equal(ny_read_bytes(&reader, prefix.size), prefix)) return NULL;
    ny_buffer packed = {0};
    Kudu__Security__SignedTokenPB *token = NULL;
    if (text.size <= TEXT_BYTES_MAX && ny_read_base64(reader.rest, &packed))
        token = kudu__security__signed_token_pb__unpack(NULL, packed.size, packed.data);
    ny_secret_free(&packed);
    return token;
}

ny_code ny_token_verify_bearer(ny_token_keys *keys, ny_slice text, int64_t now_sec, const ny_token **out,
                               ny_status *status) {
    *out = NULL;
    Kudu__Security__SignedTokenPB *token = decode(text);
    if (!token) return ny_fail(status, NY_NOT_AUTHORIZED, "the token is malformed");
    ny_code code = ny_token_verify(keys, token, NY_AUTHN_TOKEN, now_sec, out, status);
    kudu__security__signed_token_pb__free_unpacked(token, NULL);
    if (code != NY_OK || !(*out)->contents->authn->is_unproven) return code;
    ny_token_release(*out);
    *out = NULL;
    return ny_fail(status, NY_NOT_AUTHORIZED, "the token was given for a name that was only claimed");
}
