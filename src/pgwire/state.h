/* A conversation's parts. A statement is text; a portal is a statement with its parameters and, once it has started,
 * its rows. A cursor is a portal that DECLARE made. */
#pragma once

#include "pgwire/command.h"
#include "pgwire/conversation.h"
#include "pgwire/settings.h"
#include "pgwire/values/row.h"
#include "sql/spool.h"

enum { NY_PG_STATEMENTS_MAX = 4096, NY_PG_PORTALS_MAX = 64, NY_PG_NAME_BYTES_MAX = 1024 };

typedef struct {
    unsigned references; /* Its portals', and the conversation's while it has a name there. */
    const char *name;
    ny_sql_text text;
    ny_pg_command command;
    uint32_t used_count, count; /* Of parameters: those of the text, and those that a Bind must give. */
    uint32_t *oids;             /* 0 until it is declared or worked out. */
    uint64_t shape;             /* Of the columns that the client was last told, or 0. */
    bool is_plain;              /* It has been found to need no rewriting. */
    size_t held_bytes;
    ny_arena arena;
} ny_pg_statement;

typedef enum { NY_PG_UNSTARTED, NY_PG_STARTED, NY_PG_FINISHED } ny_pg_portal_stage;

typedef struct {
    const char *name;
    ny_pg_statement *statement;
    bool is_cursor; /* Then it runs only its statement's query. */
    ny_parameters parameters;
    ny_slice formats;
    ny_pg_portal_stage stage;
    bool has_rows;
    ny_pg_columns columns;
    char tag[48];                         /* Of one without rows, once it has started. */
    uint64_t fetched_count;               /* By a FETCH or a COPY. */
    const ny_pg_copy_format *copy_format; /* Of its rows, or NULL if they go as DataRow. */

    /* Rows come from the session while this is the conversation's live portal, then from the spool, then it fails. */
    ny_result *result;
    ny_spool *spool;
    size_t next_batch;
    ny_pg_error *failure;
    ny_vector *spooled_vectors;
    ny_rows rows;
    uint32_t next_row;

    size_t held_bytes;
    ny_arena arena;
} ny_pg_portal;

typedef struct ny_pg_inflow ny_pg_inflow;

struct ny_pg_conversation {
    ny_pg_conversation_options options;
    ny_identity identity;
    ny_session *session;
    ny_pg_settings settings;
    NY_ARRAY(ny_pg_statement *) statements;
    NY_ARRAY(ny_pg_portal *) portals;
    ny_pg_portal *live;        /* The session has one open result: this one's, or none. */
    ny_pg_portal *to_describe; /* Nearly always Execute follows, which learns the columns for nothing. */
    ny_pg_inflow *inflow;      /* The COPY whose data the client is sending, or NULL. */
    bool is_simple;            /* The statement that runs came in a Query message. */
    bool skips_until_sync, is_broken;
    bool is_ending;      /* A statement has failed on a doomed connection, which no pool should take for usable. */
    bool had_failed;     /* The transaction, before the statement that runs. */
    bool is_last;        /* That statement is known to end its query string or pipeline. */
    bool is_in_implicit; /* The open transaction ends with those. */
    size_t held_bytes;
    ny_buffer output;
    ny_pg_scratch scratch;
};

/* conversation.c */
NY_MUST_USE bool ny_pg_hold(ny_pg_conversation *self, size_t *held_bytes, size_t total_bytes, ny_pg_error *error);
void ny_pg_let_go(ny_pg_conversation *self, size_t held_bytes);
NY_MUST_USE bool ny_pg_send_if_full(ny_pg_conversation *self, ny_pg_error *error);

/* statement.c. A NULL name stands for all. */
ny_pg_statement *ny_pg_statement_create(ny_pg_conversation *self, const char *name, ny_sql_text text, ny_slice types,
                                        ny_pg_error *error);
void ny_pg_statement_release(ny_pg_conversation *self, ny_pg_statement *statement);
ny_pg_statement *ny_pg_statement_find(const ny_pg_conversation *self, const char *name);
void ny_pg_statement_forget(ny_pg_conversation *self, const char *name);
/* Works out the types of its parameters, and its columns, which live in the arena. */
NY_MUST_USE bool ny_pg_statement_describe(ny_pg_conversation *self, ny_pg_statement *statement,
                                          const ny_parameters *values, ny_arena *arena, ny_pg_columns *columns,
                                          bool *has_rows, ny_pg_error *error);
/* The columns of what ny_pg_text_for_session gives. */
NY_MUST_USE bool ny_pg_statement_describe_text(ny_pg_conversation *self, ny_pg_statement *statement, ny_arena *arena,
                                               ny_pg_columns *columns, ny_pg_error *error);

/* portal.c */
ny_pg_portal *ny_pg_portal_create(ny_pg_conversation *self, const char *name, ny_pg_statement *statement,
                                  ny_pg_error *error);
ny_pg_portal *ny_pg_portal_find(const ny_pg_conversation *self, const char *name);
ny_pg_portal *ny_pg_portal_need(const ny_pg_conversation *self, const char *name, ny_pg_error *error);
void ny_pg_portal_close(ny_pg_conversation *self, ny_pg_portal *portal); /* Accepts NULL. */
void ny_pg_close_portals(ny_pg_conversation *self, const ny_pg_portal *spared, bool also_held);
NY_MUST_USE bool ny_pg_portal_bind(ny_pg_conversation *self, ny_pg_portal *portal, const ny_pg_request *request,
                                   ny_pg_error *error);
/* Frees the session for another statement: the live portal's remaining rows go to its spool. */
void ny_pg_set_live_portal_aside(ny_pg_conversation *self);
/* Sends up to `limit` rows, or with NULL formats skips them. */
NY_MUST_USE bool ny_pg_portal_send(ny_pg_conversation *self, ny_pg_portal *portal, const ny_slice *formats,
                                   uint64_t limit, uint64_t *count, ny_pg_error *error);

/* rewrite.c. What the session is to run for a statement: in `room`, which starts empty, if it had to be rewritten. */
NY_MUST_USE bool ny_pg_text_for_session(ny_pg_conversation *self, ny_pg_statement *statement, ny_buffer *room,
                                        ny_sql_text *out, ny_pg_error *error);

/* execute.c */
NY_MUST_USE bool ny_pg_session_failed(ny_pg_conversation *self, ny_pg_error *error); /* Classifies; yields false. */
/* Runs a statement that the port has written itself, and tells the client nothing of it. */
NY_MUST_USE bool ny_pg_run_own(ny_pg_conversation *self, const char *sql, ny_pg_error *error);
typedef enum { NY_PG_ROWS_ALONE, NY_PG_DESCRIBE_ROWS, NY_PG_DESCRIBE_ANYTHING } ny_pg_describing;
/* Starts it if need be, and sends all up to CommandComplete or PortalSuspended. A limit of 0 is none. */
NY_MUST_USE bool ny_pg_portal_execute(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_describing describing,
                                      uint32_t row_limit, ny_pg_error *error);
NY_MUST_USE bool ny_pg_portal_describe(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error);

/* implicit.c. The first comes before each statement, and the second after the last of a query string or pipeline. */
NY_MUST_USE bool ny_pg_implicit_admit(ny_pg_conversation *self, ny_pg_effect effect, ny_pg_error *error);
NY_MUST_USE bool ny_pg_implicit_end(ny_pg_conversation *self, ny_pg_error *error);
/* For a statement that writes in several steps, even if it is the last. */
NY_MUST_USE bool ny_pg_implicit_begin(ny_pg_conversation *self, ny_pg_error *error);

/* copy/outward.c. The portal's query has started. */
void ny_pg_put_copy_response(ny_buffer *out, char type, const ny_pg_copy_format *format, uint32_t column_count);
NY_MUST_USE bool ny_pg_copy_out(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error);
/* The output ends with a DataRow, from `row_start` on. */
void ny_pg_copy_recast_row(ny_pg_conversation *self, ny_pg_portal *portal, size_t row_start);

/* copy/inward.c. While there is an inflow, all messages go to the second; its end or a failure clears that. */
NY_MUST_USE bool ny_pg_copy_begin(ny_pg_conversation *self, ny_pg_statement *statement, ny_pg_error *error);
NY_MUST_USE bool ny_pg_copy_continue(ny_pg_conversation *self, const ny_pg_frame *frame, ny_pg_error *error);
void ny_pg_copy_abandon(ny_pg_conversation *self);

/* setup.c */
void ny_pg_open_session(ny_pg_conversation *self);
NY_MUST_USE bool ny_pg_apply_greeting(ny_pg_conversation *self, const ny_pg_greeting *greeting, ny_pg_error *error);
NY_MUST_USE bool ny_pg_run_set(ny_pg_conversation *self, const ny_pg_command *command, ny_pg_error *error);
NY_MUST_USE bool ny_pg_start_afresh(ny_pg_conversation *self, ny_pg_error *error); /* A new session, as at the login. */
void ny_pg_note_schema(ny_pg_conversation *self); /* Brings search_path up to date after a USE. */
