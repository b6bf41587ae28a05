#include "sql/text/encoding.h"

#include <inttypes.h>

#include "sql/text/words.h"

typedef struct {
    const char *bytes;
    size_t size;
    const char *meaning;
} signature;
#define SIGNATURE(bytes, meaning)                                                                                      \
    { bytes, sizeof(bytes) - 1, meaning }

static const char *find_signature(ny_slice head, const signature *signatures, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (head.size >= signatures[i].size && memcmp(head.data, signatures[i].bytes, signatures[i].size) == 0)
            return signatures[i].meaning;
    return NULL;
}

const char *ny_text_evident_encoding(ny_slice head) {
    static const signature marks[] = {
        SIGNATURE(NY_TEXT_BOM, NY_TEXT_UTF8),  SIGNATURE("\xFF\xFE\0\0", "UTF-32LE"),
        SIGNATURE("\0\0\xFE\xFF", "UTF-32BE"), SIGNATURE("\xFF\xFE", "UTF-16LE"),
        SIGNATURE("\xFE\xFF", "UTF-16BE"),
    };
    const char *marked = find_signature(head, marks, NY_COUNT(marks));
    if (marked) return marked;
    /* In any script, UTF-16 writes separators, digits and line ends as a byte and a zero. */
    size_t pairs = head.size / 2, little = 0, big = 0, controls = 0;
    for (size_t i = 0; i < pairs; i++) {
        uint8_t first = head.data[2 * i], second = head.data[2 * i + 1], other = first | second;
        if (first && second) continue;
        if (other < '\t' || (other > '\r' && other < ' ')) controls++;
        else if (first) little++;
        else big++;
    }
    size_t most = NY_MAX(little, big);
    if (most < 2 || most < pairs / 8 || (NY_MIN(little, big) + controls) * 8 > most) return NULL;
    return little > big ? "UTF-16LE" : "UTF-16BE";
}

ny_code ny_text_refuse_binary(ny_slice head, bool is_narrow, ny_status *status) {
    static const signature kinds[] = {
        SIGNATURE("PK\3\4", "a zip archive or a workbook (.xlsx, .ods); unpack it, or save the sheet as CSV"),
        SIGNATURE("\xD0\xCF\x11\xE0", "an Excel workbook (.xls) or another Office file; save the sheet as CSV"),
        SIGNATURE("\x28\xB5\x2F\xFD", "compressed with zstd; pipe it in through zstdcat"),
        SIGNATURE("\xFD\x37zXZ", "compressed with xz; pipe it in through xzcat"),
        SIGNATURE("BZh91AY", "compressed with bzip2; pipe it in through bzcat"),
        SIGNATURE("\x1F\x8B", "gzipped twice; pipe it in through zcat"),
        SIGNATURE("SQLite format 3\0", "an SQLite database; export the table as CSV"),
        SIGNATURE("%PDF-", "a PDF document"),
        SIGNATURE("<?xml", "XML"),
        SIGNATURE("<!DOCTYPE", "a web page"),
        SIGNATURE("<!doctype", "a web page"),
        SIGNATURE("<html", "a web page"),
    };
    const char *kind = find_signature(head, kinds, NY_COUNT(kinds));
    if (!kind && head.size > 512 && memcmp(head.data + 257, "ustar", 5) == 0 && ny_text_contains(head, '\0'))
        kind = "a tar archive; unpack it";
    size_t controls = 0;
    for (size_t i = 0; i < head.size; i++) /* The first few and the last are in use as separators. */
        controls += head.data[i] == 0 || (head.data[i] > 2 && head.data[i] < '\t') ||
                    (head.data[i] > '\r' && head.data[i] < 0x1A);
    if (!kind && is_narrow && controls >= 4 && controls * 32 > head.size)
        kind = "binary data (if it is text, pass --encoding)";
    return kind ? ny_fail(status, NY_INVALID_ARGUMENT, "not CSV, JSON Lines or Parquet: this is %s", kind) : NY_OK;
}

typedef struct {
    uint64_t invalid, valid;
    uint64_t telling;       /* Valid characters that Windows-1252 text would hardly spell by chance. */
    uint64_t high, crowded; /* Bytes above ASCII, and those of them that follow two others. */
    uint64_t run, line, first_invalid_line;
} census;

/* Counts the characters that begin in the first `limit` bytes, and returns where the next begins. */
static size_t count_characters(census *counts, ny_slice bytes, size_t limit) {
    size_t at = 0;
    while (at < limit) {
        uint8_t lead = bytes.data[at];
        if (lead < 0x80) {
            counts->run = 0;
            counts->line += lead == '\n';
            at++;
            continue;
        }
        size_t size = ny_utf8_char_bytes(ny_text_after(bytes, at));
        if (size == 0 && counts->invalid++ == 0) counts->first_invalid_line = counts->line;
        counts->valid += size > 0;
        counts->telling += size > 0 && (lead == 0xC2 || lead == 0xC3 || lead == 0xE2 || lead == 0xEF);
        for (size_t end = at + NY_MAX(size, 1); at < end; at++, counts->high++) counts->crowded += ++counts->run > 2;
    }
    return at;
}

ny_code ny_text_is_windows_1252(ny_text_input *input, bool *out, ny_status *status) {
    enum { CHUNK_BYTES = 256 << 10, CHARACTER_BYTES_MAX = 4 };
    census counts = {.line = 1};
    uint8_t *chunk = ny_alloc(CHUNK_BYTES);
    ny_code code = NY_OK;
    ny_text_input_rewind(input);
    for (size_t held = 0, got = 1; code == NY_OK && got;) {
        code = ny_text_input_read(input, chunk + held, CHUNK_BYTES - held, &got, status);
        held += got;
        size_t used =
            count_characters(&counts, (ny_slice){chunk, held}, held - (held == CHUNK_BYTES ? CHARACTER_BYTES_MAX : 0));
        memmove(chunk, chunk + used, held - used);
        held -= used;
    }
    free(chunk);
    ny_text_input_rewind(input);
    *out = counts.telling == 0 && counts.invalid > 4 * counts.valid;
    if (code != NY_OK || !*out || counts.crowded * 5 <= counts.high) return code;
    /* Western languages have an accent here and there; other scripts fill whole words. */
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "line %" PRIu64
                   " is not UTF-8, and the file does not look like Windows-1252; name its encoding with "
                   "--encoding (such as windows-1251, shift_jis, gb18030 or euc-kr)",
                   counts.first_invalid_line);
}
