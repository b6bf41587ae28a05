/* Sorts the records of a CSV file into rows, skipped lines and rejects. */
#include "sql/text/file.h"
#include "sql/text/sample.h"

static void add_row(ny_text_file *file, const ny_text_record *record, ny_text_origin origin) {
    ny_text_block *block = &file->block;
    if (record->has_stray_quote) ny_text_sight(&file->csv.stray_quotes, origin.line, origin.text);
    if (record->count < file->layout.least_cells) ny_text_sight(&file->csv.short_rows, origin.line, origin.text);
    ny_text_cell *cell = block->cells + ny_text_block_add_row(block, origin);
    size_t stride = block->row_capacity;
    uint32_t width = block->field_count, given = NY_MIN(record->count, width);
    for (uint32_t i = 0; i < given; i++) cell[i * stride] = record->cells[i];
    for (uint32_t i = given; i < width; i++) cell[i * stride] = (ny_text_cell){.kind = NY_CELL_BARE};
}

/* Whether only a guess keeps a line above or below the table from being a row. */
static bool is_doubtful(const ny_text_file *file, ny_text_origin origin) {
    if (ny_text_trim(origin.text).size == 0 || origin.line == file->layout.names_line) return false;
    return origin.line < file->layout.data_line ? !file->options.header_line : !file->options.skip_footer;
}

static void add_line_as_row(ny_text_file *file, ny_text_origin origin) {
    enum { SPLIT_SLACK_BYTES = 8 };
    uint8_t *copy = ny_arena_alloc(&file->block.arena, origin.text.size + SPLIT_SLACK_BYTES);
    memcpy(copy, origin.text.data, origin.text.size);
    memset(copy + origin.text.size, '\n', SPLIT_SLACK_BYTES);
    ny_text_record record = {.cells = file->csv.cells};
    if (ny_text_split((ny_slice){copy, origin.text.size}, NY_SPLIT_AT_END, file->layout.dialect, &file->block.arena,
                      &record))
        add_row(file, &record, origin);
}

/* Lines above and below the table are not split: their quotes may not pair. */
static ny_code pass_outer_line(ny_text_file *file, ny_status *status) {
    ny_text_stream *stream = &file->stream;
    ny_text_origin origin = {.line = stream->line, .line_count = 1};
    ny_code code = ny_text_stream_peek_line(stream, &origin.text, status);
    if (code != NY_OK) return code;
    if (ny_text_stream_is_done(stream)) return NY_OK;
    ny_text_stream_skip_line(stream, origin.text);
    if (is_doubtful(file, origin)) {
        file->csv.saw_doubtful_lines = true;
        if (file->selects_doubtful_lines) add_line_as_row(file, origin);
    }
    bool is_above = origin.line < file->layout.data_line;
    if (is_above && origin.line >= file->layout.header_line) file->block.lines.header++;
    else if (ny_text_trim(origin.text).size == 0) ny_text_block_skip(&file->block, NY_SKIP_BLANK, origin);
    else ny_text_block_skip(&file->block, is_above ? NY_SKIP_TITLE : NY_SKIP_FOOTER, origin);
    return NY_OK;
}

static bool is_blank(const ny_text_record *record, size_t field_count) {
    if (record->text.size == 1 && record->text.data[0] == 0x1A) return true; /* How DOS ended a file. */
    if (field_count == 1 && record->cells[0].kind == NY_CELL_QUOTED) return false;
    return !record->is_unclosed && ny_text_cell_trimmed(record->cells[0]).size == 0 &&
           ny_text_record_filled(record) == 0;
}

static bool is_comment(const ny_text_record *record, const ny_text_layout *layout) {
    if (record->count >= layout->least_cells && record->count <= layout->most_cells) return false;
    ny_slice text = record->text; /* #12 may be what is left of a row. */
    return ny_text_record_is_comment(record) ||
           (record->count == 1 && ny_text_take(&text, "#") && (text.size == 0 || !ny_text_is_digit(text.data[0])));
}

/* As when files were joined end to end. With one column, a value could as well equal the name. */
static bool repeats_header(const ny_text_file *file, const ny_text_record *record) {
    if (record->count != file->fields.count || record->count == 1) return false;
    ny_slice first = ny_text_cell_trimmed(record->cells[0]);
    bool has_bom = ny_text_take(&first, NY_TEXT_BOM);
    if (!has_bom && !ny_slice_equal(first, file->fields.items[0].heading)) return false;
    for (uint32_t i = 1; i < record->count; i++)
        if (!ny_slice_equal(ny_text_cell_trimmed(record->cells[i]), file->fields.items[i].heading)) return false;
    return file->layout.header_line != file->layout.data_line;
}

static const char *field_name(const ny_text_file *file, uint32_t field) {
    return field < file->fields.count ? file->fields.items[field].column.name : NULL;
}

static bool has_right_width(const ny_text_file *file, const ny_text_record *record) {
    if (record->count > file->layout.most_cells) return false;
    for (size_t i = file->fields.count; i < record->count; i++)
        if (ny_text_cell_trimmed(record->cells[i]).size) return false;
    return record->count >= file->layout.least_cells || file->options.fill_short_rows;
}

static bool reject_if_malformed(ny_text_file *file, const ny_text_record *record, ny_text_origin origin) {
    ny_text_block *block = &file->block;
    if (record->is_unclosed) {
        uint32_t last = NY_MIN(record->count, NY_TEXT_FIELDS_MAX) - 1;
        ny_text_block_reject(
            block, origin, field_name(file, last),
            "the quote in %s is not closed at the end of a cell; if quotes are plain text, pass --no-quotes",
            ny_quote(ny_text_cell_raw(record->cells[last])).text);
        return true;
    }
    if (!has_right_width(file, record)) {
        bool is_short = record->count < file->fields.count;
        ny_text_block_reject(block, origin, NULL, "%s has %u field%s, but the table has %zu; %s",
                             ny_quote(record->text).text, record->count, ny_text_plural(record->count),
                             file->fields.count,
                             is_short ? "pass --fill-short-rows to fill it with NULLs, or --skip-footer for a footer"
                                      : "a value with the delimiter in it needs quotes");
        return true;
    }
    for (uint32_t i = 0; file->stream.saw_invalid && i < record->count; i++) {
        ny_slice text = ny_text_cell_raw(record->cells[i]);
        if (ny_utf8_is_valid(text)) continue;
        ny_text_block_reject(block, origin, field_name(file, i), "%s " NY_TEXT_BAD_BYTES, ny_quote(text).text);
        return true;
    }
    return false;
}

static void skip_doubtful_record(ny_text_file *file, ny_text_skip_reason reason, const ny_text_record *record,
                                 ny_text_origin origin) {
    file->csv.saw_doubtful_lines = true;
    if (file->selects_doubtful_lines) add_row(file, record, origin);
    else ny_text_block_skip(&file->block, reason, origin);
}

static void sort_record(ny_text_file *file, const ny_text_record *record, ny_text_origin origin) {
    ny_text_block *block = &file->block;
    bool is_empty = is_blank(record, file->fields.count);
    if (is_empty) {
        ny_text_block_skip(block, record->count == 1 ? NY_SKIP_BLANK : NY_SKIP_SEPARATORS, origin);
    } else if (is_comment(record, &file->layout)) {
        skip_doubtful_record(file, NY_SKIP_COMMENT, record, origin);
    } else if (repeats_header(file, record)) {
        skip_doubtful_record(file, NY_SKIP_REPEATED_HEADER, record, origin);
    } else if (!file->selects_doubtful_lines) {
        if (!file->is_surveyed) ny_text_footer_see(file, record, origin.line);
        if (!reject_if_malformed(file, record, origin)) add_row(file, record, origin);
    }
    file->csv.footer.follows_blank = is_empty;
}

ny_code ny_text_read_csv(ny_text_file *file, ny_status *status) {
    ny_text_stream *stream = &file->stream;
    const ny_text_layout *layout = &file->layout;
    if (!file->csv.cells) file->csv.cells = ny_alloc(NY_TEXT_FIELDS_MAX * sizeof(ny_text_cell));
    ny_text_record record = {.cells = file->csv.cells};
    ny_code code = NY_OK;
    while (code == NY_OK && !ny_text_stream_is_done(stream) && !ny_text_block_is_full(&file->block)) {
        bool is_outside =
            stream->line < layout->data_line || (layout->footer_line && stream->line >= layout->footer_line);
        ny_text_horizon horizon = stream->ended                    ? NY_SPLIT_AT_END
                                  : ny_text_stream_is_full(stream) ? NY_SPLIT_WINDOW_FULL
                                                                   : NY_SPLIT_MORE_FOLLOWS;
        if (!is_outside &&
            ny_text_split(ny_text_stream_rest(stream), horizon, layout->dialect, &file->block.arena, &record)) {
            sort_record(file, &record, (ny_text_origin){stream->line, record.line_count, record.text});
            stream->at += record.size_bytes;
            stream->line += record.line_count;
        } else if (!ny_text_block_is_empty(&file->block)) {
            break; /* Reading on would move the window under its cells. */
        } else {
            ny_text_block_clear(&file->block);
            code = is_outside ? pass_outer_line(file, status) : ny_text_stream_fill(stream, status);
        }
    }
    return code;
}
