/* The file that holds the scrub's progress, with a checksum that is always right. */
#include "base/envelope.h"
#include "node/scrub.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_status status;
    ny_scrub_progress progress, again;
    ny_buffer file = {0}, written = {0};
    ny_envelope_begin(&file, "NYSC", 1);
    ny_put_bytes(&file, data, size);
    ny_envelope_end(&file);
    if (ny_scrub_progress_decode(ny_buffer_slice(&file), &progress, &status) == NY_OK) {
        ny_scrub_progress_encode(&progress, &written);
        NY_ASSERT(ny_scrub_progress_decode(ny_buffer_slice(&written), &again, &status) == NY_OK);
        NY_ASSERT(ny_id_equal(&again.tablet_id, &progress.tablet_id) &&
                  again.place.file_number == progress.place.file_number);
    }
    ny_buffer_free(&file);
    ny_buffer_free(&written);
    return 0;
}
