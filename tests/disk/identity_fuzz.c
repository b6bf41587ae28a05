/* The instance file, as it comes and with a good checksum after it. This covers the envelope of all small files. */
#include "base/envelope.h"
#include "disk/disk.h"
#include "os/simulated.h"

static void open_with_identity(ny_os *sim, ny_slice identity) {
    ny_status status;
    ny_disk *disk = NULL;
    bool in_doubt = false;
    NY_ASSERT(ny_dir_replace_file(sim, "/db", "instance", identity, &in_doubt, &status) == NY_OK);
    if (ny_disk_open(sim, "/db", NY_DISK_OPEN, &disk, &status) != NY_OK)
        NY_ASSERT(strstr(status.message, "instance") || strstr(status.message, "Kudu"));
    ny_disk_close(disk);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_os *sim = ny_sim_create(1);
    ny_status status;
    ny_disk *disk = NULL;
    NY_ASSERT(ny_disk_open(sim, "/db", NY_DISK_CREATE, &disk, &status) == NY_OK);
    ny_disk_close(disk);
    open_with_identity(sim, (ny_slice){data, size});
    ny_buffer sealed = {0};
    ny_put_bytes(&sealed, data, size);
    ny_envelope_end(&sealed);
    open_with_identity(sim, ny_buffer_slice(&sealed));
    ny_buffer_free(&sealed);
    ny_sim_free(sim);
    return 0;
}
