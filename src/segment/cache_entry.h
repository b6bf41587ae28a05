/* The cache as segments see it. An entry is a place for one thing, and lies within its owner: a page's in its stream's
 * index, an index's in the footer, the footer's in the segment. So a hit is one atomic operation on a known address,
 * with no hashing and no lock. A filled entry pins its parent, which therefore leaves only after its children. */
#pragma once

#include <stdatomic.h>

#include "segment/cache.h"

typedef struct ny_cache_pool ny_cache_pool;

enum { NY_CACHE_HITS_MAX = 3, NY_CACHE_FILLED = 4 }; /* The low bits of an entry's state. Its pins come above. */

/* All zeros is empty. */
struct ny_cache_entry {
    atomic_uint state;
    atomic_bool has_passed; /* A page has been read without being kept. */
    bool is_proven;         /* This and all after `contents` are under the pool's lock. */
    void *contents;         /* Readable while pinned, or during a glance. */
    ny_cache_pool *pool;
    ny_cache_entry *parent, *older, *newer;
    size_t cost;
    uint64_t evicted_at;
};

ny_cache_pool *ny_cache_memory(ny_cache *cache); /* Holds allocations, which cost their bytes. */
ny_cache_pool *ny_cache_files(ny_cache *cache);  /* Holds ny_files, which cost 1. */

void *ny_cache_pin(ny_cache_entry *entry); /* Returns the contents, or NULL without pinning. */
/* Takes `contents` and pins the entry. Returns what it holds, which is another thread's if that one was first. The
 * caller has pinned `parent`, which may be NULL. */
void *ny_cache_fill(ny_cache_pool *pool, ny_cache_entry *entry, ny_cache_entry *parent, void *contents, size_t cost);
void ny_cache_drop(ny_cache_pool *pool, ny_cache_entry *entry); /* Empties an entry that nothing pins. */

/* Nothing is evicted during a glance, which so spares a reader of many entries the pinning of each. It is brief: the
 * thread takes no other lock meanwhile, and neither fills nor unpins. */
void ny_cache_begin_glance(ny_cache *cache);
void ny_cache_end_glance(ny_cache *cache);
/* The contents, until the glance ends, or NULL. It counts as a hit. */
static inline void *ny_cache_glance_at(ny_cache_entry *entry) {
    unsigned state = atomic_load_explicit(&entry->state, memory_order_acquire);
    if (!(state & NY_CACHE_FILLED)) return NULL;
    if ((state & NY_CACHE_HITS_MAX) < NY_CACHE_HITS_MAX) atomic_compare_exchange_weak(&entry->state, &state, state + 1);
    return entry->contents;
}

/* Pages that are pinned before they are needed may take a sixteenth of the limit in all. The first is false beyond. */
bool ny_cache_allow_early_pin(ny_cache *cache, size_t bytes);
void ny_cache_end_early_pin(ny_cache *cache, size_t bytes);
