/* Any bytes as a JSON file, and as the value in one. */
#include "sql/text_fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const ny_text_options options = {.format = NY_TEXT_JSON};
    text_check_any((ny_slice){data, size}, &options);
    ny_buffer wrapped = {0};
    ny_put_text(&wrapped, "{\"a\":");
    ny_put_bytes(&wrapped, data, size);
    ny_put_text(&wrapped, "}\n");
    text_check_any(ny_buffer_slice(&wrapped), &options);
    ny_buffer_free(&wrapped);
    return 0;
}
