/* A server's record, with a good checksum: whatever it says, nobody is found there, and the next start replaces it. */
#include "base/envelope.h"
#include "disk/served.h"
#include "os/simulated.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_os *sim = ny_sim_create(1);
    ny_status status;
    ny_buffer record = {0};
    ny_envelope_begin(&record, "NYSV", 1);
    ny_put_bytes(&record, data, size);
    ny_envelope_end(&record);
    bool in_doubt = false;
    NY_ASSERT(ny_dir_replace_file(sim, "/", "server", ny_buffer_slice(&record), &in_doubt, &status) == NY_OK);
    ny_address master;
    NY_ASSERT(!ny_served_find_master(sim, "/", &master));
    int64_t seqno = 0;
    ny_file *held = NULL;
    NY_ASSERT(ny_served_announce(sim, "/", &(ny_address){0}, &seqno, &held, &status) == NY_OK && seqno > 0);
    ny_file_close(held);
    ny_buffer_free(&record);
    ny_sim_free(sim);
    return 0;
}
