#include "keyboard.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* Only the main thread writes these, but for `is_pressed`. */
static struct {
    pid_t process; /* The one whose watcher runs. A forked child starts its own. */
    struct sigaction replaced;
    sem_t wake;
    atomic_bool is_pressed;
    pthread_mutex_t mutex; /* Keeps `innermost` and the calls around it alive while the watcher interrupts them. */
    call *innermost;
} keyboard;

static void on_signal(int number, siginfo_t *information, void *context) {
    int saved_errno = errno;
    if (keyboard.replaced.sa_flags & SA_SIGINFO) keyboard.replaced.sa_sigaction(number, information, context);
    else keyboard.replaced.sa_handler(number);
    atomic_store(&keyboard.is_pressed, true);
    sem_post(&keyboard.wake);
    errno = saved_errno;
}

static void *run_watcher(void *unused) {
    for (;;) {
        if (sem_wait(&keyboard.wake) != 0) continue;
        pthread_mutex_lock(&keyboard.mutex);
        if (atomic_exchange(&keyboard.is_pressed, false))
            for (call *each = keyboard.innermost; each; each = each->outer) handle_interrupt(each->handle);
        pthread_mutex_unlock(&keyboard.mutex);
    }
    return unused;
}

static bool start_watcher(pid_t process) {
    keyboard.innermost = NULL;
    sem_init(&keyboard.wake, 0, 0);
    pthread_mutex_init(&keyboard.mutex, NULL);
    sigset_t every_signal, before;
    sigfillset(&every_signal);
    pthread_sigmask(SIG_SETMASK, &every_signal, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run_watcher, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started) return false;
    pthread_detach(thread);
    keyboard.process = process;
    return true;
}

static bool install_handler(void) {
    struct sigaction current;
    if (sigaction(SIGINT, NULL, &current) != 0) return false;
    if (current.sa_handler == SIG_IGN || current.sa_handler == SIG_DFL) return false;
    if (current.sa_sigaction != on_signal) keyboard.replaced = current;
    atomic_store(&keyboard.is_pressed, false);
    current.sa_sigaction = on_signal;
    current.sa_flags |= SA_SIGINFO;
    return sigaction(SIGINT, &current, NULL) == 0;
}

/* Python code that feeds a write may have set a handler of its own meanwhile, which then stays. */
static void remove_handler(void) {
    struct sigaction found;
    if (sigaction(SIGINT, &keyboard.replaced, &found) == 0 && found.sa_sigaction != on_signal)
        sigaction(SIGINT, &found, NULL);
}

void keyboard_watch(call *running) {
    pid_t process = getpid();
    if (gettid() != process) return;
    if (keyboard.process != process && !start_watcher(process)) return;
    pthread_mutex_lock(&keyboard.mutex);
    running->is_watched = keyboard.innermost || install_handler();
    if (running->is_watched) {
        running->outer = keyboard.innermost;
        keyboard.innermost = running;
    }
    pthread_mutex_unlock(&keyboard.mutex);
}

void keyboard_unwatch(call *running) {
    if (!running->is_watched) return;
    pthread_mutex_lock(&keyboard.mutex);
    keyboard.innermost = running->outer;
    if (!keyboard.innermost) remove_handler();
    pthread_mutex_unlock(&keyboard.mutex);
}
