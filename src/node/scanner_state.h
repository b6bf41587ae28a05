/* What a scanner and the registry that keeps it share. */
#pragma once

#include "node/internal.h"
#include "node/scanner.h"
#include "node/scanner_masks.h"

struct ny_scanner {
    ny_node *node;
    ny_id tablet_id;
    ny_arena arena;
    ny_scanner_facts facts;
    size_t charged_bytes;
    uint64_t client;
    ny_scan_tally *tally; /* Or NULL. */

    ny_scan *scan;
    ny_scan_reader *reader; /* Opened by the first peek. */
    int is_deleted_at;
    ny_masker *masker; /* Or NULL. */
    ny_bloom *blooms;
    uint32_t *bloom_places; /* Among the columns read: those projected, then any that only filters need. */
    uint32_t bloom_count;
    ny_vector *survivors; /* Of the filters, or taken back: each result column, then the keys. */
    ny_vector all_false;  /* IS_DELETED, outside a diff scan. */

    ny_vector *columns; /* Views. */
    ny_scanner_rows rows;
    uint64_t rows_left; /* Until the limit, counting `rows`. */
    bool is_drained, is_counted;

    /* Under the registry's mutex. */
    LIST_ENTRY(ny_scanner) link;
    char *user;
    ny_id id;
    uint32_t place;
    uint32_t call_number; /* The next that is expected. */
    uint64_t parked_micros, expires_micros;
    size_t parked_bytes; /* What it was charged when it was last parked. */
    bool is_parked, is_dismissed;
};

/* Charges a new scanner to the budget, within its client's share, and if need be expires others' idle scanners. */
NY_MUST_USE ny_code ny_scanners_admit(ny_node *node, uint64_t client, size_t bytes, ny_status *status);
bool ny_scanners_expire_idlest(ny_node *node); /* False if none has been idle for long. */
void ny_scanner_enlist(ny_scanner *scanner);
void ny_scanner_delist(ny_scanner *scanner); /* It has let go of its files. */
void ny_scanner_unregister(ny_scanner *scanner);
void ny_scanner_count_memory(ny_scanner *scanner);
