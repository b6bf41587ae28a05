/* The list of roots, with a good checksum and the metadata root's own UUID, the generations, and another root's
 * instance file. */
#include "base/envelope.h"
#include "disk/disk.h"
#include "os/simulated.h"

static void visit(ny_os *sim, const char *wal_list, ny_uuid *uuid) {
    ny_status status;
    ny_disk *disk = NULL;
    ny_disk_layout layout = {.directory = "/db", .wal_list = wal_list};
    if (ny_disk_open_layout(sim, &layout, NY_DISK_CREATE, &disk, &status) != NY_OK) return;
    ny_disk_record(disk);
    *uuid = ny_disk_uuid(disk);
    ny_disk_close(disk);
}

static void put(ny_os *sim, const char *directory, const char *name, const char *magic, ny_slice head, ny_slice rest) {
    ny_status status;
    bool in_doubt = false;
    ny_buffer file = {0};
    ny_envelope_begin(&file, magic, 1);
    ny_put_bytes(&file, head.data, head.size);
    ny_put_bytes(&file, rest.data, rest.size);
    ny_envelope_end(&file);
    NY_ASSERT(ny_dir_replace_file(sim, directory, name, ny_buffer_slice(&file), &in_doubt, &status) == NY_OK);
    ny_buffer_free(&file);
}

static void put_generation(ny_os *sim, const char *directory, size_t half_bytes, ny_slice body) {
    ny_status status;
    bool in_doubt = false;
    ny_buffer file = {0};
    ny_envelope_begin(&file, "NYGN", 1);
    for (size_t i = 0; file.size < half_bytes - sizeof(uint64_t); i++)
        ny_put_u8(&file, i < body.size ? body.data[i] : 0);
    ny_envelope_end(&file);
    while (file.size < 2 * half_bytes) ny_put_u8(&file, 0);
    NY_ASSERT(ny_dir_replace_file(sim, directory, "generation", ny_buffer_slice(&file), &in_doubt, &status) == NY_OK);
    ny_buffer_free(&file);
}

static void visit_with_generations(ny_slice body) {
    ny_os *sim = ny_sim_create(1);
    ny_uuid uuid = {0};
    visit(sim, "/a", &uuid);
    put_generation(sim, "/db", 12 * NY_KIB, body);
    put_generation(sim, "/a", 4 * NY_KIB, body);
    visit(sim, NULL, &uuid);
    ny_sim_free(sim);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    visit_with_generations((ny_slice){data, size});
    ny_os *sim = ny_sim_create(1);
    ny_uuid uuid = {0};
    visit(sim, "/a,/b", &uuid);
    put(sim, "/db", "roots", "NYRT", (ny_slice){uuid.bytes, sizeof uuid}, (ny_slice){data, size});
    visit(sim, NULL, &uuid);
    put(sim, "/a", "instance", "NYIN", (ny_slice){0}, (ny_slice){data, size});
    visit(sim, "/a", &uuid);
    ny_sim_free(sim);
    return 0;
}
