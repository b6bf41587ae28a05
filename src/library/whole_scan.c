/* A scan without a filter, which needs no query engine. The thread that asks for arrays builds them, and on a large
 * table others do too, a few arrays ahead of it. */
#include "library/read.h"
#include "os/wait.h"

enum { ROWS_PER_THREAD_MIN = 64 << 10, THREADS_MAX = 32 };
/* What a thread may hold, in the array that it builds and the one that waits. */
#define THREAD_BYTES (64 * NY_MIB)

typedef struct whole_scan whole_scan;

typedef struct {
    whole_scan *scan;
    ny_table_reader *reader;
    ny_arrow_builder builder;
    bool is_done;
} producer;

struct whole_scan {
    ny_read read;
    ny_table_scan *tablets;
    atomic_int_fast64_t rows_left; /* At most. */
    atomic_bool is_stopping;
    unsigned producer_count;
    producer *producers; /* The first is the asking thread's. */
    ny_pool *pool;       /* Runs the others, from the first call on. */

    ny_mutex mutex; /* Guards the rest. */
    ny_condition changed;
    NY_ARRAY(struct ArrowArray) ready;
    unsigned running_count;
    ny_status failure;
};

/* Leaves *out released once the reader has no more rows. */
static ny_code produce(producer *self, struct ArrowArray *out, ny_status *status) {
    whole_scan *scan = self->scan;
    ny_arrow_builder *builder = &self->builder;
    while (!self->is_done && !ny_arrow_builder_is_full(builder)) {
        if (atomic_load(&scan->is_stopping)) return NY_OK;
        ny_rows rows;
        ny_code code = ny_handle_check_interrupt(scan->read.connection, status);
        if (code == NY_OK) code = ny_table_reader_next(self->reader, &rows, status);
        if (code != NY_OK) return code;
        self->is_done = rows.count == 0 && !rows.is_paused;
        int64_t left = atomic_fetch_sub(&scan->rows_left, rows.count);
        if (builder->row_count == 0 && rows.count >= NY_BLOCK_ROWS / 2 && left > 0)
            ny_arrow_builder_expect(builder, (uint64_t)left / scan->producer_count + rows.count);
        ny_arrow_builder_add(builder, rows);
    }
    return builder->row_count ? ny_arrow_builder_finish(builder, out, status) : NY_OK;
}

static void produce_ahead(void *context) {
    producer *self = context;
    whole_scan *scan = self->scan;
    for (bool goes_on = true; goes_on;) {
        ny_status status;
        struct ArrowArray array = {0};
        ny_code code = produce(self, &array, &status);
        goes_on = array.release != NULL;
        ny_mutex_lock(&scan->mutex);
        if (code != NY_OK && scan->failure.code == NY_OK) scan->failure = status;
        if (goes_on) NY_PUSH(scan->ready, array);
        else scan->running_count--;
        ny_condition_wake_all(&scan->changed);
        while (goes_on && scan->ready.count >= scan->producer_count && !atomic_load(&scan->is_stopping))
            ny_condition_wait(&scan->changed, &scan->mutex);
        ny_mutex_unlock(&scan->mutex);
    }
}

static void start_others(whole_scan *scan) {
    scan->running_count = scan->producer_count - 1;
    scan->pool = ny_pool_create_waiting(ny_os_real(), "scan", scan->running_count);
    for (unsigned i = 1; i < scan->producer_count; i++) ny_pool_post(scan->pool, produce_ahead, &scan->producers[i]);
}

static ny_code take_ready(whole_scan *scan, bool waits, struct ArrowArray *out, ny_status *status) {
    ny_mutex_lock(&scan->mutex);
    while (waits && scan->ready.count == 0 && scan->running_count && scan->failure.code == NY_OK)
        ny_condition_wait(&scan->changed, &scan->mutex);
    ny_code code = scan->failure.code;
    if (code != NY_OK) {
        *status = scan->failure;
    } else if (scan->ready.count) {
        *out = scan->ready.items[0];
        memmove(scan->ready.items, scan->ready.items + 1, --scan->ready.count * sizeof *out);
        ny_condition_wake_all(&scan->changed);
    }
    ny_mutex_unlock(&scan->mutex);
    return code;
}

static ny_code next_array(ny_source *source, struct ArrowArray *out, ny_status *status) {
    whole_scan *scan = (whole_scan *)source;
    if (!scan->pool && scan->producer_count > 1) start_others(scan);
    ny_code code = take_ready(scan, false, out, status);
    if (code == NY_OK && !out->release) code = produce(&scan->producers[0], out, status);
    return code == NY_OK && !out->release ? take_ready(scan, true, out, status) : code;
}

static void close_scan(ny_source *source) {
    whole_scan *scan = (whole_scan *)source;
    ny_mutex_lock(&scan->mutex);
    atomic_store(&scan->is_stopping, true);
    ny_condition_wake_all(&scan->changed);
    ny_mutex_unlock(&scan->mutex);
    ny_pool_free(scan->pool);
    for (size_t i = 0; i < scan->ready.count; i++) scan->ready.items[i].release(&scan->ready.items[i]);
    for (unsigned i = 0; i < scan->producer_count; i++) {
        ny_table_reader_close(scan->producers[i].reader);
        ny_arrow_builder_free(&scan->producers[i].builder);
    }
    ny_table_scan_close(scan->tablets);
    ny_read_free(&scan->read);
    ny_condition_destroy(&scan->changed);
    ny_mutex_destroy(&scan->mutex);
    free(scan->ready.items);
    free(scan->producers);
    free(scan);
}

static unsigned count_producers(const ny_client *client, uint64_t row_bound) {
    uint64_t count = NY_MIN(ny_os_core_count(ny_os_real()), THREADS_MAX);
    count = NY_MIN(count, row_bound / ROWS_PER_THREAD_MIN);
    count = NY_MIN(count, ny_client_query_memory_bytes(client) / THREAD_BYTES);
    return (unsigned)NY_MAX(count, 1);
}

ny_code ny_whole_scan_open(ny_call *call, const ny_read *read, ny_source **out) {
    whole_scan *scan = NY_NEW(whole_scan);
    scan->read = *read;
    scan->read.source.next = next_array;
    scan->read.source.close = close_scan;
    ny_mutex_init(&scan->mutex);
    ny_condition_init(&scan->changed, ny_os_real());
    *out = &scan->read.source;

    ny_client *client = read->client;
    ny_scan_spec spec = ny_read_spec(read);
    if (ny_table_scan_open(client, read->table, &spec, &scan->tablets, &call->status) != NY_OK)
        return call->status.code;
    uint64_t row_bound = NY_MIN(ny_table_scan_row_bound(scan->tablets), (uint64_t)INT64_MAX);
    atomic_init(&scan->rows_left, (int64_t)row_bound);
    scan->producer_count = count_producers(client, row_bound);
    scan->producers = NY_NEW_ARRAY(producer, scan->producer_count);
    for (unsigned i = 0; i < scan->producer_count; i++) {
        scan->producers[i] = (producer){.scan = scan, .reader = ny_table_reader_open(scan->tablets)};
        ny_read_init_builder(&scan->read, &scan->producers[i].builder);
    }
    return NY_OK;
}
