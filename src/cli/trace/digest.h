/* Finds the slowest write in a trace, and what each server that took part spent on it. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/id.h"

/* A write at its leader, or its entry at a follower. */
typedef struct {
    const char *server;
    ny_id tablet_id;
    uint64_t index, micros;
    bool is_call;
    char *stages;
} ny_passage;

/* All zeros is empty. */
typedef struct {
    NY_ARRAY(ny_passage) passages;
    ny_buffer stages; /* Of the one that is being read. */
    uint64_t start_micros, stage_start_micros;
} ny_digest;

void ny_digest_add(ny_digest *digest, const char *server, const json_t *event); /* In order. Keeps `server`. */
void ny_digest_put(ny_buffer *out, const ny_digest *digest);                    /* Nothing if there was no write. */
void ny_digest_free(ny_digest *digest);
