/* A slow sync suspends its task, which may hold the log's lock on its space. One that wants it lets the others run. */
#include "os/lock.h"
#include "os/simulated.h"

int lock_or_yield(pthread_mutex_t *mutex) __asm__("__wrap_pthread_mutex_lock");

int lock_or_yield(pthread_mutex_t *mutex) {
    while (pthread_mutex_trylock(mutex) != 0) NY_ASSERT(ny_sim_preempt(1000));
    return 0;
}
