/* The payloads of log entries: a fixed head, then a body that depends on the kind. See docs/formats/entries.md. */
#pragma once

#include "column/staging.h"
#include "replica/membership.h"
#include "replica/replies.h"

/* The log stores these numbers. */
typedef enum {
    NY_ENTRY_NOOP = 1,
    NY_ENTRY_WRITE = 2,
    NY_ENTRY_SCHEMA = 3,
    NY_ENTRY_HORIZON = 4,
    NY_ENTRY_MEMBERSHIP = 5,
    NY_ENTRY_FORGET = 6,
    NY_ENTRY_STAGE = 7, /* A write's body, then its ny_staging. */
    NY_ENTRY_FENCE = 8,
    NY_ENTRY_COMMIT = 9,
    NY_ENTRY_ABORT = 10,
} ny_entry_kind;
static inline bool ny_entry_has_batch(ny_entry_kind kind) {
    return kind == NY_ENTRY_WRITE || kind == NY_ENTRY_STAGE;
}
static inline bool ny_entry_is_step(ny_entry_kind kind) { /* Toward the end of a transaction. */
    return kind >= NY_ENTRY_FENCE && kind <= NY_ENTRY_ABORT;
}
/* Flags of a write, which announce what comes before its batch. */
enum { NY_ENTRY_HAS_REQUEST = 1, NY_ENTRY_HAS_REFUSALS = 2 };

typedef struct {
    uint8_t bytes[16]; /* A multiple of 8, so that the body stays aligned. */
} ny_entry_head;
ny_entry_head ny_entry_encode_head(ny_entry_kind kind, uint32_t flags, ny_timestamp timestamp);
void ny_entry_head_fields(const ny_entry_head *checked, ny_entry_kind *kind, ny_timestamp *timestamp);
/* Appends the body of a write and returns its flags. `request` may be NULL. `refusals` say why rows of the batch
 * are NY_OP_SKIP: they are part of the reply, which replay must be able to rebuild. */
uint32_t ny_entry_encode_write(const ny_request_id *request, const ny_row_errors *refusals, const ny_batch *batch,
                               ny_buffer *body);
enum { NY_ENTRY_STAGING_BYTES = 16 };
void ny_entry_encode_staging(ny_staging staging, ny_buffer *body); /* Makes a write's body that of NY_ENTRY_STAGE. */

typedef struct {
    ny_entry_kind kind;
    uint32_t flags;
    ny_timestamp timestamp;
    ny_request_id request;     /* NY_ENTRY_HAS_REQUEST. */
    ny_row_errors refusals;    /* NY_ENTRY_HAS_REFUSALS. */
    ny_batch batch;            /* If it has one. Its cells are borrowed from the body. */
    const ny_schema *schema;   /* NY_ENTRY_SCHEMA. */
    ny_timestamp horizon;      /* NY_ENTRY_HORIZON and NY_ENTRY_FORGET. */
    ny_membership *membership; /* NY_ENTRY_MEMBERSHIP. */
    ny_staging staging;        /* NY_ENTRY_STAGE. A step has just the id. */
    ny_timestamp committed_at; /* NY_ENTRY_COMMIT. */
} ny_entry;

/* These take untrusted, 8-byte aligned bytes. Call ny_entry_free whatever they return. */
NY_MUST_USE ny_code ny_entry_decode(ny_slice payload, ny_entry *out, ny_status *status);
NY_MUST_USE ny_code ny_entry_decode_parts(const ny_entry_head *head, ny_slice body, ny_entry *out, ny_status *status);
/* Only the kind, the flags and the timestamp. */
NY_MUST_USE ny_code ny_entry_decode_head(const ny_entry_head *head, ny_entry *out, ny_status *status);
void ny_entry_free(ny_entry *entry);

/* Whether an entry read from disk can follow one stamped `previous` in a tablet that has `schema`. */
NY_MUST_USE ny_code ny_entry_check(const ny_entry *entry, ny_timestamp previous, const ny_schema *schema,
                                   ny_status *status);
