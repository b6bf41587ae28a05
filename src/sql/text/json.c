/* Turns JSON Lines, or an array of objects, into rows. */
#include "base/hash.h"
#include "sql/text/file.h"

/* A fault this near the end of the window may only be a token that was cut. */
enum { TOKEN_BYTES_MAX = 16, KEY_SLOTS = 4096 };
_Static_assert(KEY_SLOTS > 2 * NY_COLUMNS_MAX, "the table of keys never fills");

static bool is_comment(ny_slice text) {
    return ny_text_starts_with(text, "//") || ny_text_starts_with(text, "#") || ny_text_starts_with(text, "```");
}

static ny_slice first_line(ny_slice text) {
    ny_slice line = {text.data, 0};
    while (line.size < text.size && !ny_text_is_line_end(text.data[line.size])) line.size++;
    return line;
}

static ny_slice skip_blanks(ny_slice text) {
    while (text.size && (text.data[0] <= ' ' || is_comment(text)))
        text = ny_text_after(text, text.data[0] <= ' ' ? 1 : first_line(text).size);
    return text;
}

bool ny_text_looks_like_json(ny_slice head) {
    head = skip_blanks(head);
    bool is_array = ny_text_take(&head, "[");
    head = skip_blanks(head);
    if (is_array && ny_text_starts_with(head, "]")) return true;
    if (!ny_text_take(&head, "{")) return false;
    head = skip_blanks(head);
    return ny_text_starts_with(head, "\"") || ny_text_starts_with(head, "}");
}

/* Several records may share a line, which counts for the first of them. */
static ny_text_origin claim_lines(ny_text_file *file, ny_slice text, uint32_t line_ends) {
    uint64_t line = file->stream.line;
    ny_text_origin origin = {line, line_ends + (file->json.counted_line < line), text};
    file->json.counted_line = file->stream.line = line + line_ends;
    file->stream.at += text.size;
    return origin;
}

static void finish_line(ny_text_file *file) {
    ny_text_skip_reason reason = file->json.line_has_punctuation ? NY_SKIP_PUNCTUATION : NY_SKIP_BLANK;
    ny_text_block_skip(&file->block, reason, claim_lines(file, (ny_slice){0}, 0));
    file->json.line_has_punctuation = false;
}

static ny_code find_field(ny_text_file *file, ny_slice key, uint32_t likely, uint32_t *field, ny_status *status) {
    *field = likely;
    if (likely < file->fields.count && ny_slice_equal(file->fields.items[likely].heading, key)) return NY_OK;
    if (!file->key_slots) file->key_slots = NY_NEW_ARRAY(uint16_t, KEY_SLOTS);
    size_t slot = ny_hash(key) % KEY_SLOTS;
    for (; file->key_slots[slot]; slot = (slot + 1) % KEY_SLOTS) {
        *field = file->key_slots[slot] - 1U;
        if (ny_slice_equal(file->fields.items[*field].heading, key)) return NY_OK;
    }
    if (file->is_surveyed) return ny_fail(status, NY_IO_ERROR, "the file changed while it was being read");
    if (file->fields.count == NY_COLUMNS_MAX || key.size > 16 * NY_KIB)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "line %" PRIu64 ": the key %s is over the limit of %d columns, or of 16 KiB in a key",
                       file->stream.line, ny_quote(key).text, NY_COLUMNS_MAX);
    *field = (uint32_t)file->fields.count;
    file->key_slots[slot] = (uint16_t)(*field + 1);
    ny_text_add_field(file, key);
    ny_text_block_add_field(&file->block);
    return NY_OK;
}

static bool reject_if_invalid(ny_text_file *file, ny_text_origin origin) {
    if (!file->stream.saw_invalid || ny_utf8_is_valid(origin.text)) return false;
    const ny_text_object *object = &file->json.object;
    const char *column = NULL;
    ny_slice text = origin.text;
    for (size_t i = 0; i < object->members.count && !column; i++) {
        ny_text_member member = object->members.items[i];
        if (ny_utf8_is_valid(ny_text_cell_raw(member.value))) continue;
        column = ny_arena_text(&file->block.arena, member.key.data, member.key.size);
        text = ny_text_cell_raw(member.value);
    }
    ny_text_block_reject(&file->block, origin, column, "%s " NY_TEXT_BAD_BYTES, ny_quote(text).text);
    return true;
}

static ny_code add_object(ny_text_file *file, ny_text_origin origin, ny_status *status) {
    if (reject_if_invalid(file, origin)) return NY_OK;
    ny_text_block *block = &file->block;
    const ny_text_object *object = &file->json.object;
    uint32_t row = block->row_count;
    for (uint32_t field = 0; field < block->field_count; field++)
        ny_text_block_column(block, field)[row] = (ny_text_cell){.kind = NY_CELL_ABSENT};
    for (uint32_t i = 0, likely = 0; i < object->members.count; i++) {
        uint32_t field, known_count = block->field_count;
        ny_text_member member = object->members.items[i];
        ny_code code = find_field(file, member.key, likely, &field, status);
        if (code != NY_OK) return code;
        ny_text_cell *cell = ny_text_block_column(block, field) + row;
        if (field < known_count && cell->kind != NY_CELL_ABSENT) {
            ny_text_block_reject(block, origin, NULL, "the key %s comes twice", ny_quote(member.key).text);
            return NY_OK;
        }
        *cell = member.value;
        likely = field + 1;
    }
    ny_text_block_add_row(block, origin);
    return NY_OK;
}

/* JSON Lines go on at the next line. After a fault in an array or an indented object, nothing shows where. */
static ny_code refuse_object(ny_text_file *file, ny_slice rest, ny_status *status) {
    const ny_text_object *object = &file->json.object;
    ny_slice line = first_line(rest);
    if (file->json.in_array || (ny_text_trim(line).size == 1 && line.data[0] == '{')) {
        ny_slice found = first_line(ny_text_after(rest, object->size_bytes));
        return ny_fail(status, NY_INVALID_ARGUMENT, "line %" PRIu64 ": not valid JSON: expected %s at %s",
                       file->stream.line + object->line_ends, object->fault,
                       found.size ? ny_quote(found).text : "its end");
    }
    ny_slice found = ny_text_after(line, NY_MIN(line.size, object->size_bytes));
    ny_text_block_reject(&file->block, claim_lines(file, line, 0), NULL, "not valid JSON: expected %s at %s",
                         object->fault, found.size ? ny_quote(found).text : "the end of the line");
    return NY_OK;
}

/* Takes one byte of what may stand between objects. */
static bool take_between(ny_text_file *file, ny_slice rest) {
    ny_text_json_pass *json = &file->json;
    uint8_t byte = rest.data[0];
    if (ny_text_is_line_end(byte)) {
        finish_line(file);
        ny_text_stream_skip_line(&file->stream, (ny_slice){0});
        return true;
    }
    bool is_bracket = json->in_array ? byte == ']' : byte == '[' && ny_text_looks_like_json(rest);
    if (!is_bracket && byte != ',' && !ny_text_is_space(byte)) return false;
    json->in_array ^= is_bracket;
    json->line_has_punctuation |= !ny_text_is_space(byte);
    file->stream.at++;
    if (ny_text_stream_is_done(&file->stream)) finish_line(file);
    return true;
}

/* Sets *needs_more, having consumed nothing, if the window ends too soon. */
static ny_code take_next(ny_text_file *file, bool *needs_more, ny_status *status) {
    ny_slice rest = ny_text_stream_rest(&file->stream);
    bool more_follows = !file->stream.ended;
    *needs_more = more_follows && rest.size < 4 * NY_KIB; /* Enough to see what a bracket opens. */
    if (*needs_more || take_between(file, rest)) return NY_OK;
    ny_text_object *object = &file->json.object;
    if (ny_text_parse_object(rest, &file->block.arena, object))
        return add_object(file, claim_lines(file, (ny_slice){rest.data, object->size_bytes}, object->line_ends),
                          status);
    *needs_more = more_follows && (object->size_bytes + TOKEN_BYTES_MAX >= rest.size ||
                                   (!file->json.in_array && first_line(rest).size == rest.size));
    if (*needs_more) return NY_OK;
    if (!is_comment(rest)) return refuse_object(file, rest, status);
    ny_text_block_skip(&file->block, NY_SKIP_COMMENT, claim_lines(file, first_line(rest), 0));
    return NY_OK;
}

ny_code ny_text_read_json(ny_text_file *file, ny_status *status) {
    while (!ny_text_stream_is_done(&file->stream) && !ny_text_block_is_full(&file->block)) {
        bool needs_more;
        ny_code code = take_next(file, &needs_more, status);
        if (code == NY_OK && needs_more) {
            if (!ny_text_block_is_empty(&file->block)) return NY_OK; /* Filling would move the window under it. */
            ny_text_block_clear(&file->block);
            code = ny_text_stream_fill(&file->stream, status);
        }
        if (code != NY_OK) return code;
    }
    if (!ny_text_stream_is_done(&file->stream) || !file->json.in_array) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "line %" PRIu64 ": the file ends inside its JSON array",
                   file->stream.line);
}
