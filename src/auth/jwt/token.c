#include "auth/jwt/token.h"

#include <jansson.h>

#include "auth/user_name.h"
#include "base/base64.h"

enum { ISSUER_CLOCK_LEAD_SECONDS = 60 };

static ny_code refuse(const char *cause, ny_status *status) {
    return ny_fail(status, NY_NOT_AUTHORIZED, "the JWT %s", cause);
}

/* Takes a JSON object and the dot after it off the front. */
static json_t *take_object(ny_slice *rest) {
    const uint8_t *dot = rest->size ? memchr(rest->data, '.', rest->size) : NULL;
    if (!dot) return NULL;
    ny_slice part = {rest->data, (size_t)(dot - rest->data)};
    *rest = (ny_slice){dot + 1, rest->size - part.size - 1};
    ny_buffer text = {0};
    json_t *object = NULL;
    if (ny_read_base64(part, &text))
        object = json_loadb(ny_buffer_text(&text), text.size, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
    ny_buffer_free(&text);
    if (json_is_object(object)) return object;
    json_decref(object);
    return NULL;
}

ny_code ny_jwt_parse(ny_slice text, ny_jwt *out, ny_status *status) {
    *out = (ny_jwt){0};
    if (text.size > NY_JWT_BYTES_MAX) return refuse("is larger than 64 KiB", status);
    ny_slice rest = text;
    out->header = take_object(&rest);
    out->claims = take_object(&rest);
    if (!out->header || !out->claims || !ny_read_base64(rest, &out->signature))
        return refuse("is not a header, claims and a signature, in base 64 with dots between", status);
    if (out->signature.size == 0) return refuse("is not signed", status);
    const char *algorithm = json_string_value(json_object_get(out->header, "alg"));
    out->proof = (ny_jwt_signed){.algorithm = algorithm ? ny_jwt_algorithm_find(algorithm) : NULL,
                                 .key_id = json_string_value(json_object_get(out->header, "kid")),
                                 .text = {text.data, text.size - rest.size - 1},
                                 .signature = ny_buffer_slice(&out->signature)};
    if (!out->proof.algorithm) return refuse("names no algorithm that is accepted", status);
    if (json_object_get(out->header, "crit")) return refuse("depends on extensions", status);
    return NY_OK;
}

void ny_jwt_free(ny_jwt *token) {
    json_decref(token->header);
    json_decref(token->claims);
    ny_buffer_free(&token->signature);
}

static bool is_text(const json_t *value, const char *text) {
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool names_audience(const json_t *value, const char *audience) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (is_text(json_array_get(value, i), audience)) return true;
    return is_text(value, audience);
}

ny_code ny_jwt_check_claims(const ny_jwt *token, const char *issuer, const char *audience, int64_t wall_micros,
                            ny_jwt_claims *out, ny_status *status) {
    const json_t *end = json_object_get(token->claims, "exp"), *start = json_object_get(token->claims, "nbf");
    double now = (double)wall_micros / 1e6;
    if ((end && !json_is_number(end)) || (start && !json_is_number(start)))
        return refuse("has a time that is not a number", status);
    if (end && now >= json_number_value(end)) return refuse("has expired", status);
    if (start && now + ISSUER_CLOCK_LEAD_SECONDS < json_number_value(start)) return refuse("is not valid yet", status);
    if (issuer[0] && !is_text(json_object_get(token->claims, "iss"), issuer))
        return refuse("is from another issuer", status);
    if (audience[0] && !names_audience(json_object_get(token->claims, "aud"), audience))
        return refuse("is for another audience", status);
    const char *subject = json_string_value(json_object_get(token->claims, "sub"));
    if (!subject || strlen(subject) > NY_JWT_SUBJECT_BYTES_MAX || !ny_is_user_name(ny_slice_of(subject)))
        return refuse("has no subject that can be a user's name", status);
    memcpy(out->subject, subject, strlen(subject) + 1);
    return NY_OK;
}
