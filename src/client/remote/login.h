/* What a client logs in with: its user's own credentials, and the token that a master gives for them. */
#pragma once

#include "auth/security.h"
#include "client/client.h"
#include "rpc/client.h"

typedef struct {
    ny_login_options options; /* With the environment's defaults. The texts are in the arena. */
    ny_arena texts;
    ny_security *security;
    atomic_bool is_renewing;
} ny_remote_login;

/* Close it whatever comes of this. */
NY_MUST_USE ny_code ny_remote_login_open(ny_remote_login *login, const ny_login_options *options, ny_status *status);
void ny_remote_login_close(ny_remote_login *login);

/* Takes the authorities and the token of a leader's answer to ConnectToMaster. */
void ny_remote_login_adopt(ny_security *security, const ny_rpc_reply *answer);

/* For a call whose connection was refused for its token: gets a new one, which may wait, and makes the failure one that
 * is worth another attempt. If there is none to be had, the status says why. */
struct ny_remote;
void ny_remote_login_renew(struct ny_remote *remote, ny_status *refusal);
