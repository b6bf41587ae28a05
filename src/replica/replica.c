/* The path of an entry: propose, log, commit, apply. */
#include "replica/internal.h"
#include "runtime/log.h"

const ny_status *ny_replica_fail(ny_replica *replica, const ny_status *cause) {
    ny_mutex_lock(&replica->mutex);
    bool is_first = !replica->failure;
    if (is_first) replica->failure = ny_memdup(cause, sizeof *cause);
    const ny_status *failure = replica->failure;
    ny_condition_wake_all(&replica->progress);
    ny_mutex_unlock(&replica->mutex);
    if (is_first) ny_log(NY_LOG_ERROR, "tablet %s has failed: %s", replica->path, cause->message);
    return failure;
}

static ny_code health_locked(const ny_replica *replica, ny_status *status) {
    if (!replica->failure) return NY_OK;
    *status = *replica->failure;
    return status->code;
}

ny_code ny_replica_health(ny_replica *replica, ny_status *status) {
    ny_mutex_lock(&replica->mutex);
    ny_code code = health_locked(replica, status);
    ny_mutex_unlock(&replica->mutex);
    return code;
}

uint64_t ny_replica_raft_id(const ny_replica *replica) {
    return replica->raft_id;
}

ny_tablet *ny_replica_tablet(const ny_replica *replica) {
    return replica->tablet;
}

uint32_t ny_replica_schema_version(ny_replica *replica) {
    ny_mutex_lock(&replica->mutex);
    uint32_t version = replica->schema_version;
    ny_mutex_unlock(&replica->mutex);
    return version;
}

void ny_replica_note_durable(ny_replica_env *env, ny_timestamp timestamp) {
    ny_timestamp seen = atomic_load(&env->durable_timestamp);
    while (seen < timestamp && !atomic_compare_exchange_weak(&env->durable_timestamp, &seen, timestamp)) continue;
}

ny_code ny_replica_apply(ny_replica *replica, ny_log_position position, const ny_entry *entry, ny_outcome *outcome,
                         ny_status *status) {
    ny_code code = NY_OK;
    outcome->reply.timestamp = position.timestamp;
    switch (entry->kind) {
    case NY_ENTRY_WRITE: code = ny_replica_apply_write(replica, position, entry, outcome, status); break;
    case NY_ENTRY_SCHEMA: ny_tablet_apply_schema(replica->tablet, position, entry->schema); break;
    case NY_ENTRY_HORIZON: ny_tablet_apply_horizon(replica->tablet, position, entry->horizon); break;
    case NY_ENTRY_NOOP: ny_tablet_apply_noop(replica->tablet, position); break;
    }
    ny_replica_expire_replies(replica, position.timestamp);
    return code;
}

static void apply_proposal(ny_replica *replica, ny_proposal *proposal) {
    ny_status status;
    ny_entry entry;
    ny_log_position position = {proposal->index, proposal->term, proposal->timestamp};
    ny_code code = ny_entry_decode_body(proposal->kind, proposal->flags, proposal->timestamp,
                                        ny_buffer_slice(&proposal->body), &entry, &status);
    if (code == NY_OK) code = ny_replica_apply(replica, position, &entry, &proposal->outcome, &status);
    ny_entry_free(&entry);
    if (code == NY_OK) ny_replica_note_durable(replica->env, proposal->timestamp);
    else proposal->failure = ny_replica_fail(replica, &status);
}

static bool has_entry_below(const ny_replica *replica, ny_timestamp bound) {
    return replica->oldest && replica->oldest->timestamp < bound && !NY_PLANTED("read_too_early");
}

static ny_replica_waiter *take_ready_waiters(ny_replica *replica) {
    ny_replica_waiter *ready = NULL;
    for (ny_replica_waiter **link = &replica->waiters, *waiter; (waiter = *link);) {
        if (has_entry_below(replica, waiter->bound)) {
            link = &waiter->next;
            continue;
        }
        *link = waiter->next;
        waiter->next = ready;
        ready = waiter;
    }
    return ready;
}

static void wake_waiters(ny_replica_waiter *waiter) {
    while (waiter) {
        ny_replica_waiter *next = waiter->next;
        waiter->wake(waiter->context);
        waiter = next;
    }
}

/* On the apply queue, once for each proposal and in their order, when the log is done with it. */
static void commit_and_apply(ny_proposal *proposal) {
    ny_replica *replica = proposal->replica;
    ny_mutex_lock(&replica->mutex);
    NY_ASSERT(replica->oldest == proposal);
    proposal->failure = replica->failure;
    if (!proposal->failure) {
        ny_raft_ready ready;
        ny_raft_persisted(replica->raft, proposal->ready_number);
        ny_raft_take_ready(replica->raft, &ready);
        NY_ASSERT(ready.commit_index == proposal->index); /* A sole voter is its own majority. */
        replica->commit_index = ready.commit_index;
    }
    ny_mutex_unlock(&replica->mutex);

    if (!proposal->failure) apply_proposal(replica, proposal);
    ny_buffer_free(&proposal->body);

    ny_mutex_lock(&replica->mutex);
    if (!proposal->failure) ny_raft_applied(replica->raft, proposal->index);
    replica->oldest = proposal->next;
    if (!replica->oldest) replica->newest = NULL;
    ny_replica_waiter *ready_waiters = take_ready_waiters(replica);
    ny_condition_wake_all(&replica->progress);
    ny_mutex_unlock(&replica->mutex);
    ny_replica_answer_retries(proposal);
    wake_waiters(ready_waiters);
    proposal->done(proposal);
}

static void apply_what_is_ready(ny_replica *replica) {
    for (;;) {
        ny_mutex_lock(&replica->mutex);
        ny_proposal *oldest = replica->oldest;
        ny_mutex_unlock(&replica->mutex);
        if (!oldest || !oldest->is_logged || oldest->is_held) return;
        oldest->is_held = oldest->hold && oldest->hold(oldest);
        if (!oldest->is_held) commit_and_apply(oldest);
    }
}

static void note_logged(void *context) {
    ny_proposal *proposal = context;
    proposal->is_logged = true;
    apply_what_is_ready(proposal->replica);
}

static void end_hold(void *context) {
    ny_proposal *proposal = context;
    proposal->is_held = false;
    proposal->hold = NULL;
    apply_what_is_ready(proposal->replica);
}

void ny_replica_resume(ny_proposal *held) {
    ny_queue_post(held->replica->queue, end_hold, held);
}

static void on_logged(void *context, const ny_status *failure) {
    ny_proposal *proposal = context;
    if (failure) ny_replica_fail(proposal->replica, failure);
    ny_queue_post(proposal->replica->queue, note_logged, proposal);
}

/* Gives the entry that Raft has just appended its timestamp and its payload, and sends it to the log. */
static void log_newest_entry(ny_replica *replica, ny_proposal *proposal) {
    ny_raft_ready ready;
    ny_raft_take_ready(replica->raft, &ready);
    NY_ASSERT(ready.entry_count == 1);
    proposal->replica = replica;
    proposal->index = ready.entries[0].index;
    proposal->term = ready.entries[0].term;
    proposal->ready_number = ready.number;
    proposal->timestamp = ny_clock_now(&replica->env->clock);
    proposal->head = ny_entry_encode_head(proposal->kind, proposal->flags, proposal->timestamp);
    if (proposal->kind == NY_ENTRY_SCHEMA) {
        replica->schema_version = proposal->schema_version;
        replica->schema_stamp = proposal->timestamp;
    }
    *(replica->newest ? &replica->newest->next : &replica->oldest) = proposal;
    replica->newest = proposal;

    ny_wal_entry entry = {proposal->index,
                          proposal->term,
                          {proposal->head.bytes, sizeof proposal->head.bytes},
                          ny_buffer_slice(&proposal->body)};
    ny_wal_write write = {
        .group = replica->raft_id,
        .entries = &entry,
        .entry_count = 1,
        .has_hard_state = ready.vote_changed,
        .hard_state = {ready.vote.term, ready.vote.candidate, replica->commit_index},
        .reserved_bytes = proposal->reserved_bytes,
        .done = on_logged,
        .context = proposal,
    };
    ny_wal_append(replica->env->wal, &write);
}

static void free_proposal(ny_proposal *proposal) {
    free(proposal);
}

/* A replica stands for election only when it first has something to log, so that a process that only reads writes
 * nothing. Its term starts with a no-op, which needs room in the log too. */
static ny_code become_leader(ny_replica *replica, bool essential, ny_status *status) {
    ny_mutex_lock(&replica->mutex);
    ny_code code = health_locked(replica, status);
    bool leads = replica->leads;
    ny_mutex_unlock(&replica->mutex);
    if (code != NY_OK || leads) return code;

    uint64_t reserved_bytes = 0;
    code = ny_wal_reserve(replica->env->wal, sizeof(ny_entry_head), essential, &reserved_bytes, status);
    if (code != NY_OK) return code;
    ny_mutex_lock(&replica->mutex);
    leads = replica->leads;
    if (!leads) {
        replica->leads = ny_raft_campaign(replica->raft);
        NY_ASSERT(replica->leads);
        ny_proposal *noop = NY_NEW(ny_proposal);
        *noop = (ny_proposal){.kind = NY_ENTRY_NOOP, .done = free_proposal, .reserved_bytes = reserved_bytes};
        log_newest_entry(replica, noop);
    }
    ny_mutex_unlock(&replica->mutex);
    if (leads) ny_wal_unreserve(replica->env->wal, reserved_bytes);
    return NY_OK;
}

static ny_code check_schema_version(const ny_replica *replica, const ny_proposal *proposal, ny_status *status) {
    bool is_stale = (proposal->kind == NY_ENTRY_WRITE && proposal->schema_version != replica->schema_version) ||
                    (proposal->kind == NY_ENTRY_SCHEMA && proposal->schema_version <= replica->schema_version);
    if (!is_stale) return NY_OK;
    return ny_fail(status, NY_ABORTED, "tablet %s has schema version %u, and the request has %u", replica->path,
                   replica->schema_version, proposal->schema_version);
}

ny_code ny_replica_propose(ny_replica *replica, ny_proposal *proposal, ny_status *status) {
    ny_wal *wal = replica->env->wal;
    ny_code code = ny_replica_health(replica, status);
    if (code == NY_OK)
        code = ny_wal_reserve(wal, sizeof(ny_entry_head) + proposal->body.size, proposal->essential,
                              &proposal->reserved_bytes, status);
    if (code != NY_OK) return code;
    code = become_leader(replica, proposal->essential, status);

    uint64_t reserved_bytes = proposal->reserved_bytes;
    ny_mutex_lock(&replica->mutex);
    ny_repeat repeat = code == NY_OK ? ny_replica_find_repeat_locked(replica, proposal) : NY_REPEAT_NONE;
    if (code == NY_OK && repeat == NY_REPEAT_NONE) code = check_schema_version(replica, proposal, status);
    bool is_appended = code == NY_OK && repeat == NY_REPEAT_NONE;
    if (is_appended) {
        NY_ASSERT(ny_raft_propose(replica->raft));
        log_newest_entry(replica, proposal);
    }
    ny_mutex_unlock(&replica->mutex);
    if (!is_appended) ny_wal_unreserve(wal, reserved_bytes);
    if (repeat == NY_REPEAT_ANSWERED) {
        ny_buffer_free(&proposal->body);
        proposal->done(proposal);
    }
    return code;
}

ny_code ny_replica_await(ny_replica *replica, ny_timestamp snapshot, ny_status *status) {
    ny_mutex_lock(&replica->mutex);
    ny_timestamp bound = NY_MAX(snapshot, replica->schema_stamp + 1);
    while (!replica->failure && has_entry_below(replica, bound)) ny_condition_wait(&replica->progress, &replica->mutex);
    ny_code code = health_locked(replica, status);
    ny_mutex_unlock(&replica->mutex);
    return code;
}

bool ny_replica_is_ready(ny_replica *replica, ny_timestamp snapshot, ny_replica_waiter *waiter) {
    ny_mutex_lock(&replica->mutex);
    waiter->bound = NY_MAX(snapshot, replica->schema_stamp + 1);
    bool must_wait = has_entry_below(replica, waiter->bound);
    if (must_wait) {
        waiter->next = replica->waiters;
        replica->waiters = waiter;
    }
    ny_mutex_unlock(&replica->mutex);
    return !must_wait;
}
