/* Finds the header among the first records of a CSV file. */
#pragma once

#include "sql/text/sample.h"

/* Rows of the sample, each NULL if there is none. */
typedef struct {
    const ny_text_sampled *groups; /* Just above the names; given only where these repeat or leave gaps. */
    const ny_text_sampled *names;
    const ny_text_sampled *units;      /* Just below them. */
    const ny_text_sampled *first_data; /* Only when there are no names. */
    bool is_assumed;                   /* Nothing shows that the names are not data. */
} ny_text_header;

/* The sample must have a row. With the header_line option it starts at that line. */
ny_text_header ny_text_header_find(const ny_text_sample *sample, const ny_text_options *options);
