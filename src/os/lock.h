/* Locks for short critical sections. Nothing waits for a disk or for another task while it holds one. */
#pragma once

#include <pthread.h>

#include "base/common.h"

typedef pthread_mutex_t ny_mutex;
static inline void ny_mutex_init(ny_mutex *mutex) {
    NY_ASSERT(pthread_mutex_init(mutex, NULL) == 0);
}
static inline void ny_mutex_destroy(ny_mutex *mutex) {
    NY_ASSERT(pthread_mutex_destroy(mutex) == 0);
}
static inline void ny_mutex_lock(ny_mutex *mutex) {
    NY_ASSERT(pthread_mutex_lock(mutex) == 0);
}
static inline void ny_mutex_unlock(ny_mutex *mutex) {
    NY_ASSERT(pthread_mutex_unlock(mutex) == 0);
}

/* A waiting writer goes before new readers, so a thread must not take the read side twice. */
typedef pthread_rwlock_t ny_rwlock;
static inline void ny_rwlock_init(ny_rwlock *lock) {
    pthread_rwlockattr_t attributes;
    NY_ASSERT(pthread_rwlockattr_init(&attributes) == 0);
    NY_ASSERT(pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP) == 0);
    NY_ASSERT(pthread_rwlock_init(lock, &attributes) == 0);
    NY_ASSERT(pthread_rwlockattr_destroy(&attributes) == 0);
}
static inline void ny_rwlock_destroy(ny_rwlock *lock) {
    NY_ASSERT(pthread_rwlock_destroy(lock) == 0);
}
static inline void ny_rwlock_read(ny_rwlock *lock) {
    NY_ASSERT(pthread_rwlock_rdlock(lock) == 0);
}
static inline void ny_rwlock_write(ny_rwlock *lock) {
    NY_ASSERT(pthread_rwlock_wrlock(lock) == 0);
}
static inline void ny_rwlock_unlock(ny_rwlock *lock) {
    NY_ASSERT(pthread_rwlock_unlock(lock) == 0);
}
