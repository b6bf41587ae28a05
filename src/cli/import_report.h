/* What `nyala import` prints when it is done. */
#pragma once

#include "sql/import/import.h"

void ny_import_print_summary(const ny_import_options *options, const ny_import_report *report);
void ny_import_print_json(const ny_import_options *options, const ny_import_report *report);
