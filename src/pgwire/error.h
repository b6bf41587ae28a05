/* A failure as PostgreSQL's clients know it: a message under an SQLSTATE. In this folder a function that takes one
 * returns whether it succeeded. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

#define NY_PG_WARNING "01000"
#define NY_PG_CONNECTION_FAILURE "08006"
#define NY_PG_PROTOCOL_VIOLATION "08P01"
#define NY_PG_NOT_SUPPORTED "0A000"
#define NY_PG_OUT_OF_RANGE "22003"
#define NY_PG_BAD_ENCODING "22021"
#define NY_PG_BAD_VALUE "22023"
#define NY_PG_BAD_TEXT "22P02"
#define NY_PG_BAD_BINARY "22P03"
#define NY_PG_BAD_COPY "22P04"
#define NY_PG_BROKEN_CONSTRAINT "23000"
#define NY_PG_READ_ONLY "25006"
#define NY_PG_NO_TRANSACTION "25P01"
#define NY_PG_FAILED_TRANSACTION "25P02"
#define NY_PG_IDLE_IN_TRANSACTION "25P03"
#define NY_PG_NO_STATEMENT "26000"
#define NY_PG_LOGIN_REFUSED "28000"
#define NY_PG_BAD_PASSWORD "28P01"
#define NY_PG_NO_CURSOR "34000"
#define NY_PG_NO_DATABASE "3D000"
#define NY_PG_NO_SCHEMA "3F000"
#define NY_PG_RUN_AGAIN "40001"
#define NY_PG_OUTCOME_UNKNOWN "40003"
#define NY_PG_SYNTAX_ERROR "42601"
#define NY_PG_CURSOR_EXISTS "42P03"
#define NY_PG_STATEMENT_EXISTS "42P05"
#define NY_PG_OUT_OF_MEMORY "53200"
#define NY_PG_TOO_MANY_CONNECTIONS "53300"
#define NY_PG_OVER_LIMIT "54000"
#define NY_PG_WRONG_STATE "55000"
#define NY_PG_FIXED_SETTING "55P02"
#define NY_PG_CANCELLED "57014"
#define NY_PG_SHUTDOWN "57P01"
#define NY_PG_NOT_YET "57P03"
#define NY_PG_IDLE_TOO_LONG "57P05"

typedef struct {
    const char *state;
    const char *routine; /* Or NULL. Some drivers recover by the name of the function that would fail in PostgreSQL. */
    ny_status status;
} ny_pg_error;

/* Sets the error and yields false. */
#define ny_pg_fail(error, sql_state, ...)                                                                              \
    ((error)->state = (sql_state), (error)->routine = NULL,                                                            \
     ny_status_set(&(error)->status, NY_INVALID_ARGUMENT, __VA_ARGS__), false)

/* Keeps the status, which something else has set, and gives it this SQLSTATE or, for NULL, one that suits its code. */
void ny_pg_classify(ny_pg_error *error, const char *state);
