#include "os/thread.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

uint32_t ny_thread_id(void) {
    static _Thread_local uint32_t id;
    if (id == 0) id = (uint32_t)gettid();
    return id;
}

ny_thread_label ny_thread_describe(void) {
    ny_thread_label label = {.id = ny_thread_id()};
    (void)pthread_getname_np(pthread_self(), label.name, sizeof label.name);
    return label;
}

uint64_t ny_thread_cpu_micros(void) {
    struct timespec time = {0};
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

void ny_thread_yield(void) {
    (void)sched_yield();
}
