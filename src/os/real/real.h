/* The parts of the real machine. */
#pragma once

#include "os/backend.h"

extern const ny_file_methods ny_real_files;
ny_pool *ny_real_create_pool(ny_os *os, const char *name, unsigned threads_max);
ny_pool *ny_real_create_loop(ny_os *os, const char *name);
struct uv_loop_s *ny_real_uv_loop(ny_pool *loop); /* On the loop's own thread. */

enum { NY_REAL_TASKS_PER_TURN = 16, NY_THREAD_NAME_BYTES = 16 };

/* Starts a thread that leaves signals to the application's threads. Returns 0 or an errno. */
int ny_real_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *context);
/* Like a failed allocation, the lack of a first thread ends the process; the log restores the state. */
__attribute__((noreturn)) void ny_real_give_up(const char *what, int error);
