/* What the real and the simulated machine each provide. Private to this folder. */
#pragma once

#include "os/file.h"
#include "os/wait.h"

/* Each returns 0 or an errno; file.c turns that into a message. */
typedef struct {
    int (*open)(ny_os *os, const char *path, ny_file_mode mode, ny_file *file);
    void (*close)(ny_file *file);
    int (*size)(ny_file *file, uint64_t *size_bytes);
    int (*read)(ny_file *file, uint64_t offset, uint8_t *bytes, size_t size,
                size_t *found); /* Short only at the end. */
    int (*write)(ny_file *file, uint64_t offset, const ny_slice *parts, size_t part_count);
    int (*resize)(ny_file *file, uint64_t size_bytes);
    int (*sync)(ny_file *file);
    int (*lock)(ny_file *file, long *holder); /* EAGAIN if it is held. */
    int (*rename)(ny_os *os, const char *from, const char *to);
    int (*remove)(ny_os *os, const char *path);
    int (*create_directory)(ny_os *os, const char *path);
    int (*list_directory)(ny_os *os, const char *path, ny_names *names);
    int (*sync_directory)(ny_os *os, const char *path);
    int (*free_bytes)(ny_os *os, const char *path, uint64_t *free_bytes);
    int (*volume_bytes)(ny_os *os, const char *path, uint64_t *size_bytes);
    void (*bypass_cache)(ny_file *file); /* May be NULL, as may the next. */
    void (*evict)(ny_file *file, uint64_t offset, uint64_t size);
} ny_file_methods;

struct ny_file {
    ny_os *os;
    char *path;
    int descriptor; /* Real, as is the next. */
    bool is_direct;
    struct ny_sim_node *node; /* Simulated, as is the next. */
    bool writable;
};

typedef struct {
    ny_task_fn *run;
    void *context;
} ny_task;

/* First in, first out; all zeros is empty. Release with free(list.items). */
typedef struct {
    ny_task *items;
    size_t first, count, capacity;
} ny_task_list;
void ny_task_list_push(ny_task_list *list, ny_task task);
ny_task ny_task_list_pop(ny_task_list *list);

/* The first member of whatever runs tasks: worker threads, an event loop's thread, or the simulator. */
struct ny_pool {
    ny_os *os;
    bool may_wait;           /* Its tasks. */
    unsigned tasks_per_turn; /* How many a queue may run before it lets other work in. */
    void (*post)(ny_pool *pool, ny_task task);
    void (*free)(ny_pool *pool);
    void (*widen)(ny_pool *pool, unsigned thread_count);
    /* Loops only: call ny_timer_fire once the monotonic clock reaches the deadline. */
    void (*start_timer)(ny_pool *pool, ny_timer *timer, uint64_t deadline_micros);
};

ny_pool *ny_queue_pool(ny_queue *queue);

struct ny_timer {
    ny_queue *loop;
    ny_task task;
    uint64_t deadline_micros; /* 0 when it is not started. The backend's lock guards it. */
};
void ny_timer_fire(ny_timer *timer);

/* The timers that are started. A loop has only a few. */
typedef NY_ARRAY(ny_timer *) ny_timer_set;
void ny_timer_set_start(ny_timer_set *set, ny_timer *timer, uint64_t deadline_micros);
uint64_t ny_timer_set_next_deadline(const ny_timer_set *set);            /* UINT64_MAX if it is empty. */
ny_timer *ny_timer_set_take_due(ny_timer_set *set, uint64_t now_micros); /* NULL if none is due. */

struct ny_os {
    const ny_file_methods *files;
    unsigned core_count;
    size_t memory_bytes;
    int64_t (*wall_micros)(ny_os *os);
    uint64_t (*monotonic_micros)(ny_os *os);
    void (*random_bytes)(ny_os *os, void *bytes, size_t size);
    ny_pool *(*create_pool)(ny_os *os, const char *name, unsigned threads_max);
    ny_pool *(*create_loop)(ny_os *os, const char *name);
    void (*wait)(ny_condition *condition, ny_mutex *mutex);
    void (*wake)(ny_condition *condition); /* NULL if waiters use the native condition. */
};
