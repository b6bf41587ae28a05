/* The Write method on a simulated machine, with three tables of one tablet each:
 *   notes   k INT32 key, s STRING NULL, ts TIMESTAMP NULL, im INT8 DEFAULT 7 (immutable), vc VARCHAR(10) NULL;
 *           its one range is 0 <= k < 1000000
 *   plain   k STRING key, n INT32, text STRING NULL
 *   counted k INT32 key, auto_incrementing_id INT64 key */
#pragma once

#include "os/simulated.h"
#include "service/write.h"
#include "testing.h"

typedef struct {
    ny_server server;
    ny_flags flags;
    size_t memory_limit_bytes;
    void *service;
} write_rig;

write_rig *write_rig_create(uint64_t seed, size_t memory_limit_bytes);
void write_rig_close(write_rig *rig);
void write_rig_open(write_rig *rig);
void write_rig_free(write_rig *rig);
NY_MUST_USE ny_code write_rig_flush(write_rig *rig, const char *table, ny_status *status);
/* The rows in key order, as "1,hi,NULL;2,...". Valid until the next call. */
const char *write_rig_rows(write_rig *rig, const char *table);
uint64_t write_rig_row_count(write_rig *rig, const char *table);
uint64_t write_rig_log_index(write_rig *rig, const char *table);

/* One call. Change what you like between write_attempt_create and write_attempt_start. */
typedef struct {
    write_rig *rig;
    ny_arena arena;
    Kudu__Tserver__WriteRequestPB request;
    Kudu__SchemaPB *schema; /* Encoded into the request when it starts, unless NULL. */
    Kudu__RowOperationsPB operations;
    Kudu__Rpc__RequestIdPB id; /* Sent if it has a client. */
    uint64_t timeout_ms, client;

    ny_event ended;
    bool has_ended;
    uint64_t started_micros, ended_micros;
    ny_rpc_error error;
    ny_buffer reply_bytes;
    const Kudu__Tserver__WriteResponsePB *reply; /* NULL after an RPC error. */
} write_attempt;

/* `rows` is in hex, with spaces anywhere. */
write_attempt *write_attempt_create(write_rig *rig, const char *table, const char *rows, const char *indirect);
write_attempt *write_attempt_identify(write_attempt *attempt, const char *client, int64_t sequence,
                                      int64_t first_incomplete);
/* Upserts into `plain` one row with the key `key` and a text of that size. */
write_attempt *write_attempt_sized(write_rig *rig, const char *key, size_t text_bytes);
write_attempt *write_attempt_start(write_attempt *attempt);
write_attempt *write_attempt_wait(write_attempt *attempt);
write_attempt *write_attempt_run(write_attempt *attempt); /* Both. */
void write_attempt_free(write_attempt *attempt);
static inline bool write_attempt_was_applied(const write_attempt *attempt) {
    return attempt->reply && !attempt->reply->error;
}
