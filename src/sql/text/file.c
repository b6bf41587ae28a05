/* Opens a text file and drives its passes. */
#include "sql/text/file.h"

#include <strings.h>

#include "sql/text/encoding.h"

enum { HEAD_BYTES = 4096 };

static ny_code load_zone(const char *name, ny_time_zone **out, ny_status *status) {
    int32_t offset_seconds;
    bool is_offset = ny_text_parse_offset(ny_slice_of(name), &offset_seconds);
    *out = is_offset ? ny_time_zone_fixed(offset_seconds) : ny_time_zone_load(name);
    if (*out) return NY_OK;
    return ny_fail(
        status, NY_INVALID_ARGUMENT,
        "--timezone %s is not in the tzdata package; give a name like Europe/Berlin or an offset like +01:00",
        ny_quote_text(name).text);
}

static ny_code check_options(const ny_text_options *options, ny_status *status) {
    uint8_t delimiter = (uint8_t)options->delimiter;
    if (delimiter >= 0x80 || delimiter == '"' || ny_text_is_line_end(delimiter))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--delimiter must be an ASCII character other than a quote or a line end");
    if (options->decimal && options->decimal != '.' && options->decimal != ',')
        return ny_fail(status, NY_INVALID_ARGUMENT, "--decimal must be a point or a comma");
    if (options->no_header && options->header_line)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--no-header and --header-line exclude each other");
    return NY_OK;
}

static ny_code choose_encoding(ny_text_file *file, ny_slice head, ny_status *status) {
    const char *given = file->options.encoding, *evident = ny_text_evident_encoding(head);
    bool is_wide = evident && strcmp(evident, NY_TEXT_UTF8) != 0;
    ny_code code = ny_text_refuse_binary(head, !given && !is_wide, status);
    if (code != NY_OK) return code;
    if (given && is_wide && (strcasecmp(given, "utf-16") == 0 || strcasecmp(given, "utf16") == 0))
        given = NULL; /* That names no byte order. */
    if (!given && is_wide) ny_text_notes_add(&file->notes, "the encoding is %s", evident);
    file->assumes_utf8 = !given && !evident;
    return ny_text_stream_set_encoding(&file->stream, given ? given : evident ? evident : NY_TEXT_UTF8, status);
}

static bool is_named_json(const char *path) {
    static const char *const endings[] = {".json", ".jsonl", ".ndjson", NULL};
    ny_slice name = ny_slice_of(path);
    if (name.size > 3 && strcasecmp(path + name.size - 3, ".gz") == 0) name.size -= 3;
    const uint8_t *point = memrchr(name.data, '.', name.size);
    return point && ny_text_is_one_of(ny_text_after(name, (size_t)(point - name.data)), endings);
}

static ny_code recognise(ny_text_file *file, const char *path, ny_status *status) {
    uint8_t bytes[HEAD_BYTES];
    ny_slice head = {bytes, 0};
    ny_code code = ny_text_input_read(file->input, bytes, sizeof bytes, &head.size, status);
    if (code != NY_OK) return code;
    /* A header could begin with Parquet's magic too, but no control character would follow. */
    bool is_parquet =
        ny_text_starts_with(head, "PAR1") && (ny_text_contains(head, '\x15') || ny_text_contains(head, '\0'));
    if (is_parquet || file->format == NY_TEXT_PARQUET) {
        file->format = NY_TEXT_PARQUET;
        return ny_text_input_unpack(file->input, status);
    }
    code = choose_encoding(file, head, status);
    if (code == NY_OK) code = ny_text_stream_fill(&file->stream, status);
    if (code != NY_OK) return code;
    ny_slice text = ny_text_stream_rest(&file->stream);
    if (text.size == 0) return ny_fail(status, NY_INVALID_ARGUMENT, "the file is empty");
    if (file->format == NY_TEXT_GUESS)
        file->format = !file->options.delimiter && (ny_text_looks_like_json(text) || is_named_json(path)) ? NY_TEXT_JSON
                                                                                                          : NY_TEXT_CSV;
    ny_text_rewind(file);
    return NY_OK;
}

ny_code ny_text_open(const char *path, const ny_text_options *options, ny_text_file **out, ny_status *status) {
    *out = NULL;
    ny_text_file *file = NY_NEW(ny_text_file);
    file->options = *options;
    file->format = options->format;
    ny_code code = check_options(options, status);
    if (code == NY_OK && options->timezone) code = load_zone(options->timezone, &file->zone, status);
    if (code == NY_OK) code = ny_text_input_open(path, &file->options, &file->input, status);
    file->stream.input = file->input;
    if (code == NY_OK) code = recognise(file, path, status);
    if (code == NY_OK) *out = file;
    else ny_text_close(file);
    return code;
}

static void release_buffers(ny_text_file *file) {
    ny_text_free_output(file);
    ny_text_block_release(&file->block);
    free(file->csv.cells);
    free(file->json.object.members.items);
    file->csv.cells = NULL;
    file->json = (ny_text_json_pass){0};
    ny_text_stream_rewind(&file->stream);
}

void ny_text_rewind(ny_text_file *file) {
    release_buffers(file);
    file->in_pass = file->selects_doubtful_lines = false;
    for (size_t i = 0; i < file->fields.count; i++) file->fields.items[i].is_bound = false;
}

static void forget_fields(ny_text_file *file) {
    file->fields.count = 0;
    free(file->key_slots);
    file->key_slots = NULL;
    ny_arena_free(&file->names);
}

void ny_text_close(ny_text_file *file) {
    if (!file) return;
    release_buffers(file);
    forget_fields(file);
    ny_text_stream_free(&file->stream);
    ny_text_input_close(file->input);
    ny_time_zone_free(file->zone);
    ny_text_notes_free(&file->notes);
    free(file->fields.items);
    free(file->columns.items);
    free(file);
}

ny_code ny_text_next_block(ny_text_file *file, ny_status *status) {
    bool is_json = file->format == NY_TEXT_JSON;
    if (!file->in_pass) {
        ny_text_block_start(&file->block, (uint32_t)file->fields.count, is_json && !file->is_surveyed);
        file->csv = (ny_text_csv_pass){0};
        file->in_pass = true;
    }
    ny_text_block_clear(&file->block);
    return is_json ? ny_text_read_json(file, status) : ny_text_read_csv(file, status);
}

static bool doubts_encoding(const ny_text_file *file) {
    return file->assumes_utf8 && file->stream.saw_invalid;
}

static ny_code gather_evidence(ny_text_file *file, ny_status *status) {
    const ny_text_block *block = &file->block;
    for (size_t i = 0; i < file->fields.count; i++) file->fields.items[i].evidence = (ny_text_evidence){0};
    file->row_count = 0;
    ny_text_rewind(file);
    ny_code code;
    while ((code = ny_text_next_block(file, status)) == NY_OK && !ny_text_block_is_empty(block) &&
           !doubts_encoding(file)) {
        file->row_count += block->row_count + block->rejects.count;
        for (uint32_t field = 0; field < block->field_count; field++)
            ny_text_evidence_gather(&file->fields.items[field].evidence, block, field, &file->options);
    }
    return code;
}

/* Stops early, with nothing to trust, if it comes to doubt the encoding. */
static ny_code survey_once(ny_text_file *file, ny_status *status) {
    bool is_csv = file->format == NY_TEXT_CSV;
    ny_code code = is_csv ? ny_text_find_layout(file, status) : NY_OK;
    if (code == NY_OK && !doubts_encoding(file)) code = gather_evidence(file, status);
    const ny_text_footer_watch *watch = &file->csv.footer;
    if (code != NY_OK || doubts_encoding(file) || !is_csv || file->layout.footer_line || file->options.keep_footer ||
        (!watch->total_line && !watch->notes_line))
        return code;
    code = ny_text_footer_settle(file, status);
    return code == NY_OK ? gather_evidence(file, status) : code; /* Anew, without the footer. */
}

static ny_code settle_encoding(ny_text_file *file, ny_status *status) {
    file->assumes_utf8 = false;
    forget_fields(file);
    ny_text_notes_free(&file->notes);
    ny_text_rewind(file);
    bool is_western;
    ny_code code = ny_text_is_windows_1252(file->input, &is_western, status);
    if (code != NY_OK || !is_western) return code;
    ny_text_notes_add(&file->notes,
                      "the file is not UTF-8: read it as Windows-1252, which includes Latin-1 (see --encoding)");
    return ny_text_stream_set_encoding(&file->stream, "WINDOWS-1252", status);
}

/* A writer that quotes even numbers has no way to tell NULL from the empty string, and NULL is the likelier. */
static bool quotes_everything(const ny_text_file *file) {
    bool has_numbers = false;
    for (size_t i = 0; i < file->fields.count; i++) {
        const ny_text_evidence *evidence = &file->fields.items[i].evidence;
        if (evidence->bare_count) return false;
        has_numbers |= evidence->numbers.count && !evidence->words.count && !evidence->numbers.leading_zeros.count;
    }
    return has_numbers && file->layout.quotes_header && !file->options.all_text && file->options.null_count == 0;
}

static void note_odd_rows(ny_text_file *file) {
    const ny_text_sighting *quotes = &file->csv.stray_quotes, *shorts = &file->csv.short_rows;
    ny_text_block_note_skips(&file->block, &file->notes);
    if (quotes->count)
        ny_text_notes_add(&file->notes,
                          "kept the quotes of cells that go on after them in %" PRIu64 " row%s, first in " NY_SIGHTING,
                          quotes->count, ny_text_plural(quotes->count), NY_SIGHTED(*quotes));
    if (shorts->count)
        ny_text_notes_add(&file->notes, "filled %" PRIu64 " short row%s with NULLs, first " NY_SIGHTING, shorts->count,
                          ny_text_plural(shorts->count), NY_SIGHTED(*shorts));
}

/* JSON that is bad throughout has no columns, and the caller would speak only of those. */
static ny_code fail_at_first_reject(ny_text_file *file, ny_status *status) {
    ny_text_rewind(file);
    ny_code code = ny_text_next_block(file, status);
    if (code != NY_OK || file->block.rejects.count == 0) return code;
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s", file->block.rejects.items[0].message);
}

ny_code ny_text_survey(ny_text_file *file, ny_status *status) {
    NY_ASSERT(file->format != NY_TEXT_PARQUET && !file->is_surveyed);
    ny_code code = survey_once(file, status);
    if (doubts_encoding(file) && (code == NY_OK || code == NY_INVALID_ARGUMENT)) {
        code = settle_encoding(file, status);
        if (code == NY_OK) code = survey_once(file, status);
    }
    if (code == NY_OK && file->fields.count == 0 && file->row_count > 0) code = fail_at_first_reject(file, status);
    if (code == NY_OK) {
        note_odd_rows(file);
        code = ny_text_name_columns(file, status);
    }
    file->quotes_everything = quotes_everything(file);
    file->has_doubtful_lines = file->csv.saw_doubtful_lines;
    file->is_surveyed = code == NY_OK;
    ny_text_rewind(file);
    return code;
}

ny_code ny_text_read(ny_text_file *file, ny_text_rows *out, ny_status *status) {
    NY_ASSERT(file->is_surveyed);
    *out = (ny_text_rows){.at_end = true};
    ny_text_block *block = &file->block;
    if (file->in_pass && !block->origins) return NY_OK;
    ny_code code = ny_text_next_block(file, status);
    if (code != NY_OK) return code;
    if (ny_text_block_is_empty(block)) {
        release_buffers(file);
        return NY_OK;
    }
    ny_text_convert_block(file);
    *out = (ny_text_rows){.row_count = block->row_count,
                          .columns = file->output,
                          .lines = file->output_lines,
                          .rejects = block->rejects.items,
                          .reject_count = (uint32_t)block->rejects.count};
    return NY_OK;
}

bool ny_text_has_doubtful_lines(const ny_text_file *file) {
    return file->has_doubtful_lines;
}

void ny_text_select_doubtful_lines(ny_text_file *file) {
    NY_ASSERT(file->has_doubtful_lines && !file->in_pass);
    file->selects_doubtful_lines = true;
}

ny_text_format ny_text_file_format(const ny_text_file *file) {
    return file->format;
}

const char *ny_text_plain_path(const ny_text_file *file) {
    return ny_text_input_path(file->input);
}

uint32_t ny_text_column_count(const ny_text_file *file) {
    return (uint32_t)file->columns.count;
}

const ny_text_column *ny_text_column_at(const ny_text_file *file, uint32_t column) {
    return &ny_text_field_of(file, column)->column;
}

uint64_t ny_text_row_count(const ny_text_file *file) {
    return file->row_count;
}

ny_text_lines ny_text_line_counts(const ny_text_file *file) {
    return file->block.lines;
}

uint32_t ny_text_note_count(const ny_text_file *file) {
    return (uint32_t)file->notes.count;
}

const char *ny_text_note(const ny_text_file *file, uint32_t index) {
    NY_ASSERT(index < file->notes.count);
    return file->notes.items[index];
}
