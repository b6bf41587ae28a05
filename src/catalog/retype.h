/* The step that changes a column's type or nullability. Private to this folder. */
#pragma once

#include "catalog/draft.h"

/* `column` is the draft's, whose schema version has been raised. */
NY_MUST_USE ny_code ny_draft_retype(ny_draft *draft, ny_column *column, const ny_alter_step *step, ny_status *status);
