#include "seeds.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "testing.h"

enum { CPU_SECONDS_MAX = 120 };

static const int fatal_signals[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
static struct sigaction first_actions[NY_COUNT(fatal_signals)];

/* cmocka's handlers would go on to the next test, and hide a sanitizer's. */
__attribute__((constructor)) static void save_signal_actions(void) {
    for (size_t i = 0; i < NY_COUNT(fatal_signals); i++) (void)sigaction(fatal_signals[i], NULL, &first_actions[i]);
}

static void run_in_child(uint64_t seed, world_script *script, bool runs_twice, run_result *out) {
    for (size_t i = 0; i < NY_COUNT(fatal_signals); i++) (void)sigaction(fatal_signals[i], &first_actions[i], NULL);
    (void)setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS_MAX, CPU_SECONDS_MAX});
    *out = world_run(seed, script);
    if (runs_twice && world_run(seed, script).digest != out->digest) {
        (void)fprintf(stderr, "FAILED: the second run differs from the first\n");
        exit(1);
    }
    exit(0); /* A sanitizer looks for leaks now. */
}

static bool passes(uint64_t seed, world_script *script, bool runs_twice, run_result *shared) {
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0) run_in_child(seed, script, runs_twice, shared);
    int status = 0;
    assert_true(child > 0 && waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status)) (void)fprintf(stderr, "FAILED: %s\n", strsignal(WTERMSIG(status)));
    return status == 0;
}

run_result run_seeds(const char *test_name, world_script *script, unsigned seed_count, bool runs_twice) {
    char *chosen = getenv("NYALA_SEEDS");
    uint64_t first = 1, last = seed_count, failure_count = 0;
    if (chosen) first = last = strtoull(chosen, &chosen, 10);
    if (chosen && *chosen == '-') last = strtoull(chosen + 1, NULL, 10);

    run_result sums = {0};
    run_result *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(shared != MAP_FAILED);
    for (uint64_t seed = first; seed <= last && (chosen || failure_count == 0); seed++) {
        if (passes(seed, script, runs_twice, shared)) {
            for (size_t i = 0; !chosen && i < TALLY_END; i++) sums.counts[i] += shared->counts[i];
            continue;
        }
        failure_count++;
        (void)fprintf(stderr,
                      "Seed %" PRIu64 " fails. To repeat it: NYALA_TRACE=1 NYALA_SEEDS=%" PRIu64
                      " NYALA_TEST_ONLY=%s %s\n",
                      seed, seed, test_name, program_invocation_name);
    }
    (void)munmap(shared, sizeof *shared);
    if (failure_count > 0) fail_msg("seeds that fail: %" PRIu64, failure_count);
    return sums;
}
