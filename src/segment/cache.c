/* Eviction follows S3-FIFO. New entries wait in a short queue, and most leave from there, so that a large scan does not
 * displace what is in steady use. Those that are hit meanwhile, or are wanted again soon after leaving, join the proven
 * queue, where each hit buys another turn. */
#include "segment/cache_entry.h"

#include "os/file.h"
#include "os/lock.h"

enum {
    HITS_MAX = NY_CACHE_HITS_MAX,
    FILLED = NY_CACHE_FILLED,
    ONE_PIN = 8,
    /* One hit proves nothing: two threads of a scan share the page where their parts meet. */
    HITS_TO_PROVE = 2,
    VICTIMS_PER_LOCK = 16,
    EARLY_PARTS_OF_LIMIT = 16,
};

typedef struct {
    ny_cache_entry *oldest, *newest;
    size_t count, cost;
} queue;

struct ny_cache_pool {
    atomic_size_t limit;
    void (*release)(void *contents);
    atomic_size_t used; /* Written under the lock. */
    ny_mutex lock;
    ny_rwlock glances; /* Eviction holds it for writing, inside the lock. */
    queue waiting, proven;
    uint64_t evicted_cost; /* The clock of `evicted_at`. */
};

struct ny_cache {
    ny_cache_pool memory, files;
    atomic_size_t early_bytes;
};

static void close_file(void *file) {
    ny_file_close(file);
}

ny_cache *ny_cache_create(size_t limit_bytes) {
    ny_cache *cache = NY_NEW(ny_cache);
    cache->memory.limit = limit_bytes;
    cache->memory.release = free;
    cache->files.limit = NY_CACHE_OPEN_FILES_MAX;
    cache->files.release = close_file;
    ny_mutex_init(&cache->memory.lock);
    ny_mutex_init(&cache->files.lock);
    ny_rwlock_init(&cache->memory.glances);
    ny_rwlock_init(&cache->files.glances);
    return cache;
}

void ny_cache_free(ny_cache *cache) {
    if (!cache) return;
    NY_ASSERT(cache->memory.used == 0 && cache->files.used == 0 && cache->early_bytes == 0);
    ny_mutex_destroy(&cache->memory.lock);
    ny_mutex_destroy(&cache->files.lock);
    ny_rwlock_destroy(&cache->memory.glances);
    ny_rwlock_destroy(&cache->files.glances);
    free(cache);
}

size_t ny_cache_used_bytes(const ny_cache *cache) {
    return atomic_load(&cache->memory.used);
}

ny_cache_pool *ny_cache_memory(ny_cache *cache) {
    return &cache->memory;
}

ny_cache_pool *ny_cache_files(ny_cache *cache) {
    return &cache->files;
}

static void enqueue(ny_cache_pool *pool, ny_cache_entry *entry, bool is_proven) {
    queue *to = is_proven ? &pool->proven : &pool->waiting;
    entry->is_proven = is_proven;
    entry->older = to->newest;
    entry->newer = NULL;
    *(to->newest ? &to->newest->newer : &to->oldest) = entry;
    to->newest = entry;
    to->count++;
    to->cost += entry->cost;
}

static void dequeue(ny_cache_pool *pool, ny_cache_entry *entry) {
    queue *from = entry->is_proven ? &pool->proven : &pool->waiting;
    *(entry->older ? &entry->older->newer : &from->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &from->newest) = entry->older;
    from->count--;
    from->cost -= entry->cost;
}

/* The entry's state is already zero. Returns its contents, to be released outside the lock. */
static void *retire(ny_cache_pool *pool, ny_cache_entry *entry) {
    dequeue(pool, entry);
    atomic_fetch_sub(&pool->used, entry->cost);
    if (entry->parent) atomic_fetch_sub(&entry->parent->state, ONE_PIN);
    return entry->contents;
}

/* Returns NULL when everything is pinned. */
static void *evict_one(ny_cache_pool *pool) {
    size_t pinned_in_a_row = 0, patience = (HITS_MAX + 1) * (pool->waiting.count + pool->proven.count);
    for (size_t step = 0;; step++) {
        bool proven_has_hope = pinned_in_a_row < pool->proven.count;
        bool takes_waiting = pool->waiting.count && (pool->waiting.cost > pool->limit / 4 || !proven_has_hope);
        if (!takes_waiting && !proven_has_hope) return NULL;
        ny_cache_entry *entry = takes_waiting ? pool->waiting.oldest : pool->proven.oldest;
        unsigned state = atomic_load(&entry->state), hits = state & HITS_MAX;
        bool is_spared = hits >= (takes_waiting ? HITS_TO_PROVE : 1) && step < patience;
        if (state < ONE_PIN && !is_spared && atomic_compare_exchange_strong(&entry->state, &state, 0)) {
            entry->evicted_at = pool->evicted_cost += entry->cost;
            return retire(pool, entry);
        }
        if (state >= ONE_PIN) {
            pinned_in_a_row++;
        } else {
            pinned_in_a_row = 0;
            if (hits) atomic_fetch_sub(&entry->state, 1);
        }
        dequeue(pool, entry);
        enqueue(pool, entry, true);
    }
}

static void trim(ny_cache_pool *pool) {
    for (bool can_evict = true; can_evict && atomic_load(&pool->used) > pool->limit;) {
        void *victims[VICTIMS_PER_LOCK];
        size_t count = 0;
        ny_mutex_lock(&pool->lock);
        ny_rwlock_write(&pool->glances);
        while (can_evict && count < VICTIMS_PER_LOCK && atomic_load(&pool->used) > pool->limit) {
            victims[count] = evict_one(pool);
            can_evict = victims[count] != NULL;
            count += can_evict;
        }
        ny_rwlock_unlock(&pool->glances);
        ny_mutex_unlock(&pool->lock);
        for (size_t i = 0; i < count; i++) pool->release(victims[i]);
    }
}

size_t ny_cache_limit_bytes(const ny_cache *cache) {
    return atomic_load(&cache->memory.limit);
}

void ny_cache_set_limit(ny_cache *cache, size_t limit_bytes) {
    if (ny_cache_limit_bytes(cache) == limit_bytes) return;
    atomic_store(&cache->memory.limit, limit_bytes);
    trim(&cache->memory);
}

void *ny_cache_pin(ny_cache_entry *entry) {
    unsigned state = atomic_load_explicit(&entry->state, memory_order_relaxed);
    while (state & FILLED)
        if (atomic_compare_exchange_weak(&entry->state, &state, state + ONE_PIN + ((state & HITS_MAX) < HITS_MAX)))
            return entry->contents;
    return NULL;
}

void ny_cache_unpin(ny_cache_entry *entry) {
    if (!entry) return;
    ny_cache_pool *pool = entry->pool; /* Once unpinned, the entry may go with its owner. */
    if (atomic_fetch_sub(&entry->state, ONE_PIN) < 2 * ONE_PIN) trim(pool);
}

void ny_cache_begin_glance(ny_cache *cache) {
    ny_rwlock_read(&cache->memory.glances);
}

void ny_cache_end_glance(ny_cache *cache) {
    ny_rwlock_unlock(&cache->memory.glances);
}

void *ny_cache_fill(ny_cache_pool *pool, ny_cache_entry *entry, ny_cache_entry *parent, void *contents, size_t cost) {
    ny_mutex_lock(&pool->lock);
    void *earlier = ny_cache_pin(entry);
    if (!earlier) {
        entry->contents = contents;
        entry->pool = pool;
        entry->parent = parent;
        entry->cost = cost;
        if (parent) atomic_fetch_add(&parent->state, ONE_PIN);
        enqueue(pool, entry, entry->evicted_at && pool->evicted_cost - entry->evicted_at < pool->limit / 4 * 3);
        atomic_fetch_add(&pool->used, cost);
        atomic_store(&entry->state, FILLED + ONE_PIN);
    }
    ny_mutex_unlock(&pool->lock);
    if (earlier) pool->release(contents);
    else trim(pool);
    return earlier ? earlier : contents;
}

void ny_cache_drop(ny_cache_pool *pool, ny_cache_entry *entry) {
    ny_mutex_lock(&pool->lock);
    unsigned state = atomic_exchange(&entry->state, 0);
    NY_ASSERT(state < ONE_PIN);
    void *contents = state & FILLED ? retire(pool, entry) : NULL;
    ny_mutex_unlock(&pool->lock);
    if (contents) pool->release(contents);
}

bool ny_cache_allow_early_pin(ny_cache *cache, size_t bytes) {
    if (atomic_fetch_add(&cache->early_bytes, bytes) + bytes <= cache->memory.limit / EARLY_PARTS_OF_LIMIT) return true;
    ny_cache_end_early_pin(cache, bytes);
    return false;
}

void ny_cache_end_early_pin(ny_cache *cache, size_t bytes) {
    atomic_fetch_sub(&cache->early_bytes, bytes);
}
