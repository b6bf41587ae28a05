/* Keeps a secured server's ny_security supplied with a certificate, authorities to trust and keys for tokens, and
 * renews them. They come from the file of --credentials, or else from the keyring in the masters' catalog. */
#pragma once

#include "proto/master.pb-c.h"
#include "service/server.h"

/* In this order, and all but the first accept NULL, which is what a server gets whose security is off. */

/* Once the roles have their addresses, and before any packet is sent. Blocks. */
NY_MUST_USE ny_code ny_keeper_open(ny_server *server, ny_keeper **out, ny_status *status);
void ny_keeper_attach(ny_keeper *keeper); /* Once the node is open, and before the cluster starts. */
/* Before calls are taken. Blocks. A master then has whatever its own directory holds. */
NY_MUST_USE ny_code ny_keeper_start(ny_keeper *keeper, ny_status *status);
void ny_keeper_stop(ny_keeper *keeper); /* Before the cluster stops. */
void ny_keeper_free(ny_keeper *keeper); /* After the server's timers have ended, and before the cluster is freed. */

/* Any thread may call these, and they never wait. */

/* Whether a client should be kept waiting, because keys are missing that may come at any moment. */
bool ny_keeper_is_awaited(ny_keeper *keeper);
/* Adds whom to trust and, if the caller may have one, an authentication token. */
void ny_keeper_welcome(ny_keeper *keeper, ny_call *call, Kudu__Master__ConnectToMasterResponsePB *reply);
/* Appends the authority that certifies this cluster's servers. False if there is none yet. */
bool ny_keeper_authority(ny_keeper *keeper, ny_buffer *der);
