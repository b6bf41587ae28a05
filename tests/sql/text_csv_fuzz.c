/* Any bytes as a CSV file, under options that the first byte chooses. */
#include "sql/text_fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    static const char *const names[] = {"a", "b"};
    uint8_t choices = data[0];
    ny_text_options options = {.format = NY_TEXT_CSV,
                               .header_line = choices % 4 == 1 ? 2 : 0,
                               .no_header = choices % 4 == 2,
                               .skip_footer = choices >> 2 & 1,
                               .fill_short_rows = choices >> 3 & 1,
                               .all_text = choices >> 4 & 1,
                               .delimiter = choices >> 5 & 1 ? ' ' : '\0',
                               .known_names = names,
                               .known_count = choices >> 6 & 1 ? NY_COUNT(names) : 0,
                               .table_exists = choices >> 7};
    text_check_any((ny_slice){data + 1, size - 1}, &options);
    return 0;
}
