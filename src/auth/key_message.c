#include "auth/key_message.h"

#include "column/utf8.h"

enum { MESSAGE_BYTES_MAX = 1 << 20, HOST_BYTES_MAX = 255 };

void ny_key_message_encode(const ny_key_message *message, ny_buffer *out) {
    ny_put_u8(out, (uint8_t)message->kind);
    if (message->kind == NY_KEYS_GRANT) {
        ny_put_sized(out, message->grant.keyring);
        ny_put_sized(out, message->grant.certificate);
        return;
    }
    ny_put_u64(out, message->ask.revision);
    ny_put_u8(out, message->ask.is_master);
    ny_put_sized(out, message->ask.key);
    ny_put_u8(out, (uint8_t)message->ask.host_count);
    for (size_t i = 0; i < message->ask.host_count; i++) ny_put_sized(out, ny_slice_of(message->ask.hosts[i]));
}

static bool read_ask(ny_reader *reader, ny_arena *arena, ny_key_message *out) {
    out->ask.revision = ny_read_u64(reader);
    uint8_t is_master = ny_read_u8(reader);
    out->ask.is_master = is_master;
    out->ask.key = ny_read_sized(reader);
    out->ask.host_count = ny_read_u8(reader);
    if (is_master > 1 || out->ask.host_count > NY_CERTIFIED_HOSTS_MAX) return false;
    for (size_t i = 0; i < out->ask.host_count; i++) {
        const char *host = out->ask.hosts[i] = ny_read_text(reader, arena);
        if (reader->failed || !*host || strlen(host) > HOST_BYTES_MAX) return false;
    }
    return true;
}

ny_code ny_key_message_decode(ny_slice bytes, ny_arena *arena, ny_key_message *out, ny_status *status) {
    ny_reader reader = {.rest = bytes, .failed = bytes.size > MESSAGE_BYTES_MAX};
    uint8_t kind = ny_read_u8(&reader);
    *out = (ny_key_message){.kind = kind == NY_KEYS_GRANT ? NY_KEYS_GRANT : NY_KEYS_ASK};
    if (kind == NY_KEYS_GRANT) {
        out->grant.keyring = ny_read_sized(&reader);
        out->grant.certificate = ny_read_sized(&reader);
    } else if (kind != NY_KEYS_ASK || !read_ask(&reader, arena, out)) {
        reader.failed = true;
    }
    if (reader.failed || reader.rest.size > 0)
        return ny_fail(status, NY_CORRUPTION, "a message about keys is malformed");
    return NY_OK;
}
