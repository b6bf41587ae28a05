/* Up to four texts with NULs between: a token's header, its claims, its signature and a JWKS. The input is also read as
 * a whole token. */
#include "auth/jwt/token.h"
#include "base/base64.h"

static ny_slice take_part(ny_slice *rest, const char *usual) {
    const uint8_t *end = rest->size ? memchr(rest->data, 0, rest->size) : NULL;
    ny_slice part = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = end ? (ny_slice){end + 1, rest->size - part.size - 1} : (ny_slice){0};
    return part.size ? part : ny_slice_of(usual);
}

static void check(ny_slice text, const ny_jwks *keys) {
    ny_status status;
    ny_jwt token;
    ny_jwt_claims claims;
    if (ny_jwt_parse(text, &token, &status) == NY_OK) {
        if (keys) (void)ny_jwks_check(keys, &token.proof);
        if (ny_jwt_check_claims(&token, "", "", 1, &claims, &status) == NY_OK) NY_ASSERT(claims.subject[0]);
        NY_ASSERT(ny_jwt_check_claims(&token, "", "\xff", 1, &claims, &status) != NY_OK);
    }
    ny_jwt_free(&token);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const usual_parts[] = {"{\"alg\":\"HS256\"}", "{\"sub\":\"a\",\"exp\":9,\"aud\":[\"b\"]}", "x"};
    static const char usual_keys[] =
        "{\"keys\":[{\"kty\":\"oct\",\"k\":\"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\"},"
        "{\"kty\":\"EC\",\"crv\":\"P-256\",\"x\":\"AQ\",\"y\":\"AQ\"},{\"kty\":\"RSA\",\"n\":\"AQ\",\"e\":\"AQAB\"}]}";
    ny_slice rest = {data, size};
    ny_buffer text = {0};
    for (size_t i = 0; i < NY_COUNT(usual_parts); i++) {
        if (i > 0) ny_put_u8(&text, '.');
        ny_put_base64(&text, take_part(&rest, usual_parts[i]));
    }
    ny_status status;
    ny_jwks *keys = NULL;
    status.code = ny_jwks_parse(take_part(&rest, usual_keys), true, &keys, &status);
    check(ny_buffer_slice(&text), keys);
    check((ny_slice){data, size}, keys);
    ny_jwks_drop(keys);
    ny_buffer_free(&text);
    return 0;
}
