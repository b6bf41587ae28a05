/* Nyala's C library: SQL, writes, scans, reads by key and changes, on a directory or a cluster. Rows cross as Arrow C
 * streams. docs/c.md is the manual.
 *
 * - Text is UTF-8 and ends with a zero byte, unless it comes with a size. Arguments are borrowed for the call.
 * - A function that fails describes the cause in `error`, which may be NULL, and leaves its out stream released.
 * - Any thread may make any call, and calls on one connection take turns. For work in parallel, open several.
 * - A stream must be released. Its arrays stay valid until they are released themselves, even after nyala_close.
 * - A table is named as `t` or `db.t`, where a part may be in double quotes. Names match in any ASCII case.
 * - A time is ISO 8601 text (UTC unless it has an offset), the `_ts` of a change in decimal digits, or a tag.
 * - Later versions only add functions, options and constants, and give meaning to `reserved`, which must be zero. */
#ifndef NYALA_H
#define NYALA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NYALA_API __attribute__((visibility("default")))

/* Arrow's C data and stream interfaces, under the guards that its specification gives them. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};
struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif
#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

NYALA_API const char *nyala_version(void); /* Such as "0.1.0". */

/* Errors */

typedef enum {
    NYALA_OK = 0,
    NYALA_FAILED = 1,          /* None of the below. Treat an unknown code like this one. */
    NYALA_INVALID = 2,         /* Bad SQL, a bad argument, or malformed Arrow data. */
    NYALA_NOT_FOUND = 3,       /* No such directory, database, table or column. */
    NYALA_ALREADY_EXISTS = 4,  /* A table or database has that name. */
    NYALA_BAD_VALUE = 5,       /* A value that its column would alter, or that is over a limit. */
    NYALA_CONSTRAINT = 6,      /* A duplicate or missing key, NULL in a NOT NULL column, or a key in no partition. */
    NYALA_NOT_SUPPORTED = 7,   /* Such as a type that no column can have. */
    NYALA_DENIED = 8,          /* The login failed, or the user lacks a permission. */
    NYALA_INTERRUPTED = 9,     /* By nyala_interrupt. */
    NYALA_CONFLICT = 10,       /* Another writer came first. Try the transaction again. */
    NYALA_UNAVAILABLE = 11,    /* A server is out of reach or too busy, or another process holds the directory. */
    NYALA_TIMED_OUT = 12,      /* A write that timed out may have taken effect. */
    NYALA_IO = 13,             /* A disk failed or is full. */
    NYALA_CORRUPT = 14,        /* Stored data is damaged. */
    NYALA_WRONG_STATE = 15,    /* Such as a closed connection, an ended stream or a failed transaction. */
    NYALA_COLUMNS_CHANGED = 16 /* A stream of changes met an alter. Open another from its cursor. */
} nyala_code;

typedef struct {
    nyala_code code;
    char message[1020];
} nyala_error;

/* Why a get_next of one of this library's streams failed; NYALA_OK if none has. */
NYALA_API nyala_code nyala_stream_error(struct ArrowArrayStream *stream, nyala_error *error);

/* Connections */

typedef struct nyala_connection nyala_connection;

NYALA_API nyala_connection *nyala_new(void); /* Not open yet. Never NULL. */
/* Before nyala_open. The options are `create` and `autocommit` (true, the default, or false), `memory_limit` (such as
 * 2GiB), `as_of` (a time: every read sees that snapshot, and nothing may write), `write_timeout_ms`, and for logins
 * `credentials`, `jwt_file`, `ca_file`, `kerberos_service` and `require_security` (true or false). */
NYALA_API nyala_code nyala_set_option(nyala_connection *connection, const char *name, const char *value,
                                      nyala_error *error);
/* `target` is a directory or kudu://host:port[,host:port...]. The connections of one process share a directory. */
NYALA_API nyala_code nyala_open(nyala_connection *connection, const char *target, nyala_error *error);
/* Rolls back an open transaction, makes the connection's streams fail from now on, and frees it. Accepts NULL, and a
 * connection that never opened. No other call on it may be running, except those of its streams. */
NYALA_API void nyala_close(nyala_connection *connection);

/* Does not wait its turn, and is safe in a signal handler. The running call or get_next, and every later one until
 * nyala_clear_interrupt, fails with NYALA_INTERRUPTED. */
NYALA_API void nyala_interrupt(nyala_connection *connection);
NYALA_API void nyala_clear_interrupt(nyala_connection *connection);

/* BEGIN, COMMIT and ROLLBACK are statements, and without `autocommit` BEGIN is implied. A transaction covers all of its
 * connection's calls but nyala_changes. After a call has failed, even COMMIT rolls it back. */
typedef enum { NYALA_IDLE = 0, NYALA_IN_TRANSACTION = 1, NYALA_IN_FAILED_TRANSACTION = 2 } nyala_transaction_state;
NYALA_API nyala_transaction_state nyala_get_transaction_state(nyala_connection *connection);

/* Single values, for parameters and keys */

typedef enum {
    NYALA_NULL = 0,
    NYALA_BOOL = 1,        /* `integer`: 0 or 1. */
    NYALA_INTEGER = 2,     /* `integer`. */
    NYALA_DOUBLE = 3,      /* `real`. */
    NYALA_TEXT = 4,        /* `data` and `size`. */
    NYALA_BINARY = 5,      /* `data` and `size`. */
    NYALA_DECIMAL = 6,     /* `data` and `size`: up to 38 digits, such as -12.50. Also for integers past 64 bits. */
    NYALA_DATE = 7,        /* `integer`: days since 1970. */
    NYALA_TIMESTAMP = 8,   /* `integer`: microseconds since 1970, without a zone. */
    NYALA_TIMESTAMPTZ = 9, /* `integer`: microseconds since 1970 in UTC. */
    NYALA_UNTYPED = 10     /* `data` and `size`: like a quoted literal, read as the type that its place needs. */
} nyala_kind;

typedef struct {
    nyala_kind kind;
    int64_t integer;
    double real;
    const void *data;
    size_t size;
} nyala_value;

/* SQL */

/* The texts are borrowed until the connection's next nyala_sql or nyala_create_table. */
typedef struct {
    int64_t changed_rows;        /* By an INSERT, UPSERT, UPDATE or DELETE; otherwise -1. */
    int has_rows;                /* If 0, the stream has no columns and no rows. */
    const char *summary;         /* Such as "Inserted 3 rows", or NULL. */
    const char *const *warnings; /* Such as why rows were skipped. */
    size_t warning_count;
    uint64_t reserved[4];
} nyala_outcome;

/* Runs the statements of `sql` in order, up to the first that fails. `outcome` and `rows`, each of which may be NULL,
 * are those of the last. Parameters are `?` or `$1`, and need a single statement. Rows are computed as they are read,
 * and the connection's next nyala_sql or nyala_create_table ends their stream, as does a write in a transaction. */
NYALA_API nyala_code nyala_sql(nyala_connection *connection, const char *sql, const nyala_value *parameters,
                               size_t parameter_count, nyala_outcome *outcome, struct ArrowArrayStream *rows,
                               nyala_error *error);

/* Tables */

/* Makes an empty table with the fields of a struct schema, the key's first. `key` ends with NULL; with no names, the
 * table gets an automatic id. `clauses` is NULL or the SQL that follows the columns in CREATE TABLE, such as "PARTITION
 * BY HASH (id) PARTITIONS 4". */
NYALA_API nyala_code nyala_create_table(nyala_connection *connection, const char *table,
                                        const struct ArrowSchema *schema, const char *const *key, const char *clauses,
                                        nyala_error *error);
/* The schema of a scan of all columns, which the caller releases. The key is the first *key_count of them. */
NYALA_API nyala_code nyala_describe_table(nyala_connection *connection, const char *table, struct ArrowSchema *schema,
                                          size_t *key_count, nyala_error *error);

typedef enum {
    NYALA_INSERT = 1,
    NYALA_UPSERT = 2,
    NYALA_UPDATE = 3,
    NYALA_DELETE = 4,        /* Reads only the key's fields, and a sequence column's. */
    NYALA_INSERT_IGNORE = 5, /* These three count a key that is present, or absent, as `ignored`. */
    NYALA_UPDATE_IGNORE = 6,
    NYALA_DELETE_IGNORE = 7
} nyala_operation;

typedef struct {
    uint64_t inserted, updated, deleted; /* Kudu's own servers count every upsert as an update. */
    uint64_t ignored;
    uint64_t late;   /* Lost to a higher value of the sequence column. */
    uint64_t failed; /* Refused by the table. */
    uint64_t reserved[4];
} nyala_counts;

/* Writes a stream whose fields are named as the table's columns, atomically, and releases it, also after a failure.
 * Nothing is written unless every value fits its column. If the table then refuses rows, such as duplicates, the others
 * are written and the result is NYALA_CONSTRAINT. `counts` may be NULL, and is filled in after a failure too. */
NYALA_API nyala_code nyala_write(nyala_connection *connection, const char *table, nyala_operation operation,
                                 struct ArrowArrayStream *rows, nyala_counts *counts, nyala_error *error);

/* Zeros, or NULL for the whole, read all columns of all rows as they are now. */
typedef struct {
    const char *const *columns;    /* Ends with NULL. */
    const char *as_of;             /* A time. */
    const char *filter;            /* For nyala_scan: a condition in SQL, such as "price > ? AND item <> 'tea'". */
    const nyala_value *parameters; /* The filter's. */
    size_t parameter_count;
    uint64_t reserved[4];
} nyala_read_options;

/* The rows of one snapshot, in no particular order. If the open transaction has written to the table, the stream lasts
 * only until it does so again, or ends. The same holds for nyala_get. */
NYALA_API nyala_code nyala_scan(nyala_connection *connection, const char *table, const nyala_read_options *options,
                                struct ArrowArrayStream *rows, nyala_error *error);
/* `keys` holds one key after another, each with a value for every key column, and `value_count` counts those values.
 * Gives the rows that exist, from one snapshot, in the order of their keys in `keys`. */
NYALA_API nyala_code nyala_get(nyala_connection *connection, const char *table, const nyala_value *keys,
                               size_t value_count, const nyala_read_options *options, struct ArrowArrayStream *rows,
                               nyala_error *error);

/* Changes */

/* Zeros, or NULL for the whole, give every row that the table has as an insert. */
typedef struct {
    const char *from;     /* "earliest" (all rows as inserts, and then what changes), "now", a time or a cursor. */
    const char *to;       /* A time to stop before. */
    const char *consumer; /* Keeps the place in the table, and holds its history. `from` counts only for a new one. */
    int follow;           /* Waits for more at the present, with an empty array each idle second. Needs a server. */
    uint64_t reserved[4];
} nyala_changes_options;

/* The columns are those of `table$changes`: the key, `_ts`, `_op` (0 insert, 1 before an update, 2 after it, 3 delete)
 * and the rest. The changes of one key come in order, and both rows of an update are in one array. A consumer's place
 * moves past an array only once the next has been asked for, so a crash repeats changes and never skips them. */
NYALA_API nyala_code nyala_changes(nyala_connection *connection, const char *table,
                                   const nyala_changes_options *options, struct ArrowArrayStream *rows,
                                   nyala_error *error);
/* A value for `from` that goes on after the last array, borrowed until the stream's next call. NULL if the stream is
 * not one of changes. */
NYALA_API const char *nyala_changes_cursor(struct ArrowArrayStream *stream);

#ifdef __cplusplus
}
#endif
#endif
