/* The file `masters`, by which a server finds its cluster again. See docs/formats/heartbeat.md. */
#include "base/envelope.h"
#include "cluster/internal.h"
#include "node/member_file.h"

#define MAGIC "NYMA"
enum { VERSION = 1, FILE_BYTES_MAX = 64 << 10 };

void ny_masters_file_encode(const ny_masters_file *file, ny_buffer *empty) {
    ny_envelope_begin(empty, MAGIC, VERSION);
    ny_put_optional_id(empty, &file->cluster_id);
    ny_put_u8(empty, file->is_founding);
    ny_roster_encode(&file->roster, empty);
    ny_envelope_end(empty);
}

ny_code ny_masters_file_decode(ny_slice bytes, ny_masters_file *out, ny_status *status) {
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_code code = ny_envelope_open(bytes, MAGIC, VERSION, &version, &reader.rest, status);
    if (code != NY_OK) return code;
    out->cluster_id = ny_read_optional_id(&reader);
    out->is_founding = ny_read_at_most(&reader, 1);
    ny_roster_decode(&reader, &out->roster);
    return reader.failed || reader.rest.size ? ny_fail(status, NY_CORRUPTION, "a field is malformed") : NY_OK;
}

ny_code ny_masters_file_read(ny_cluster *cluster, ny_masters_file *out, ny_status *status) {
    char *path = ny_format("%s/" NY_MASTERS_FILE, cluster->directory);
    ny_buffer bytes = {0};
    ny_code code = ny_path_read_all(cluster->os, path, FILE_BYTES_MAX, &bytes, status);
    if (code == NY_NOT_FOUND) code = NY_OK;
    else if (code == NY_OK && (code = ny_masters_file_decode(ny_buffer_slice(&bytes), out, status)) != NY_OK)
        ny_status_prefix(status, "%s, which may be removed if the server is told where a master is", path);
    ny_buffer_free(&bytes);
    free(path);
    return code;
}

ny_code ny_masters_file_write(ny_cluster *cluster, const ny_masters_file *file, ny_status *status) {
    ny_buffer bytes = {0};
    bool in_doubt = false;
    ny_masters_file_encode(file, &bytes);
    ny_code code = ny_dir_replace_file(cluster->os, cluster->directory, NY_MASTERS_FILE, ny_buffer_slice(&bytes),
                                       &in_doubt, status);
    ny_buffer_free(&bytes);
    return code;
}
