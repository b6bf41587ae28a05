/* Makes columns, with names that a table can have, of a file's fields. */
#include <stdio.h>
#include <strings.h>

#include "sql/text/file.h"

void ny_text_add_field(ny_text_file *file, ny_slice heading) {
    heading.data = (const uint8_t *)ny_arena_text(&file->names, heading.data, heading.size);
    NY_PUSH(file->fields, (ny_text_field){.heading = heading});
}

/* Appends `text` without outer spaces, and with one space for each run of line breaks and control characters. */
static void put_tidied(ny_buffer *name, ny_slice text) {
    size_t end = name->size;
    while (text.size) {
        bool is_first = name->size == 0;
        if (ny_text_take(&text, NY_TEXT_BOM)) continue;
        if (ny_text_take(&text, NY_TEXT_NO_BREAK_SPACE)) {
            if (!is_first) ny_put_u8(name, ' ');
            continue;
        }
        uint8_t byte = text.data[0];
        text = ny_text_after(text, 1);
        if (byte > ' ' && byte != 0x7F) {
            ny_put_u8(name, byte);
            end = name->size;
        } else if (!is_first && (byte == ' ' || name->data[name->size - 1] != ' ')) {
            ny_put_u8(name, ' ');
        }
    }
    name->size = end;
}

static const char *keep_name(ny_text_file *file, ny_slice name, const char *suffix) {
    size_t room = NY_NAME_BYTES_MAX - strlen(suffix);
    if (name.size > room) {
        name.size = room;
        while ((name.data[name.size] & 0xC0) == 0x80) name.size--;
    }
    char text[NY_NAME_BYTES_MAX + 1];
    int size = snprintf(text, sizeof text, "%.*s%s", (int)name.size, (const char *)name.data, suffix);
    return ny_arena_text(&file->names, text, (size_t)size);
}

static void name_field(ny_text_file *file, ny_text_field *field, size_t position) {
    ny_buffer name = {0};
    if (field->group) put_tidied(&name, ny_slice_of(field->group));
    if (name.size && field->heading.size) ny_put_u8(&name, ' ');
    put_tidied(&name, field->heading);
    field->column.is_named = name.size > 0;
    field->column.value_count = field->evidence.value_count;
    if (name.size == 0) ny_put_format(&name, "column%zu", position);
    field->column.name = keep_name(file, ny_buffer_slice(&name), "");
    if (name.size > NY_NAME_BYTES_MAX)
        ny_text_notes_add(&file->notes, "cut the name of column %zu to %d bytes", position, NY_NAME_BYTES_MAX);
    ny_buffer_free(&name);
}

/* How many of the first `count` columns have the name. */
static uint32_t count_named(const ny_text_file *file, size_t count, const char *name) {
    uint32_t same = 0;
    for (uint32_t i = 0; i < count; i++) same += strcasecmp(ny_text_field_of(file, i)->column.name, name) == 0;
    return same;
}

/* Goes backwards, so that the columns before still have their own names to count. */
static void number_duplicates(ny_text_file *file) {
    for (uint32_t i = (uint32_t)file->columns.count; i-- > 1;) {
        ny_text_column *column = &ny_text_field_of(file, i)->column;
        uint32_t number = count_named(file, i, column->name);
        if (number == 0) continue;
        const char *name = NULL;
        for (uint32_t attempt = 1; !name || count_named(file, file->columns.count, name); attempt++) {
            char suffix[32];
            if (attempt == 1) (void)snprintf(suffix, sizeof suffix, "_%u", number + 1);
            else (void)snprintf(suffix, sizeof suffix, "_%u_%u", number + 1, attempt);
            name = keep_name(file, ny_slice_of(column->name), suffix);
        }
        ny_text_notes_add(&file->notes, "column %u repeats the name %s and is called %s", file->columns.items[i] + 1,
                          ny_quote_text(column->name).text, ny_quote_text(name).text);
        column->name = name;
    }
}

/* A file without a header takes the table's names in order, unless the table was made from such a file. */
static void borrow_known_names(ny_text_file *file) {
    const ny_text_options *options = &file->options;
    if (file->format != NY_TEXT_CSV || file->layout.header_line != file->layout.data_line || !options->table_exists ||
        file->fields.count > options->known_count)
        return;
    for (uint32_t i = 0; i < options->known_count; i++)
        if (strcmp(options->known_names[i], "column1") == 0) return;
    if (file->fields.count < options->known_count && !options->no_header) return;
    for (size_t i = 0; i < file->fields.count; i++) {
        ny_slice name = ny_slice_of(options->known_names[i]);
        file->fields.items[i].column.name = ny_arena_text(&file->names, name.data, name.size);
        file->fields.items[i].column.is_named = true;
    }
    ny_text_notes_add(&file->notes, "took the fields for the table's columns, in the table's order");
}

ny_code ny_text_name_columns(ny_text_file *file, ny_status *status) {
    for (size_t i = 0; i < file->fields.count; i++) name_field(file, &file->fields.items[i], i + 1);
    borrow_known_names(file);
    for (uint32_t i = 0; i < file->fields.count; i++) {
        const ny_text_column *column = &file->fields.items[i].column;
        if (column->is_named || column->value_count) NY_PUSH(file->columns, i);
    }
    size_t unused = file->fields.count - file->columns.count;
    if (unused)
        ny_text_notes_add(&file->notes, "left out %zu column%s with no name and no values", unused,
                          ny_text_plural(unused));
    if (file->columns.count > NY_COLUMNS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the file has %zu columns, and the limit is %d",
                       file->columns.count, NY_COLUMNS_MAX);
    number_duplicates(file);
    return NY_OK;
}
