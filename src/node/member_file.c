#include "node/member_file.h"

#include "base/envelope.h"

#define FILE_NAME "member"
#define FILE_MAGIC "NYMB"
enum { FILE_VERSION = 1, FILE_BYTES_MAX = 4096 };

static ny_code decode(ny_slice bytes, ny_member_file *out, ny_status *status) {
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_code code = ny_envelope_open(bytes, FILE_MAGIC, FILE_VERSION, &version, &reader.rest, status);
    if (code != NY_OK) return code;
    uint8_t role = ny_read_u8(&reader);
    *out = (ny_member_file){.role = (ny_role)role, .cluster_id = ny_read_optional_id(&reader)};
    if (!reader.failed && reader.rest.size == 0 && role <= NY_ROLE_TABLET_SERVER) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "damaged: a field is out of range");
}

ny_code ny_member_file_read(ny_os *os, const char *directory, ny_member_file *out, ny_status *status) {
    char *path = ny_format("%s/" FILE_NAME, directory);
    ny_buffer bytes = {0};
    ny_code code = ny_path_read_all(os, path, FILE_BYTES_MAX, &bytes, status);
    if (code == NY_OK && (code = decode(ny_buffer_slice(&bytes), out, status)) != NY_OK)
        ny_status_prefix(status, "%s", path);
    ny_buffer_free(&bytes);
    free(path);
    return code;
}

ny_code ny_member_file_write(ny_os *os, const char *directory, const ny_member_file *file, bool *in_doubt,
                             ny_status *status) {
    ny_buffer bytes = {0};
    ny_envelope_begin(&bytes, FILE_MAGIC, FILE_VERSION);
    ny_put_u8(&bytes, (uint8_t)file->role);
    ny_put_optional_id(&bytes, &file->cluster_id);
    ny_envelope_end(&bytes);
    ny_code code = ny_dir_replace_file(os, directory, FILE_NAME, ny_buffer_slice(&bytes), in_doubt, status);
    ny_buffer_free(&bytes);
    return code;
}
