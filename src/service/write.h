/* TabletServerService.Write. */
#pragma once

#include "proto/tserver.pb-c.h"
#include "rpc/inspect.h"
#include "service/permit.h"

extern const ny_service ny_write_service;

/* The method apart from its transport, so that it also runs on the simulated machine. */

typedef struct {
    const Kudu__Tserver__WriteRequestPB *request;
    const Kudu__Rpc__RequestIdPB *id; /* Or NULL. */
    uint64_t deadline_micros;         /* Monotonic; UINT64_MAX if it has none. */
    ny_arena *arena;
    /* One of these ends the call, on any thread. Until then, all of the above is borrowed. */
    void (*reply)(void *context, const Kudu__Tserver__WriteResponsePB *reply);
    void (*fail)(void *context, ny_rpc_error error, const char *why);
    void *context;
    uint64_t client;
    void (*forget_request)(void *context); /* Or NULL. Called when `request` and `id` are needed no more. */
    ny_call_timing *timing;                /* Or NULL. */
    ny_permit permit;
    const char *user; /* Who must own the transaction, if the request names one. */
} ny_write_call;

/* `service` is the context that ny_write_service started. For a worker, not an event loop. */
void ny_write_service_run(void *service, ny_write_call call);
