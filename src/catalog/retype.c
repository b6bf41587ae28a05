#include "catalog/retype.h"

#include "column/retype.h"

static ny_code place_guard(ny_draft *draft, ny_column *column, ny_column_shape shape, uint32_t known_version,
                           ny_status *status) {
    if (known_version + 1 != shape.version)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the table has been altered while column %s was checked",
                       ny_quote_text(column->name).text);
    column->guard = ny_arena_copy(&draft->arena, &shape, sizeof shape);
    return NY_OK;
}

static bool has_guard_of(const ny_column *column, const ny_alter_step *step) {
    return column->guard && column->guard->version == step->schema_version &&
           ny_type_equal(column->guard->type, step->column.type) && column->guard->nullable == step->column.nullable;
}

ny_code ny_draft_retype(ny_draft *draft, ny_column *column, const ny_alter_step *step, ny_status *status) {
    ny_column_shape shape = {step->column.type, step->column.nullable, draft->schema_version};
    if (step->stage == NY_RETYPE_CANCEL && !has_guard_of(column, step)) return NY_OK;
    if (step->stage == NY_RETYPE_CANCEL || ny_column_has_shape(column, shape)) {
        column->guard = NULL;
        return NY_OK;
    }
    ny_code code = ny_column_check_change(column, column - draft->columns.items < draft->key_count, shape, status);
    if (code != NY_OK) return code;
    if (step->stage == NY_RETYPE_GUARD) return place_guard(draft, column, shape, step->schema_version, status);
    if (ny_column_widens_to(column, shape) || (step->stage == NY_RETYPE_FINISH && has_guard_of(column, step)))
        return ny_column_change(column, shape, &draft->arena, status);
    return ny_fail(status, NY_INVALID_ARGUMENT, "column %s cannot become %s: %s", ny_quote_text(column->name).text,
                   ny_shape_name(shape).text,
                   step->stage == NY_RETYPE_FINISH ? "the check of its values was cancelled, or took too long"
                                                   : "its values have not been checked");
}
