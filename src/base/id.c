#include "base/id.h"

static const char hex_digits[] = "0123456789abcdef";

ny_id ny_id_from_bytes(const uint8_t bytes[NY_ID_BYTES]) {
    ny_id id = {0};
    for (size_t i = 0; i < NY_ID_BYTES; i++) {
        id.text[2 * i] = hex_digits[bytes[i] >> 4];
        id.text[2 * i + 1] = hex_digits[bytes[i] & 15];
    }
    return id;
}

bool ny_id_parse(ny_slice text, ny_id *out) {
    *out = (ny_id){0};
    if (text.size != NY_ID_CHARS) return false;
    memcpy(out->text, text.data, NY_ID_CHARS);
    return strspn(out->text, hex_digits) == NY_ID_CHARS;
}

static int digit_value(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

void ny_put_id(ny_buffer *buffer, const ny_id *id) {
    NY_ASSERT(ny_id_is_set(id));
    uint8_t *bytes = ny_buffer_extend(buffer, NY_ID_BYTES);
    for (size_t i = 0; i < NY_ID_BYTES; i++)
        bytes[i] = (uint8_t)(digit_value(id->text[2 * i]) * 16 + digit_value(id->text[2 * i + 1]));
}

ny_id ny_read_id(ny_reader *reader) {
    const uint8_t *bytes = ny_read_bytes(reader, NY_ID_BYTES).data;
    return bytes ? ny_id_from_bytes(bytes) : (ny_id){0};
}

void ny_put_optional_id(ny_buffer *buffer, const ny_id *id) {
    ny_put_u8(buffer, ny_id_is_set(id));
    if (ny_id_is_set(id)) ny_put_id(buffer, id);
}

ny_id ny_read_optional_id(ny_reader *reader) {
    uint8_t is_set = ny_read_u8(reader);
    if (is_set > 1) reader->failed = true;
    return is_set ? ny_read_id(reader) : (ny_id){0};
}
