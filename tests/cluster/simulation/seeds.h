/* Runs seeds, each in a process of its own, so that whatever ends one can be reported with its seed.
 *
 * NYALA_SEEDS=7 runs that seed alone, and NYALA_SEEDS=100-199 all of those, even if some fail. NYALA_TRACE=1 prints
 * what happens, and NYALA_TRACE=messages Raft's messages too. */
#pragma once

#include "world.h"

/* Fails the test if a seed fails. With `runs_twice`, also if its second run differs from its first. Returns the sums
 * of the tallies, or zeros if the environment chose the seeds. */
run_result run_seeds(const char *test_name, world_script *script, unsigned seed_count, bool runs_twice);
