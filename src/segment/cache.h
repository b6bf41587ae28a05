/* The bounded cache of encoded pages, indexes and blobs that all segments of a node share. Any thread may call. */
#pragma once

#include "base/common.h"

typedef struct ny_cache ny_cache;
typedef struct ny_cache_entry ny_cache_entry;

enum { NY_CACHE_OPEN_FILES_MAX = 256 }; /* Besides those being read at the moment. */

/* Only pinned entries can hold it above `limit_bytes`. */
ny_cache *ny_cache_create(size_t limit_bytes);
void ny_cache_free(ny_cache *cache);                          /* Accepts NULL. Every segment is closed. */
void ny_cache_set_limit(ny_cache *cache, size_t limit_bytes); /* Evicts at once. Cheap if it is the same. */
size_t ny_cache_limit_bytes(const ny_cache *cache);
size_t ny_cache_used_bytes(const ny_cache *cache);
void ny_cache_unpin(ny_cache_entry *entry); /* Accepts NULL. */

/* For an event loop. While set, this thread's reads that miss the cache fail with NY_SERVICE_UNAVAILABLE. */
void ny_cache_forbid_misses(bool is_forbidden);
