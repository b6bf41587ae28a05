/* With --credentials every server has the authority's key, so it needs nothing from any other. The file is read again
 * each round, which is how a rotation takes effect. */
#include "runtime/log.h"
#include "service/keeper/state.h"

static void adopt(ny_keeper *keeper, ny_credentials *fresh) {
    ny_credentials_free(&keeper->credentials);
    keeper->credentials = *fresh;
    *fresh = (ny_credentials){0};
    const ny_credentials *credentials = &keeper->credentials;
    ny_keeper_trust(keeper, credentials->authorities.items, credentials->authorities.count);
    ny_credentials_fill_keys(credentials, 0, ny_security_token_keys(keeper->server->security));
    if (keeper->has_keys)
        ny_log(NY_LOG_INFO, "the cluster's credentials have changed; authorities in force: %zu",
               credentials->authorities.count);
    keeper->has_keys = true;
}

static ny_code take_bytes(ny_keeper *keeper, const char *path, ny_slice bytes, ny_status *status) {
    ny_credentials fresh;
    ny_code code = ny_credentials_decode(bytes, &fresh, status);
    if (code == NY_OK && fresh.user)
        code = ny_fail(status, NY_INVALID_ARGUMENT,
                       "they are a user's; a server needs the cluster's, which 'nyala credentials create' made");
    if (code == NY_OK) {
        ny_secret_free(&keeper->source);
        ny_put_bytes(&keeper->source, bytes.data, bytes.size);
        adopt(keeper, &fresh);
    }
    ny_credentials_free(&fresh);
    if (code != NY_OK) ny_status_prefix(status, "credentials %s", path);
    return code;
}

ny_code ny_keeper_follow_file(ny_keeper *keeper, ny_status *status) {
    const char *path = keeper->server->flags->credentials;
    ny_buffer bytes = {0};
    ny_code code = ny_credentials_read_bytes(path, &bytes, status);
    if (code == NY_OK &&
        !(keeper->has_keys && ny_slice_equal(ny_buffer_slice(&bytes), ny_buffer_slice(&keeper->source))))
        code = take_bytes(keeper, path, ny_buffer_slice(&bytes), status);
    ny_secret_free(&bytes);
    ny_status failure; /* The certificate is renewed also while the file is missing or damaged. */
    if (keeper->has_keys && ny_keeper_renew_own(keeper, &keeper->credentials.authorities.items[0], &failure) != NY_OK)
        return (*status = failure).code;
    return code;
}
