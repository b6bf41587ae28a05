#include "cli/interrupt.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

#include "os/lock.h"

static const int caught_signals[] = {SIGINT, SIGTERM};

static atomic_bool interrupted, final, stopping;
static sem_t wake;
static pthread_t notifier;
static ny_mutex handler_mutex = PTHREAD_MUTEX_INITIALIZER;
static void (*current_handler)(void *context);
static void *current_context;

static void on_signal(int number) {
    int saved_errno = errno;
    if (number == SIGTERM) atomic_store(&final, true);
    if (atomic_exchange(&interrupted, true)) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
    sem_post(&wake);
    errno = saved_errno;
}

/* A signal handler may not take locks, so this thread calls the handler for it. */
static void *notify_until_stopped(void *unused) {
    while (!atomic_load(&stopping)) {
        if (sem_wait(&wake) != 0) continue;
        ny_mutex_lock(&handler_mutex);
        if (current_handler && atomic_load(&interrupted)) current_handler(current_context);
        ny_mutex_unlock(&handler_mutex);
    }
    return unused;
}

void ny_interrupt_start(void) {
    NY_ASSERT(sem_init(&wake, 0, 0) == 0);
    NY_ASSERT(pthread_create(&notifier, NULL, notify_until_stopped, NULL) == 0);
    for (size_t i = 0; i < NY_COUNT(caught_signals); i++) {
        struct sigaction inherited, action = {.sa_handler = on_signal};
        /* A shell starts background jobs with SIGINT ignored, and they keep it so. */
        if (sigaction(caught_signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(caught_signals[i], &action, NULL);
    }
}

void ny_interrupt_stop(void) {
    atomic_store(&stopping, true);
    sem_post(&wake);
    NY_ASSERT(pthread_join(notifier, NULL) == 0);
}

atomic_bool *ny_interrupt_flag(void) {
    return &interrupted;
}

bool ny_interrupt_is_final(void) {
    return atomic_load(&final);
}

/* In steps, since the signal may go to another thread. */
bool ny_interrupt_wait(uint64_t duration_ms) {
    enum { STEP_MS = 100 };
    for (uint64_t waited_ms = 0; waited_ms < duration_ms && !atomic_load(&interrupted); waited_ms += STEP_MS)
        (void)nanosleep(&(struct timespec){.tv_nsec = STEP_MS * 1000000L}, NULL);
    return !atomic_load(&interrupted);
}

void ny_interrupt_notify(void (*handler)(void *context), void *context) {
    ny_mutex_lock(&handler_mutex);
    current_handler = handler;
    current_context = context;
    ny_mutex_unlock(&handler_mutex);
}
