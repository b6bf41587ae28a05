/* Settles a CSV file's dialect, header and width from its first megabyte. */
#include "sql/text/file.h"
#include "sql/text/header.h"

enum { SAMPLE_BYTES = 1 << 20, SAMPLE_LINES = 8 };

/* Passes blank lines, Excel's sep= line, and whatever lies above a given header line. */
static ny_code skip_to_table(ny_text_file *file, char *delimiter, ny_status *status) {
    ny_text_stream *stream = &file->stream;
    while (!ny_text_stream_is_done(stream)) {
        ny_slice line;
        ny_code code = ny_text_stream_peek_line(stream, &line, status);
        if (code != NY_OK) return code;
        ny_slice hint = line;
        ny_text_take(&hint, "\"");
        bool is_hint = (ny_text_take(&hint, "sep=") || ny_text_take(&hint, "SEP=")) && hint.size && hint.size <= 2 &&
                       hint.data[0] < 0x80 && hint.data[0] != '"';
        if (is_hint && !*delimiter) *delimiter = (char)hint.data[0];
        uint64_t given = file->options.header_line;
        if (given ? stream->line >= given : !is_hint && ny_text_trim(line).size) break;
        ny_text_stream_skip_line(stream, line);
    }
    return NY_OK;
}

static ny_code fill_sample(ny_text_stream *stream, ny_status *status) {
    while (!stream->ended && !ny_text_stream_is_full(stream)) {
        ny_slice rest = ny_text_stream_rest(stream);
        size_t lines = 0;
        for (size_t i = 0; i < rest.size && lines < SAMPLE_LINES; i++) lines += ny_text_is_line_end(rest.data[i]);
        if (rest.size >= SAMPLE_BYTES && lines == SAMPLE_LINES) break;
        ny_code code = ny_text_stream_fill(stream, status);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}

static uint32_t filled_width(const ny_text_record *record) {
    uint32_t width = record->count;
    while (width && ny_text_cell_trimmed(record->cells[width - 1]).size == 0) width--;
    return width;
}

/* Rows may lack cells at the end that no row uses, and may have spare empty ones if most rows do. */
static void measure_rows(const ny_text_sample *sample, const ny_text_sampled *names, ny_text_layout *layout) {
    uint32_t width = names->record.count;
    layout->least_cells = filled_width(&names->record);
    size_t padded = 0, others = 0;
    for (const ny_text_sampled *row = names + 1; row < sample->rows.items + sample->rows.count; row++) {
        uint32_t used = filled_width(&row->record);
        if (used <= width) layout->least_cells = NY_MAX(layout->least_cells, used);
        if (used <= width && row->record.count == sample->usual_count) padded++;
        else others++;
    }
    layout->most_cells = padded > others ? NY_MAX(width, sample->usual_count) : width;
}

static ny_code add_named_fields(ny_text_file *file, const ny_text_header *header, ny_status *status) {
    const ny_text_record *names = &header->names->record, *groups = header->groups ? &header->groups->record : NULL;
    if (!ny_utf8_is_valid(names->text) || (groups && !ny_utf8_is_valid(groups->text)))
        return ny_fail(status, NY_INVALID_ARGUMENT, "line %" PRIu64 ": the header %s " NY_TEXT_BAD_BYTES,
                       header->names->line, ny_quote(names->text).text);
    if (names->is_unclosed)
        return ny_fail(status, NY_INVALID_ARGUMENT, "line %" PRIu64 ": a quote in the header is never closed",
                       header->names->line);
    const char *group = NULL;
    file->layout.quotes_header = true;
    for (uint32_t i = 0; i < names->count; i++) {
        ny_slice heading = ny_text_cell_trimmed(names->cells[i]);
        if (i == 0 && names->cells[0].kind == NY_CELL_BARE && ny_text_starts_with(heading, "# ") &&
            !ny_text_contains(ny_text_after(heading, 2), ' '))
            heading = ny_text_after(heading, 2);
        ny_text_add_field(file, heading);
        file->layout.quotes_header &= names->cells[i].kind == NY_CELL_QUOTED;
        ny_slice above = groups && i < groups->count ? ny_text_cell_trimmed(groups->cells[i]) : (ny_slice){0};
        if (above.size) group = ny_arena_text(&file->names, above.data, above.size);
        if (above.size || heading.size) file->fields.items[i].group = group;
    }
    return NY_OK;
}

static ny_code adopt_header(ny_text_file *file, const ny_text_sample *sample, ny_status *status) {
    ny_text_layout *layout = &file->layout;
    ny_text_header header = ny_text_header_find(sample, &file->options);
    if (!header.names) {
        layout->header_line = layout->data_line = header.first_data->line;
        layout->least_cells = layout->most_cells = sample->usual_count;
        layout->quotes_header = true;
        for (uint32_t i = 0; i < sample->usual_count; i++) ny_text_add_field(file, (ny_slice){0});
        if (!file->options.no_header)
            ny_text_notes_add(&file->notes,
                              "no header: line %" PRIu64 " looks like data (or pass --header-line %" PRIu64 ")",
                              layout->data_line, layout->data_line);
        return NY_OK;
    }
    const ny_text_sampled *last = header.units ? header.units : header.names;
    layout->header_line = header.groups ? header.groups->line : header.names->line;
    layout->names_line = header.names->line;
    layout->data_line = last->line + last->record.line_count;
    measure_rows(sample, header.names, layout);
    if (header.is_assumed)
        ny_text_notes_add(&file->notes, "took line %" PRIu64 " for the header; if it is data, pass --no-header",
                          header.names->line);
    else if (header.names->line > 1 && !file->options.header_line)
        ny_text_notes_add(&file->notes, "the header is on line %" PRIu64, header.names->line);
    if (header.groups)
        ny_text_notes_add(&file->notes, "the names begin with the groups on line %" PRIu64, header.groups->line);
    if (header.units)
        ny_text_notes_add(&file->notes,
                          "took " NY_SIGHTING " for units, not data; --header-line %" PRIu64 " reads it as data",
                          ny_quote(last->record.text).text, last->line, header.names->line);
    return add_named_fields(file, &header, status);
}

static void note_dialect(ny_text_file *file) {
    ny_text_dialect dialect = file->layout.dialect;
    if (!file->options.delimiter && dialect.delimiter != ',') {
        if (dialect.delimiter == '\n') ny_text_notes_add(&file->notes, "found one column (or pass --delimiter)");
        else
            ny_text_notes_add(&file->notes, "the delimiter is %s",
                              dialect.delimiter == '\t' ? "a tab" : ny_quote((ny_slice){&dialect.delimiter, 1}).text);
    }
    if (dialect.quoting == NY_QUOTES_BACKSLASHED)
        ny_text_notes_add(&file->notes, "a backslash escapes quotes and backslashes inside quotes");
}

static ny_code find_given_footer(ny_text_file *file, ny_status *status) {
    ny_text_stream *stream = &file->stream;
    uint64_t after_last = 0;
    while (!ny_text_stream_is_done(stream)) {
        ny_slice line;
        ny_code code = ny_text_stream_peek_line(stream, &line, status);
        if (code != NY_OK) return code;
        ny_text_stream_skip_line(stream, line);
        if (ny_text_trim(line).size) after_last = stream->line;
    }
    uint64_t count = file->options.skip_footer;
    if (after_last < file->layout.data_line || count > after_last - file->layout.data_line)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--skip-footer %" PRIu64 " is more lines than follow the header",
                       count);
    file->layout.footer_line = after_last - count;
    return NY_OK;
}

ny_code ny_text_find_layout(ny_text_file *file, ny_status *status) {
    ny_text_stream *stream = &file->stream;
    char delimiter = file->options.delimiter;
    ny_code code = skip_to_table(file, &delimiter, status);
    if (code == NY_OK) code = fill_sample(stream, status);
    if (code != NY_OK) return code;

    ny_text_sample sample;
    ny_text_sample_take(ny_text_stream_rest(stream), stream->ended, stream->line, delimiter, &file->options, &sample);
    file->layout = (ny_text_layout){.dialect = sample.dialect};
    uint64_t given = file->options.header_line;
    if (given && (sample.rows.count == 0 || sample.rows.items[0].line != given)) {
        code = ny_fail(status, NY_INVALID_ARGUMENT, "--header-line %" PRIu64 ": that line is blank or past the end",
                       given);
    } else if (sample.rows.count == 0 && ny_text_stream_is_full(stream)) {
        code = ny_text_stream_fill(stream, status); /* Says that the row is too long. */
    } else if (sample.rows.count == 0) {
        code = ny_fail(status, NY_INVALID_ARGUMENT, "the file is empty: it has no header and no rows");
    } else {
        note_dialect(file);
        code = adopt_header(file, &sample, status);
    }
    ny_text_sample_free(&sample);
    return code == NY_OK && file->options.skip_footer ? find_given_footer(file, status) : code;
}
