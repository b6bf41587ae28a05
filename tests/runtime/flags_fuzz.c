/* The input as a flag file, and cut at its zero bytes as a command line and as changes at run time. */
#include "os/file.h"
#include "os/simulated.h"
#include "runtime/flags.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_os *sim = ny_sim_create(1);
    ny_status status;
    ny_arena arena = {0};
    bool in_doubt = false;
    NY_ASSERT(ny_dir_replace_file(sim, "/", "f", (ny_slice){data, size}, &in_doubt, &status) == NY_OK);
    NY_ARRAY(const char *) words = {0};
    const char *text = ny_arena_text(&arena, data, size);
    for (const char *word = text; word <= text + size; word += strlen(word) + 1) NY_PUSH(words, word);

    ny_flags *flags = ny_flags_create();
    if (ny_flags_parse(flags, sim, 1, (const char *[]){"--flagfile=/f"}, &status) != NY_OK)
        NY_ASSERT(status.message[0]);
    if (ny_flags_parse(flags, sim, words.count, words.items, &status) != NY_OK) NY_ASSERT(status.message[0]);
    const char *old = NULL;
    for (size_t i = 0; i + 1 < words.count; i++)
        if (ny_flags_change(flags, words.items[i], words.items[i + 1], &arena, &old, &status) == NY_OK) NY_ASSERT(old);

    /* What is reported can be given again. */
    ny_flag_reports all = {0};
    ny_flags_report(flags, &arena, &all);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].is_live)
            NY_ASSERT(ny_flags_change(flags, all.items[i].name, all.items[i].value, &arena, &old, &status) == NY_OK);
    free(all.items);
    free(words.items);
    ny_flags_free(flags);
    ny_arena_free(&arena);
    ny_sim_free(sim);
    return 0;
}
