/* The first records of a CSV file, from which its dialect and its header are guessed. */
#pragma once

#include "sql/text/split.h"
#include "sql/text/text.h"

typedef struct {
    ny_text_record record; /* Its count is of stored cells. */
    uint64_t line;
    uint32_t filled;
    bool follows_blank;
} ny_text_sampled;

/* Blank records are left out. Borrows the text it was made from. */
typedef struct {
    ny_text_dialect dialect;
    NY_ARRAY(ny_text_sampled) rows;
    uint32_t usual_count; /* The commonest number of cells above 1, or else 1. */
    ny_arena arena;
} ny_text_sample;

/* Samples a stream's window, which starts at `line`, in the dialect that suits it best. `delimiter` may be 0. */
void ny_text_sample_take(ny_slice window, bool is_whole, uint64_t line, char delimiter, const ny_text_options *options,
                         ny_text_sample *out);
void ny_text_sample_free(ny_text_sample *sample);

bool ny_text_record_is_comment(const ny_text_record *record); /* By its start alone: "# " or a code fence. */
bool ny_text_is_number(ny_slice text);                        /* With either decimal mark. */
bool ny_text_is_known_name(ny_slice text, const ny_text_options *options);
