/* The state of a text file, shared by the parts of its reader. Only this folder includes it. */
#pragma once

#include "sql/text/evidence.h"
#include "sql/text/json_syntax.h"
#include "sql/text/split.h"
#include "sql/text/stream.h"
#include "sql/text/value.h"

/* A position in a CSV record, or a JSON key. Those that have a name or a value become columns. */
typedef struct {
    ny_slice heading;  /* As the file has it, trimmed: the header's cell, or the key. */
    const char *group; /* From the line above the header, or NULL. */
    ny_text_column column;
    ny_text_evidence evidence;
    bool is_bound, never_null;
    ny_text_rules rules;
} ny_text_field;

/* Where the table lies in a CSV file. */
typedef struct {
    ny_text_dialect dialect;
    uint64_t header_line, data_line;  /* Equal when there is no header. */
    uint64_t names_line;              /* Of the header's lines, the one that is neither groups nor units; or 0. */
    uint64_t footer_line;             /* 0 for none. */
    uint32_t least_cells, most_cells; /* In a row. Those beyond the fields must be empty. */
    bool quotes_header;               /* Every cell of it. */
} ny_text_layout;

/* What the rows so far would make of the end of a CSV file. */
typedef struct {
    ny_text_sighting totals;
    uint64_t total_line, notes_line; /* 0 unless only a footer has followed. */
    bool follows_blank;
    bool has_loose_rows; /* Some data had only its first cell, or followed a blank line. */
} ny_text_footer_watch;

typedef struct {
    ny_text_cell *cells; /* Of the current record. */
    ny_text_footer_watch footer;
    ny_text_sighting stray_quotes, short_rows;
    bool saw_doubtful_lines;
} ny_text_csv_pass;

typedef struct {
    ny_text_object object; /* The current one. */
    uint64_t counted_line; /* The last line that is accounted for. */
    bool line_has_punctuation;
    bool in_array;
} ny_text_json_pass;

struct ny_text_file {
    ny_text_options options;
    ny_text_format format;
    ny_text_input *input;
    ny_text_stream stream;
    bool assumes_utf8; /* Nothing has settled the encoding yet. */
    ny_time_zone *zone;
    ny_text_notes notes;

    ny_text_layout layout;
    NY_ARRAY(ny_text_field) fields;
    uint16_t *key_slots;        /* JSON: a hash table of field numbers plus 1. */
    NY_ARRAY(uint32_t) columns; /* Numbers of fields. */
    ny_arena names;
    uint64_t row_count;
    bool is_surveyed;
    bool quotes_everything; /* So "" is how the file writes NULL. */
    bool has_doubtful_lines;

    bool in_pass, selects_doubtful_lines;
    ny_text_block block;
    ny_text_csv_pass csv;
    ny_text_json_pass json;
    ny_text_cells *output; /* By column. */
    uint64_t *output_lines, *output_sets;
};

static inline ny_text_field *ny_text_field_of(const ny_text_file *file, uint32_t column) {
    NY_ASSERT(column < file->columns.count);
    return &file->fields.items[file->columns.items[column]];
}

/* file.c. A pass starts with the first block after ny_text_rewind, and ends with an empty one. */
NY_MUST_USE ny_code ny_text_next_block(ny_text_file *file, ny_status *status);

/* layout.c: finds the layout and adds the fields. */
NY_MUST_USE ny_code ny_text_find_layout(ny_text_file *file, ny_status *status);

/* csv.c and json.c add to the block, and leave it empty only at the end. */
NY_MUST_USE ny_code ny_text_read_csv(ny_text_file *file, ny_status *status);
NY_MUST_USE ny_code ny_text_read_json(ny_text_file *file, ny_status *status);
bool ny_text_looks_like_json(ny_slice head);

/* footer.c: watches each record that is not blank; and after a pass sets the layout's footer_line, if there is one. */
void ny_text_footer_see(ny_text_file *file, const ny_text_record *record, uint64_t line);
NY_MUST_USE ny_code ny_text_footer_settle(ny_text_file *file, ny_status *status);

/* names.c */
void ny_text_add_field(ny_text_file *file, ny_slice heading);
NY_MUST_USE ny_code ny_text_name_columns(ny_text_file *file, ny_status *status);

/* spelling.c: the column's decimal mark, 0 if that is ambiguous; its date order, NY_ORDER_GUESS if that is. */
char ny_text_settle_mark(const ny_text_file *file, const ny_text_field *field);
ny_date_order ny_text_settle_order(const ny_text_file *file, const ny_text_field *field);

/* convert.c: turns the block into the output. */
void ny_text_convert_block(ny_text_file *file);
void ny_text_free_output(ny_text_file *file);

static inline bool ny_text_keeps_spaces(const ny_text_options *options) {
    return options->keep_spaces || options->all_text;
}

#define NY_TEXT_BAD_BYTES "has bytes that are not valid in the file's encoding; name the right one with --encoding"
