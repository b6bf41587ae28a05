/* Sentences that tell the user what was guessed or skipped. */
#pragma once

#include <inttypes.h>

#include "sql/text/words.h"

typedef NY_ARRAY(char *) ny_text_notes;

void ny_text_notes_add(ny_text_notes *notes, const char *format, ...) NY_PRINTF(2, 3); /* Unless it is there. */
void ny_text_notes_free(ny_text_notes *notes);

/* How often something was seen, and where first. */
typedef struct {
    uint64_t count, line;
    ny_label value;
} ny_text_sighting;

static inline void ny_text_sight(ny_text_sighting *sighting, uint64_t line, ny_slice value) {
    if (sighting->count++) return;
    sighting->line = line;
    sighting->value = ny_quote(value);
}

/* For a format and its arguments: 'NA' on line 7. */
#define NY_SIGHTING "%s on line %" PRIu64
#define NY_SIGHTED(sighting) (sighting).value.text, (sighting).line
