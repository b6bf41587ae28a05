/* Locks, for tasks that share one thread: a task that finds one taken lets the others run. Some tasks do so even when
 * it is free, or as they let go of it, which mixes them as finely as real threads are mixed. */
#include <pthread.h>

#include "world.h"

static void maybe_preempt(void) {
    world *self = current_world();
    if (!self || self->preemption_odds == 0 || pick(self, self->preemption_odds) != 0) return;
    uint64_t micros_max = chance(self, 95) ? 200 : chance(self, 95) || self->never_freezes ? 20 * MILLISECOND : SECOND;
    (void)ny_sim_preempt(pick_scale(self, 1, micros_max));
}

static void back_off(uint64_t *waited_micros) {
    uint64_t micros = NY_MIN(1 + *waited_micros / 4, 10 * MILLISECOND);
    *waited_micros += micros;
    if (*waited_micros > 100 * SECOND || !ny_sim_preempt(micros)) world_fail("a lock is never let go");
}

int WRAPPED(pthread_mutex_lock)(pthread_mutex_t *mutex) {
    maybe_preempt();
    for (uint64_t waited = 0; pthread_mutex_trylock(mutex) != 0;) back_off(&waited);
    return 0;
}

int REAL(pthread_mutex_unlock)(pthread_mutex_t *mutex);
int WRAPPED(pthread_mutex_unlock)(pthread_mutex_t *mutex) {
    int error = REAL(pthread_mutex_unlock)(mutex);
    maybe_preempt();
    return error;
}

int WRAPPED(pthread_rwlock_rdlock)(pthread_rwlock_t *lock) {
    maybe_preempt();
    for (uint64_t waited = 0; pthread_rwlock_tryrdlock(lock) != 0;) back_off(&waited);
    return 0;
}

int WRAPPED(pthread_rwlock_wrlock)(pthread_rwlock_t *lock) {
    maybe_preempt();
    for (uint64_t waited = 0; pthread_rwlock_trywrlock(lock) != 0;) back_off(&waited);
    return 0;
}
