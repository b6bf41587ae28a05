#include "base/envelope.h"

#include "base/hash.h"

enum { HEADER_BYTES = 8, CHECKSUM_BYTES = 8 };

void ny_envelope_begin(ny_buffer *empty, const char magic[4], uint32_t version) {
    NY_ASSERT(empty->size == 0);
    ny_put_bytes(empty, magic, 4);
    ny_put_u32(empty, version);
}

void ny_envelope_end(ny_buffer *buffer) {
    ny_put_u64(buffer, ny_checksum(ny_buffer_slice(buffer), 0));
}

ny_code ny_envelope_open(ny_slice file, const char magic[4], uint32_t newest_version, uint32_t *version, ny_slice *body,
                         ny_status *status) {
    if (file.size < HEADER_BYTES + CHECKSUM_BYTES)
        return ny_fail(status, NY_CORRUPTION, "damaged: the file is cut short");
    ny_reader reader = {.rest = file};
    ny_slice found_magic = ny_read_bytes(&reader, 4);
    *version = ny_read_u32(&reader);
    *body = ny_read_bytes(&reader, reader.rest.size - CHECKSUM_BYTES);
    if (ny_read_u64(&reader) != ny_checksum((ny_slice){file.data, file.size - CHECKSUM_BYTES}, 0))
        return ny_fail(status, NY_CORRUPTION, "damaged: bad checksum");
    if (!ny_slice_equal(found_magic, (ny_slice){(const uint8_t *)magic, 4}))
        return ny_fail(status, NY_CORRUPTION, "damaged: it is another kind of file");
    if (*version == 0 || *version > newest_version)
        return ny_fail(status, NY_NOT_SUPPORTED, "format %u; this build reads up to %u", *version, newest_version);
    return NY_OK;
}
