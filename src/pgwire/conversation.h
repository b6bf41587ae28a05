/* The protocol from the login on: simple and extended queries over one session. One thread at a time. */
#pragma once

#include "auth/identity.h"
#include "pgwire/link.h"
#include "pgwire/message.h"
#include "runtime/budget.h"
#include "sql/service.h"

typedef struct ny_pg_conversation ny_pg_conversation;

/* Borrowed for the conversation's life, except the identity. */
typedef struct {
    ny_pg_link *link;
    ny_sql_service *service;
    ny_budget *budget; /* For prepared statements and portals. */
    const ny_identity *identity;
    uint32_t process, secret;
} ny_pg_conversation_options;

/* Applies the greeting's settings, and tells the client that it may begin. NULL if it may not. */
ny_pg_conversation *ny_pg_conversation_open(const ny_pg_conversation_options *options, const ny_pg_greeting *greeting,
                                            ny_pg_error *error);
void ny_pg_conversation_close(ny_pg_conversation *conversation); /* Rolls back what is open. Accepts NULL. */

/* False if the connection is to end. error->state is then NULL, unless there is something to tell the client. */
NY_MUST_USE bool ny_pg_conversation_serve(ny_pg_conversation *conversation, const ny_pg_frame *frame,
                                          ny_pg_error *error);
/* Sends what has gathered. Call it before waiting for the client. False if the connection is broken. */
bool ny_pg_conversation_flush(ny_pg_conversation *conversation);
/* Whether a snapshot, or a query's memory, waits for the client. */
bool ny_pg_conversation_is_holding(const ny_pg_conversation *conversation);

/* The value of `-c name=value` among the greeting's options, in the arena, or NULL. */
const char *ny_pg_greeting_option(const ny_pg_greeting *greeting, const char *name, ny_arena *arena);
#define NY_PG_LOGIN_OPTION "login"
