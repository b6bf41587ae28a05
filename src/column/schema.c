#include "column/schema.h"

#include "column/changes.h"
#include "column/format.h"
#include "column/retype.h"
#include "column/schema_unchecked.h"
#include "column/utf8.h"

typedef struct {
    ny_schema schema; /* First, so that the public pointer leads here. */
    ny_refs refs;
    const ny_column **by_id, **by_name;
    const ny_column *sequence;
    ny_arena arena;
} owned_schema;

bool ny_encoding_suits(ny_encoding_hint encoding, ny_type type) {
    ny_physical physical = ny_type_physical(type);
    switch (encoding) {
    case NY_ENCODING_AUTO:
    case NY_ENCODING_PLAIN: return true;
    case NY_ENCODING_PREFIX:
    case NY_ENCODING_DICT: return physical == NY_BYTES;
    case NY_ENCODING_RLE: return ny_physical_is_integer(physical);
    case NY_ENCODING_BIT_SHUFFLE: return physical != NY_BYTES && type.kind != NY_BOOL;
    }
    return false;
}

static ny_code check_hints(const ny_column *column, ny_status *status) {
    if (!ny_encoding_name(column->encoding))
        return ny_fail(status, NY_INVALID_ARGUMENT, "unknown encoding number %d", (int)column->encoding);
    if (!ny_encoding_suits(column->encoding, column->type))
        return ny_fail(status, NY_NOT_SUPPORTED, "encoding %s is not supported for type %s",
                       ny_encoding_name(column->encoding), ny_type_name(column->type).text);
    if (!ny_compression_name(column->compression))
        return ny_fail(status, NY_INVALID_ARGUMENT, "unknown compression number %d", (int)column->compression);
    if (column->block_size < 0) return ny_fail(status, NY_INVALID_ARGUMENT, "the block size must not be negative");
    return column->comment ? ny_utf8_check("a comment", column->comment, NY_COMMENT_BYTES_MAX, status) : NY_OK;
}

static ny_code check_default(ny_type type, ny_value value, ny_status *status) {
    ny_physical physical = ny_type_physical(type);
    if (value.is_null) return ny_fail(status, NY_INVALID_ARGUMENT, "a default must not be NULL");
    if (physical == NY_BYTES && value.bytes.size > NY_DEFAULT_BYTES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a default may have at most %d bytes, but this one has %zu",
                       NY_DEFAULT_BYTES_MAX, value.bytes.size);
    bool fits = type.kind != NY_VARCHAR || ny_utf8_count(value.bytes) <= type.length;
    if (ny_physical_is_integer(physical)) {
        ny_limits limits = ny_type_limits(type);
        fits = value.integer >= limits.min && value.integer <= limits.max;
    }
    if (fits) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "the default %s does not fit type %s", ny_quote_value(type, value).text,
                   ny_type_name(type).text);
}

static ny_code check_auto_incrementing(const ny_column *column, bool is_last_key, ny_status *status) {
    bool has_the_name = strcmp(column->name, NY_AUTO_INCREMENTING_NAME) == 0;
    if (!column->auto_incrementing && !has_the_name) return NY_OK;
    if (!column->auto_incrementing)
        return ny_fail(status, NY_INVALID_ARGUMENT, "that name is reserved for the auto-incrementing column");
    if (!has_the_name)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the auto-incrementing column must be named %s",
                       NY_AUTO_INCREMENTING_NAME);
    if (!is_last_key || column->type.kind != NY_INT64)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the auto-incrementing column must be a BIGINT that ends the key");
    if (column->has_read_default || column->has_write_default || column->immutable)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the auto-incrementing column can neither have a default nor be immutable");
    return NY_OK;
}

static ny_code check_sequence(const ny_column *column, bool is_key, ny_status *status) {
    if (!column->is_sequence) return NY_OK;
    if (is_key || column->immutable)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the sequence column can neither be in the primary key nor be immutable");
    if (ny_physical_is_integer(ny_type_physical(column->type)) && column->type.kind != NY_BOOL) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "the sequence column must be an integer, a DECIMAL, a DATE or a TIMESTAMP, not %s",
                   ny_type_name(column->type).text);
}

static ny_code check_column(const ny_schema *schema, uint32_t index, ny_status *status) {
    const ny_column *column = &schema->columns[index];
    bool is_key = index < schema->key_count;
    if (column->id > INT32_MAX) return ny_fail(status, NY_INVALID_ARGUMENT, "id %u is too large", column->id);
    ny_code code = ny_type_check(column->type, status);
    if (code != NY_OK) return code;
    if (is_key && column->nullable) return ny_fail(status, NY_INVALID_ARGUMENT, "a key column must not be nullable");
    if (is_key && !ny_type_can_be_key(column->type))
        return ny_fail(status, NY_INVALID_ARGUMENT, "a key column must not have type BOOLEAN, FLOAT or DOUBLE");
    code = check_auto_incrementing(column, index + 1 == schema->key_count, status);
    if (code == NY_OK) code = check_sequence(column, is_key, status);
    if (code == NY_OK) code = ny_column_check_history(column, is_key, status);
    if (code == NY_OK && column->has_read_default) code = check_default(column->type, column->read_default, status);
    if (code == NY_OK && column->has_write_default) code = check_default(column->type, column->write_default, status);
    return code == NY_OK ? check_hints(column, status) : code;
}

static ny_code check_draft(const ny_schema *draft, ny_status *status) {
    bool is_changes = draft->key_count <= draft->column_count && ny_schema_is_changes(draft);
    if (draft->column_count > (is_changes ? NY_CHANGES_COLUMNS_MAX : NY_COLUMNS_MAX))
        return ny_fail(status, NY_INVALID_ARGUMENT, "a table may have at most %d columns, but this one has %u",
                       NY_COLUMNS_MAX, draft->column_count);
    if (draft->key_count == 0 || draft->key_count > draft->column_count)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a table needs a primary key of at least one of its columns");
    for (uint32_t i = 0; i < draft->column_count; i++) {
        const char *name = draft->columns[i].name;
        if (!name || !*name) return ny_fail(status, NY_INVALID_ARGUMENT, "column %u has an empty name", i + 1);
        ny_code code = ny_utf8_check("a column name", name, NY_NAME_BYTES_MAX, status);
        if (code != NY_OK) return code;
        code = check_column(draft, i, status);
        if (code == NY_OK) continue;
        ny_status_prefix(status, "column %s", ny_quote_text(name).text);
        return code;
    }
    return NY_OK;
}

static ny_column copy_column(ny_column column, ny_arena *arena) {
    ny_physical physical = ny_type_physical(column.type);
    column.name = ny_arena_text(arena, column.name, strlen(column.name));
    bool has_comment = column.comment && *column.comment;
    column.comment = has_comment ? ny_arena_text(arena, column.comment, strlen(column.comment)) : NULL;
    column.read_default = ny_value_copy(physical, ny_column_read_default(&column), arena);
    column.write_default = ny_value_copy(physical, ny_column_write_default(&column), arena);
    size_t earlier_bytes = column.generation * sizeof *column.earlier;
    column.earlier = earlier_bytes ? ny_arena_copy(arena, column.earlier, earlier_bytes) : NULL;
    if (column.guard) column.guard = ny_arena_copy(arena, column.guard, sizeof *column.guard);
    return column;
}

typedef int column_order(const void *a, const void *b); /* Of pointers to columns. */

static int order_by_id(const void *a, const void *b) {
    uint32_t left = (*(const ny_column *const *)a)->id, right = (*(const ny_column *const *)b)->id;
    return (left > right) - (left < right);
}

static int order_by_name(const void *a, const void *b) {
    return strcmp((*(const ny_column *const *)a)->name, (*(const ny_column *const *)b)->name);
}

/* Sets *repeated to a column that `order` cannot tell from another, if there is one. */
static const ny_column **sort_columns(owned_schema *owned, column_order *order, const ny_column **repeated) {
    uint32_t count = owned->schema.column_count;
    const ny_column **sorted = ny_arena_alloc(&owned->arena, count * sizeof(const ny_column *));
    for (uint32_t i = 0; i < count; i++) sorted[i] = &owned->schema.columns[i];
    qsort(sorted, count, sizeof(const ny_column *), order);
    for (uint32_t i = 1; i < count; i++)
        if (order(&sorted[i - 1], &sorted[i]) == 0) *repeated = sorted[i];
    return sorted;
}

static ny_code index_columns(owned_schema *owned, ny_status *status) {
    const ny_column *repeated = NULL;
    owned->by_name = sort_columns(owned, order_by_name, &repeated);
    if (repeated)
        return ny_fail(status, NY_INVALID_ARGUMENT, "duplicate column name %s", ny_quote_text(repeated->name).text);
    owned->by_id = sort_columns(owned, order_by_id, &repeated);
    return repeated ? ny_fail(status, NY_INVALID_ARGUMENT, "duplicate column id %u", repeated->id) : NY_OK;
}

static ny_code find_sequence(owned_schema *owned, ny_status *status) {
    for (uint32_t i = 0; i < owned->schema.column_count; i++) {
        if (!owned->schema.columns[i].is_sequence) continue;
        if (owned->sequence) return ny_fail(status, NY_INVALID_ARGUMENT, "a table may have only one sequence column");
        owned->sequence = &owned->schema.columns[i];
    }
    return NY_OK;
}

static owned_schema *copy_draft(const ny_schema *draft) {
    owned_schema *owned = NY_NEW(owned_schema);
    atomic_init(&owned->refs, 1);
    ny_column *columns = ny_arena_alloc(&owned->arena, draft->column_count * sizeof *columns);
    for (uint32_t i = 0; i < draft->column_count; i++) columns[i] = copy_column(draft->columns[i], &owned->arena);
    owned->schema = (ny_schema){draft->version, draft->key_count, draft->column_count, columns};
    return owned;
}

const ny_schema *ny_schema_create_unchecked(const ny_schema *draft) {
    owned_schema *owned = copy_draft(draft);
    const ny_column *repeated = NULL;
    owned->by_name = sort_columns(owned, order_by_name, &repeated);
    owned->by_id = sort_columns(owned, order_by_id, &repeated);
    return &owned->schema;
}

ny_code ny_schema_create(const ny_schema *draft, const ny_schema **out, ny_status *status) {
    *out = NULL;
    ny_code code = check_draft(draft, status);
    if (code != NY_OK) return code;
    owned_schema *owned = copy_draft(draft);
    code = index_columns(owned, status);
    if (code == NY_OK) code = find_sequence(owned, status);
    if (code == NY_OK) {
        *out = &owned->schema;
    } else {
        ny_arena_free(&owned->arena);
        free(owned);
    }
    return code;
}

const ny_schema *ny_schema_retain(const ny_schema *schema) {
    ny_refs_take(&((owned_schema *)schema)->refs);
    return schema;
}

void ny_schema_release(const ny_schema *schema) {
    owned_schema *owned = (owned_schema *)schema;
    if (!owned || !ny_refs_drop(&owned->refs)) return;
    ny_arena_free(&owned->arena);
    free(owned);
}

static int find(const ny_schema *schema, const ny_column *const *sorted, column_order *order, const ny_column *wanted) {
    const ny_column *const *found = bsearch(&wanted, sorted, schema->column_count, sizeof(const ny_column *), order);
    return found ? (int)(*found - schema->columns) : -1;
}

int ny_schema_find_id(const ny_schema *schema, uint32_t id) {
    if (id < schema->column_count && schema->columns[id].id == id) return (int)id; /* So it is until a drop. */
    return find(schema, ((const owned_schema *)schema)->by_id, order_by_id, &(ny_column){.id = id});
}

int ny_schema_find_name(const ny_schema *schema, const char *name) {
    return find(schema, ((const owned_schema *)schema)->by_name, order_by_name, &(ny_column){.name = name});
}

const ny_column *ny_schema_sequence(const ny_schema *schema) {
    return ((const owned_schema *)schema)->sequence;
}
