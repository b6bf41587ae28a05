/* Any bytes, as COPY's data: a record that is read must be written so that it reads the same, and must not depend on
 * where the data was cut. */
#include "pgwire/copy/format.h"

static const ny_pg_copy_format formats[] = {{NY_PG_COPY_TEXT, false, '\t', '"', '"', "\\N"},
                                            {NY_PG_COPY_CSV, false, ',', '"', '"', ""},
                                            {NY_PG_COPY_CSV, false, ';', '\'', '\\', "NA"},
                                            {NY_PG_COPY_BINARY, false, '\t', '"', '"', ""}};

static void check_reads_as(ny_slice text, const ny_pg_copy_format *format, const ny_buffer *row) {
    ny_buffer again = {0};
    ny_pg_error error;
    NY_ASSERT(ny_pg_copy_take_record(&text, format, true, &again, &error) == NY_PG_COPY_ROW && text.size == 0);
    NY_ASSERT(ny_slice_equal(ny_buffer_slice(&again), ny_buffer_slice(row)));
    ny_buffer_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    const ny_pg_copy_format *format = &formats[data[0] % NY_COUNT(formats)];
    ny_buffer row = {0}, written = {0};
    ny_pg_error error;
    for (ny_slice input = {data + 1, size - 1}, before = input;
         ny_pg_copy_take_record(&input, format, true, &row, &error) == NY_PG_COPY_ROW; before = input) {
        written.size = 0;
        ny_pg_copy_put_record(&written, format, ny_buffer_slice(&row));
        check_reads_as(ny_buffer_slice(&written), format, &row);
        ny_slice cut = {before.data, data[0] / NY_COUNT(formats) % (before.size - input.size)};
        NY_ASSERT(ny_pg_copy_take_record(&cut, format, false, &row, &error) == NY_PG_COPY_WANTS_MORE);
    }
    ny_buffer_free(&row);
    ny_buffer_free(&written);
    return 0;
}
