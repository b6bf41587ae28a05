/* Rows as lines of CSV, TSV or JSON Lines, spelled so that import reads the same values back. */
#pragma once

#include "sql/export/export.h"

void ny_records_put_header(ny_buffer *out, ny_export_format format, const ny_schema *schema);
void ny_records_put_row(ny_buffer *out, ny_export_format format, const ny_schema *schema, const ny_vector *columns,
                        uint32_t row, ny_buffer *scratch);
void ny_records_put_json_value(ny_buffer *out, ny_type type, ny_value value, ny_buffer *scratch);
/* In quotes only if it could otherwise be read as something else. */
void ny_records_put_csv_text(ny_buffer *out, ny_slice text);
