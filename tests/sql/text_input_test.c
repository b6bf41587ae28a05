/* Compression, pipes, encodings, and files that are not text. */
#include "testing.h"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "sql/text_fixture.h"

static const ny_text_options guess = {0};

static void expect(ny_slice bytes, const ny_text_options *options, const char *rows, const char *error) {
    text_outcome got = text_load(bytes, options, NULL);
    if (error ? !strstr(ny_buffer_text(&got.errors), error) : got.errors.size > 0)
        fail_msg("errors: %s", ny_buffer_text(&got.errors));
    if (rows) assert_string_equal(ny_buffer_text(&got.rows), rows);
    text_outcome_free(&got);
}

static void put_gzip(ny_buffer *out, ny_slice text) {
    z_stream stream = {.next_in = text.data, .avail_in = (uInt)text.size};
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY), Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, text.size);
    stream.next_out = ny_buffer_reserve(out, stream.avail_out);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    out->size += stream.total_out;
    deflateEnd(&stream);
}

static ny_buffer encode(const char *text, const char *encoding) {
    iconv_t converter = iconv_open(encoding, "UTF-8");
    ny_buffer out = {0};
    size_t left = strlen(text), room = 4 * left;
    char *from = (char *)text, *to = (char *)ny_buffer_extend(&out, room);
    assert_int_equal(iconv(converter, &from, &left, &to, &room), 0);
    out.size -= room;
    iconv_close(converter);
    return out;
}

static void gzip_is_read_whole_or_not_at_all(void **state) {
    (void)state;
    ny_buffer packed = {0};
    put_gzip(&packed, ny_slice_of("a,b\n1,"));
    size_t first_size = packed.size;
    put_gzip(&packed, ny_slice_of("2\n3,4\n"));
    expect(ny_buffer_slice(&packed), &guess, "1|2\n3|4\n", NULL);
    for (size_t size = 2; size < packed.size; size++)
        if (size != first_size) expect((ny_slice){packed.data, size}, &guess, "", "truncated");
    ny_put_u64(&packed, 0);
    expect(ny_buffer_slice(&packed), &guess, "1|2\n3|4\n", NULL);
    packed.data[first_size - 6] ^= 1;
    expect(ny_buffer_slice(&packed), &guess, "", "damaged");
    ny_buffer_free(&packed);
}

static char *pipe_of(ny_slice bytes, int *descriptor) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], bytes.data, bytes.size), bytes.size);
    close(ends[1]);
    *descriptor = ends[0];
    return ny_format("/proc/self/fd/%d", ends[0]);
}

static void pipes_are_read_twice(void **state) {
    (void)state;
    int descriptor;
    free(pipe_of(ny_slice_of("a,b\n1,2\n"), &descriptor));
    assert_int_equal(dup2(descriptor, STDIN_FILENO), STDIN_FILENO);
    text_outcome got = text_load_path("-", &guess, NULL);
    assert_string_equal(ny_buffer_text(&got.rows), "1|2\n");
    text_outcome_free(&got);
    close(descriptor);
}

static void parquet_gets_a_plain_path(void **state) {
    (void)state;
    ny_buffer packed = {0};
    put_gzip(&packed, ny_slice_of("PAR1\x15-PAR1"));
    int descriptor;
    char *path = pipe_of(ny_buffer_slice(&packed), &descriptor), bytes[16] = {0};
    ny_status status;
    ny_text_file *file;
    assert_ok(ny_text_open(path, &guess, &file, &status));
    assert_int_equal(ny_text_file_format(file), NY_TEXT_PARQUET);
    int plain = open(ny_text_plain_path(file), O_RDONLY);
    assert_int_equal(read(plain, bytes, sizeof bytes - 1), 10);
    assert_string_equal(bytes, "PAR1\x15-PAR1");
    close(plain);
    ny_text_close(file);
    close(descriptor);
    free(path);
    ny_buffer_free(&packed);
}

static void encodings_are_recognised(void **state) {
    (void)state;
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE", "WINDOWS-1252", "UTF-32LE", "UTF-32BE"};
    ny_buffer text = {0}, wanted = {0};
    ny_put_text(&text, "\uFEFFid,name\r\n");
    for (int row = 0; row < 70000; row++) { /* The first byte above ASCII comes after the first window. */
        const char *name = row < 60000 ? "x" : "Gr\u00F6\u00DFe \u20AC";
        ny_put_format(&text, "%d,%s\r\n", row, name);
        ny_put_format(&wanted, "%d|%s\n", row, name);
    }
    for (size_t i = 0; i < NY_COUNT(encodings); i++) {
        for (size_t has_bom = i > 3; has_bom <= (i != 3); has_bom++) {
            ny_buffer bytes = encode(ny_buffer_text(&text) + (has_bom ? 0 : 3), encodings[i]);
            expect(ny_buffer_slice(&bytes), &guess, ny_buffer_text(&wanted), NULL);
            ny_buffer_free(&bytes);
        }
    }
    ny_put_text(&text, "70000,caf\xE9\r\n");
    expect(ny_buffer_slice(&text), &guess, ny_buffer_text(&wanted), "line 70002, column 'name': 'caf\\xE9' has bytes");
    ny_buffer_free(&text);
    ny_buffer_free(&wanted);
}

static void doubtful_bytes_are_never_mangled(void **state) {
    (void)state;
    const text_case cases[] = {
        {"announced", "caf\xE9,n\nx,1\n", "caf\u00E9 STRING|n BIGINT", .note = "Windows-1252"},
        {"mixed", "a,b\n\xE9,1\n\u00E9,2\n", .rows = "\u00E9|2\n", .error = "line 2"},
        {"mixed header", "\xE9,b\n\u00E9,2\n", .error = "line 1: the header"},
        {"unassigned", "a,b\n\x81,1\n\xE9,2\n", .rows = "\u00E9|2\n", .error = "line 2"},
        {"Cyrillic", "a,b\n\xCC\xEE\xF1\xEA\xE2\xE0,1\n", .error = "--encoding"},
        {"told", "a,b\n\xCC\xE8\xF0,1\n", .rows = "\u041C\u0438\u0440|1\n", .options = {.encoding = "cp1251"}},
        {"told loosely", "a,b\n\xE9,1\n", .rows = "\u00E9|1\n", .options = {.encoding = "latin-1"}},
        {"told wrongly", "a,b\n\xE9,1\n", .error = "line 2", .options = {.encoding = "utf8"}},
        {"unknown", "a\n", .error = "--encoding 'UTF-8//IGNORE'", .options = {.encoding = "UTF-8//IGNORE"}},
        {"workbook", "PK\3\4....", .error = ".xlsx"},
        {"web page", "<!DOCTYPE html>\n", .error = "web page"},
        {"binary", "\x7F\x45LF\2\3\4\5\6\7", .error = "binary data"},
    };
    assert_int_equal(text_run_cases(cases, NY_COUNT(cases)), 0);
    ny_buffer cut = encode("\uFEFFa,b\n1,x\n2,y", "UTF-16LE");
    cut.size--;
    expect(ny_buffer_slice(&cut), &guess, "1|x\n", "line 3");
    ny_buffer_free(&cut);
}

static bool stop_midway(void *context, uint64_t done_bytes, uint64_t total_bytes) {
    *(uint64_t *)context = total_bytes;
    return done_bytes < NY_MIB;
}

static void reading_stops_when_asked_or_when_the_file_changes(void **state) {
    (void)state;
    ny_buffer text = {0};
    while (text.size < 2 * NY_MIB) ny_put_text(&text, "1,2\n");
    uint64_t total_bytes = 0;
    expect(ny_buffer_slice(&text), &(ny_text_options){.progress = stop_midway, .progress_context = &total_bytes}, "",
           "interrupted");
    assert_int_equal(total_bytes, text.size);
    ny_buffer_free(&text);

    ny_status status;
    ny_text_file *file;
    ny_text_rows rows;
    int descriptor;
    char *path = text_memory_file(ny_slice_of("a,b\n1,2\n"), &descriptor);
    assert_ok(ny_text_open(path, &guess, &file, &status));
    assert_ok(ny_text_survey(file, &status));
    assert_int_equal(write(descriptor, "3,4\n", 4), 4);
    assert_int_equal(ny_text_read(file, &rows, &status), NY_IO_ERROR);
    ny_text_close(file);
    close(descriptor);
    free(path);
    assert_int_equal(ny_text_open("/", &guess, &file, &status), NY_INVALID_ARGUMENT);
    assert_int_equal(ny_text_open("no such file", &guess, &file, &status), NY_NOT_FOUND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_is_read_whole_or_not_at_all),
        cmocka_unit_test(pipes_are_read_twice),
        cmocka_unit_test(parquet_gets_a_plain_path),
        cmocka_unit_test(encodings_are_recognised),
        cmocka_unit_test(doubtful_bytes_are_never_mangled),
        cmocka_unit_test(reading_stops_when_asked_or_when_the_file_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
