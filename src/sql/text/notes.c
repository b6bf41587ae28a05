#include "sql/text/notes.h"

#include <stdarg.h>
#include <stdio.h>

void ny_text_notes_add(ny_text_notes *notes, const char *format, ...) {
    char note[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i], note) == 0) return;
    NY_PUSH(*notes, ny_strdup(note));
}

void ny_text_notes_free(ny_text_notes *notes) {
    for (size_t i = 0; i < notes->count; i++) free(notes->items[i]);
    free(notes->items);
    *notes = (ny_text_notes){0};
}
