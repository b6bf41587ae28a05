/* The input is the body of a member's file, which gets a sound checksum. What is read must be written back alike. */
#include "base/envelope.h"
#include "node/member_file.h"
#include "os/simulated.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_status status;
    ny_os *os = ny_sim_create(1);
    ny_buffer given = {0}, written = {0};
    ny_envelope_begin(&given, "NYMB", 1);
    ny_put_bytes(&given, data, size);
    ny_envelope_end(&given);
    bool in_doubt = false;
    ny_member_file file;
    NY_ASSERT(ny_dir_replace_file(os, "/", "member", ny_buffer_slice(&given), &in_doubt, &status) == NY_OK);
    if (ny_member_file_read(os, "/", &file, &status) == NY_OK) {
        NY_ASSERT(ny_member_file_write(os, "/", &file, &in_doubt, &status) == NY_OK);
        NY_ASSERT(ny_path_read_all(os, "/member", given.size, &written, &status) == NY_OK);
        NY_ASSERT(ny_slice_equal(ny_buffer_slice(&given), ny_buffer_slice(&written)));
    }
    ny_buffer_free(&given);
    ny_buffer_free(&written);
    ny_sim_free(os);
    return 0;
}
