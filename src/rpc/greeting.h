/* A client's login on a socket that has just connected. All of it is for the socket's event loop, and its slow steps
 * run on a pool meanwhile. */
#pragma once

#include "os/socket.h"
#include "rpc/login.h"

typedef struct ny_greeting ny_greeting;

typedef struct {
    ny_status status;   /* NY_INVALID_ARGUMENT if the server does not speak the protocol. */
    ny_rpc_error error; /* What the server said, if it has refused. */
    ny_login_kind how;
    ny_tls *cipher; /* The receiver's to free. NULL if the connection is not encrypted, or on failure. */
} ny_greeting_result;
/* Runs once, and never inside ny_greeting_start. The greeting is gone by then. */
typedef void ny_greeted_fn(void *context, ny_greeting_result *result);

typedef struct {
    ny_os *os;
    ny_security *security;
    ny_queue *loop;
    ny_pool *pool; /* It is freed before the loop, and once no greeting is left. */
    ny_socket *socket;
    ny_address server; /* As it was dialled. */
    ny_greeted_fn *done;
    void *context;
} ny_greeting_options;

/* Until the end it decides what the socket is watched for, and must be given its events. */
ny_greeting *ny_greeting_start(const ny_greeting_options *options);
void ny_greeting_take_events(ny_greeting *greeting, unsigned events);
void ny_greeting_abandon(ny_greeting *greeting); /* `done` will not run, and the socket may close. Accepts NULL. */
