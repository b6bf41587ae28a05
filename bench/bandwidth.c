/* How fast some threads together can read memory that no cache holds, given every help: huge pages and wide loads. */
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/common.h"
#include "serve.h"

enum { RUNS = 15, THREADS_MAX = 1024 };

typedef uint64_t line __attribute__((vector_size(64)));

typedef struct {
    const line *lines;
    size_t count; /* A multiple of STREAMS_MAX. */
    size_t streams;
    uint64_t sum;
} share;
enum { STREAMS_MAX = 4 };

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static uint64_t
add_up(const line *lines, size_t count, size_t streams) {
    line sums = {0};
    size_t length = count / streams;
    if (streams == 1)
        for (size_t i = 0; i < count; i += 4) sums += (lines[i] + lines[i + 1]) + (lines[i + 2] + lines[i + 3]);
    else
        for (size_t i = 0; i < length; i++)
            sums += (lines[i] + lines[i + length]) + (lines[i + 2 * length] + lines[i + 3 * length]);
    uint64_t sum = 0;
    for (size_t i = 0; i < sizeof sums / sizeof sum; i++) sum += sums[i];
    return sum;
}

static void *read_share(void *argument) {
    share *own = argument;
    own->sum = add_up(own->lines, own->count, own->streams);
    return NULL;
}

static double time_one_pass(const line *lines, size_t share_lines, size_t thread_count, size_t streams) {
    static pthread_t threads[THREADS_MAX];
    static share shares[THREADS_MAX];
    double start = bench_seconds();
    for (size_t i = 0; i < thread_count; i++) {
        shares[i] = (share){lines + i * share_lines, share_lines, streams, 0};
        if (i > 0 && pthread_create(&threads[i], NULL, read_share, &shares[i]) != 0) exit(EXIT_FAILURE);
    }
    read_share(&shares[0]);
    uint64_t sum = shares[0].sum, words = share_lines * thread_count * (sizeof(line) / sizeof sum);
    for (size_t i = 1; i < thread_count; i++) {
        pthread_join(threads[i], NULL);
        sum += shares[i].sum;
    }
    double seconds = bench_seconds() - start;
    if (sum != words / 2 * (words - 1)) exit(EXIT_FAILURE);
    return seconds;
}

int main(int argc, char **argv) {
    size_t bytes = argc == 3 ? strtoull(argv[1], NULL, 10) : 0, threads = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    if (threads == 0 || threads > THREADS_MAX || bytes < NY_MIB) {
        (void)fputs("usage: bench_bandwidth BYTES THREADS\n", stderr);
        return EXIT_FAILURE;
    }
    size_t share_lines = bytes / sizeof(line) / threads / STREAMS_MAX * STREAMS_MAX;
    bytes = share_lines * threads * sizeof(line);
    uint64_t *words = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (words == MAP_FAILED) return EXIT_FAILURE;
    (void)madvise(words, bytes, MADV_HUGEPAGE);
    for (size_t i = 0; i < bytes / sizeof *words; i++) words[i] = i;
    /* Some CPUs fetch faster from several places at once. */
    json_t *ways = json_array();
    for (size_t streams = 1; streams <= STREAMS_MAX; streams *= STREAMS_MAX) {
        json_t *rates = json_array();
        for (int run = 0; run < RUNS; run++) {
            double seconds = time_one_pass((const line *)words, share_lines, threads, streams);
            json_array_append_new(rates, json_real((double)bytes / seconds));
        }
        json_array_append_new(ways, rates);
    }
    bench_reply(ways);
    return EXIT_SUCCESS;
}
