/* The request that alters a table. The wire says how a column changes, and a step what it becomes, so both directions
 * follow the columns from step to step. */
#include "catalog/definition.h"
#include "column/format.h"
#include "column/retype.h"
#include "rpc/convert/table_parts.h"

typedef Kudu__Master__AlterTableRequestPB alter_request;
typedef Kudu__Master__AlterTableRequestPB__Step wire_step;
#define STEP_TYPE(name) KUDU__MASTER__ALTER_TABLE_REQUEST_PB__STEP_TYPE__##name
#define NEW_PART(arena, name) ny_message_new(arena, &kudu__master__alter_table_request_pb__##name##__descriptor)

enum { STEPS_MAX = 2 * NY_TABLE_TABLETS_MAX };

typedef struct {
    const ny_table *table;
    ny_arena *arena;
    NY_ARRAY(ny_column) columns; /* As the steps so far leave them. The key keeps its places. */
    ny_bound_shape shape;        /* Without a schema until a step needs it. */
    ny_schema client_schema;
} alteration;

static alteration begin(const ny_table *table, ny_arena *arena) {
    alteration self = {.table = table, .arena = arena};
    for (uint32_t i = 0; i < table->schema->column_count; i++) NY_PUSH(self.columns, table->schema->columns[i]);
    return self;
}

static ny_column *find_column(const alteration *self, const char *name) {
    for (size_t i = 0; i < self->columns.count; i++)
        if (strcmp(self->columns.items[i].name, name) == 0) return &self->columns.items[i];
    return NULL;
}

static ny_code need_column(const alteration *self, const char *name, ny_column *out, ny_status *status) {
    const ny_column *column = find_column(self, name);
    if (!column) return ny_fail(status, NY_NOT_FOUND, "column %s does not exist", ny_quote_text(name).text);
    *out = *column;
    return NY_OK;
}

/* A later step's default is of the new type. */
static void follow_retype(alteration *self, const ny_alter_step *step) {
    ny_column *column = find_column(self, step->name);
    ny_column_shape shape = {step->column.type, step->column.nullable, 0};
    ny_status ignored;
    if (!column || step->stage == NY_RETYPE_GUARD || step->stage == NY_RETYPE_CANCEL) return;
    if (ny_column_has_shape(column, shape) || ny_column_check_change(column, false, shape, &ignored) != NY_OK) return;
    if (ny_column_change(column, shape, self->arena, &ignored) != NY_OK) return;
}

/* Steps that the catalog will refuse may be followed in any way that is safe. */
static ny_code follow(alteration *self, const ny_alter_step *step, ny_status *status) {
    if (step->kind == NY_RETYPE_COLUMN) follow_retype(self, step);
    if (step->kind == NY_ADD_COLUMN) {
        if (self->columns.count == (size_t)2 * NY_COLUMNS_MAX)
            return ny_fail(status, NY_INVALID_ARGUMENT, "a table may have at most %d columns", NY_COLUMNS_MAX);
        NY_PUSH(self->columns, step->column);
    }
    ny_column *column =
        step->kind == NY_ALTER_COLUMN || step->kind == NY_DROP_COLUMN ? find_column(self, step->name) : NULL;
    if (!column) return NY_OK;
    NY_ASSERT(self->columns.items);
    if (step->kind == NY_ALTER_COLUMN) {
        ny_type type = column->type;
        *column = step->column;
        column->type = type;
    } else if (column >= self->columns.items + self->table->schema->key_count) {
        *column = self->columns.items[--self->columns.count];
    }
    return NY_OK;
}

static Kudu__ColumnSchemaDeltaPB *delta_to_wire(const ny_column *from, const ny_column *to, ny_arena *arena) {
    Kudu__ColumnSchemaDeltaPB *delta = ny_message_new(arena, &kudu__column_schema_delta_pb__descriptor);
    NY_SET_FIELD(delta, name, ny_field_text(from->name));
    if (strcmp(from->name, to->name) != 0) NY_SET_FIELD(delta, new_name, ny_field_text(to->name));
    if (!ny_value_identical(ny_type_physical(from->type), ny_column_write_default(from), ny_column_write_default(to))) {
        if (!to->has_write_default) NY_SET_FIELD(delta, remove_default, true);
        else NY_SET_FIELD(delta, default_value, ny_cell_to_wire(to->write_default, from->type, arena));
    }
    if (from->encoding != to->encoding) NY_SET_FIELD(delta, encoding, (Kudu__EncodingType)to->encoding);
    if (from->compression != to->compression) NY_SET_FIELD(delta, compression, (Kudu__CompressionType)to->compression);
    if (from->block_size != to->block_size) NY_SET_FIELD(delta, block_size, to->block_size);
    if (from->immutable != to->immutable) NY_SET_FIELD(delta, immutable, to->immutable);
    const char *comment = to->comment ? to->comment : "";
    if (strcmp(from->comment ? from->comment : "", comment) != 0)
        NY_SET_FIELD(delta, new_comment, ny_field_text(comment));
    return delta;
}

static void retype_to_wire(const ny_alter_step *step, wire_step *wire, ny_arena *arena) {
    ny_column column = {.name = step->name, .type = step->column.type, .nullable = step->column.nullable};
    NY_SET_FIELD(wire, type, STEP_TYPE(NYALA_RETYPE));
    wire->nyala_retype = NEW_PART(arena, nyala_retype);
    wire->nyala_retype->schema = ny_column_to_wire(&column, false, NY_COLUMN_BARE, arena);
    NY_SET_FIELD(wire->nyala_retype, stage, step->stage);
    NY_SET_FIELD(wire->nyala_retype, schema_version, step->schema_version);
}

static ny_code column_step_to_wire(alteration *self, const ny_alter_step *step, wire_step *wire, uint64_t *features,
                                   ny_status *status) {
    if (step->kind == NY_RETYPE_COLUMN) {
        *features |= NY_MASTER_FEATURE(NYALA_RETYPE_COLUMN);
        retype_to_wire(step, wire, self->arena);
        return NY_OK;
    }
    if (step->kind == NY_DROP_COLUMN) {
        NY_SET_FIELD(wire, type, STEP_TYPE(DROP_COLUMN));
        wire->drop_column = NEW_PART(self->arena, drop_column);
        wire->drop_column->name = ny_field_text(step->name);
        return NY_OK;
    }
    ny_column column = step->column;
    ny_code code = step->kind == NY_ALTER_COLUMN ? need_column(self, step->name, &column, status) : NY_OK;
    if (code == NY_OK) code = ny_check_fits(&column, ny_column_write_default(&step->column), status);
    if (code != NY_OK) return code;
    if (column.immutable || step->column.immutable) *features |= NY_MASTER_FEATURE(IMMUTABLE_COLUMN_ATTRIBUTE);
    if (step->kind == NY_ADD_COLUMN) {
        NY_SET_FIELD(wire, type, STEP_TYPE(ADD_COLUMN));
        wire->add_column = NEW_PART(self->arena, add_column);
        wire->add_column->schema = ny_column_to_wire(&column, false, NY_COLUMN_REQUEST, self->arena);
    } else {
        NY_SET_FIELD(wire, type, STEP_TYPE(ALTER_COLUMN));
        wire->alter_column = NEW_PART(self->arena, alter_column);
        wire->alter_column->delta = delta_to_wire(&column, &step->column, self->arena);
    }
    return NY_OK;
}

static ny_code range_step_to_wire(alteration *self, const ny_alter_step *step, wire_step *wire, uint64_t *features,
                                  ny_status *status) {
    ny_arena *arena = self->arena;
    if (!self->shape.schema) self->shape = ny_bound_shape_of_table(self->table, self->table->schema, arena);
    ny_range_spec range = step->range;
    ny_code code = ny_table_resolve_range(self->table, &range, arena, status);
    if (code != NY_OK) return code;
    *features |= NY_MASTER_FEATURE(ADD_DROP_RANGE_PARTITIONS);
    Kudu__RowOperationsPB *bounds =
        ny_bounds_to_wire(&(ny_bounds){.ranges = &range, .range_count = 1}, &self->shape, arena);
    if (step->kind == NY_DROP_RANGE) {
        NY_SET_FIELD(wire, type, STEP_TYPE(DROP_RANGE_PARTITION));
        wire->drop_range_partition = NEW_PART(arena, drop_range_partition);
        wire->drop_range_partition->range_bounds = bounds;
        return NY_OK;
    }
    NY_SET_FIELD(wire, type, STEP_TYPE(ADD_RANGE_PARTITION));
    Kudu__Master__AlterTableRequestPB__AddRangePartition *add = NEW_PART(arena, add_range_partition);
    wire->add_range_partition = add;
    add->range_bounds = bounds;
    if (!step->range.has_own_hash) return NY_OK;
    *features |= NY_MASTER_FEATURE(RANGE_SPECIFIC_HASH_SCHEMA);
    add->custom_hash_schema = NEW_PART(arena, add_range_partition__custom_hash_schema);
    add->custom_hash_schema->n_hash_schema = step->range.hash_count;
    add->custom_hash_schema->hash_schema = ny_hashes_to_wire(step->range.hashes, step->range.hash_count, arena);
    return NY_OK;
}

static ny_code step_to_wire(alteration *self, const ny_alter_step *step, alter_request *request, uint64_t *features,
                            ny_status *status) {
    const char *text = step->text ? step->text : "";
    switch (step->kind) {
    case NY_RENAME_TABLE: NY_SET_FIELD(request, new_table_name, ny_field_text(text)); return NY_OK;
    case NY_SET_OWNER: NY_SET_FIELD(request, new_table_owner, ny_field_text(text)); return NY_OK;
    case NY_SET_COMMENT: NY_SET_FIELD(request, new_table_comment, ny_field_text(text)); return NY_OK;
    case NY_SET_REPLICA_COUNT: NY_SET_FIELD(request, num_replicas, (int32_t)step->replica_count); return NY_OK;
    case NY_SET_PROPERTY:
        request->new_extra_configs[request->n_new_extra_configs++] =
            *ny_properties_to_wire(&(ny_property){step->name, text}, 1, self->arena);
        return NY_OK;
    default: break;
    }
    wire_step *wire = request->alter_schema_steps[request->n_alter_schema_steps++] = NEW_PART(self->arena, step);
    if (step->kind == NY_ADD_RANGE || step->kind == NY_DROP_RANGE)
        return range_step_to_wire(self, step, wire, features, status);
    ny_code code = column_step_to_wire(self, step, wire, features, status);
    return code == NY_OK ? follow(self, step, status) : code;
}

ny_code ny_alter_to_wire(const ny_table *table, const ny_alter_step *steps, uint32_t step_count, ny_arena *arena,
                         alter_request **out, uint64_t *features, ny_status *status) {
    *features = 0;
    alter_request *request = ny_message_new(arena, &kudu__master__alter_table_request_pb__descriptor);
    request->table = ny_message_new(arena, &kudu__master__table_identifier_pb__descriptor);
    NY_SET_FIELD(request->table, table_id, ny_field_text(table->id.text));
    request->alter_schema_steps = ny_arena_alloc(arena, step_count * sizeof(void *));
    request->new_extra_configs = ny_arena_alloc(arena, step_count * sizeof(void *));
    alteration self = begin(table, arena);
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < step_count; i++)
        code = step_to_wire(&self, &steps[i], request, features, status);
    if (self.shape.schema) request->schema = ny_schema_to_wire(table->schema, NY_COLUMN_BARE, arena);
    free(self.columns.items);
    *out = code == NY_OK ? request : NULL;
    return code;
}

static ny_code check_name_is_free(alteration *self, const char *name, ny_status *status) {
    if (!find_column(self, name)) return NY_OK;
    return ny_fail(status, NY_ALREADY_PRESENT, "The column already exists: %s", ny_quote_text(name).text);
}

static ny_code read_added_column(alteration *self, const Kudu__ColumnSchemaPB *wire, ny_alter_step *step,
                                 ny_status *status) {
    step->kind = NY_ADD_COLUMN;
    ny_code code = ny_column_from_wire(wire, self->arena, &step->column, status);
    if (code != NY_OK) return code;
    ny_label name = ny_quote_text(step->column.name);
    if (wire->has_id || wire->is_key)
        return ny_fail(status, NY_INVALID_ARGUMENT, "new column %s can neither have an id nor join the key", name.text);
    code = check_name_is_free(self, step->column.name, status);
    return code == NY_OK ? ny_column_unify_defaults(&step->column, status) : code;
}

/* The C++ client does not know the column's type when it alters a default, and sends every integer in 8 bytes and
 * every decimal in 16. A value that does not fit stays as it is, and so is refused. */
static ProtobufCBinaryData narrowed(ProtobufCBinaryData cell, ny_type type) {
    ny_physical physical = ny_type_physical(type);
    if (physical == NY_BYTES || type.kind == NY_FLOAT || type.kind == NY_DOUBLE) return cell;
    size_t width = ny_physical_width(physical);
    if (cell.len <= width || cell.len != (ny_type_is_decimal(type) ? sizeof(ny_int128) : sizeof(int64_t))) return cell;
    uint8_t sign = cell.data[width - 1] & 0x80 ? 0xff : 0;
    for (size_t i = width; i < cell.len; i++)
        if (cell.data[i] != sign) return cell;
    return (ProtobufCBinaryData){width, cell.data};
}

static ny_code read_delta(alteration *self, const Kudu__ColumnSchemaDeltaPB *delta, ny_alter_step *step,
                          ny_status *status) {
    step->kind = NY_ALTER_COLUMN;
    ny_column *column = &step->column;
    ny_code code = ny_text_from_wire(delta->name, "a column name", self->arena, &step->name, status);
    const char *new_name = step->name;
    if (code == NY_OK && delta->has_new_name)
        code = ny_text_from_wire(delta->new_name, "a column name", self->arena, &new_name, status);
    /* Kudu objects to a name that is taken before it looks for the column. */
    if (code == NY_OK && strcmp(new_name, step->name) != 0) code = check_name_is_free(self, new_name, status);
    if (code == NY_OK) code = need_column(self, step->name, column, status);
    column->name = new_name;
    if (code == NY_OK && delta->has_new_comment)
        code = ny_text_from_wire(delta->new_comment, "a comment", self->arena, &column->comment, status);
    if (code == NY_OK && delta->has_default_value && delta->remove_default)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "a default cannot be both set and removed");
    if (code == NY_OK && delta->has_default_value)
        code = ny_cell_from_wire(narrowed(delta->default_value, column->type), column->type, &column->write_default,
                                 status);
    if (delta->has_default_value || delta->remove_default) column->has_write_default = delta->has_default_value;
    if (delta->has_encoding) column->encoding = (ny_encoding_hint)delta->encoding;
    if (delta->has_compression) column->compression = (ny_compression_hint)delta->compression;
    if (delta->has_block_size) column->block_size = delta->block_size;
    if (delta->has_immutable) column->immutable = delta->immutable;
    return code;
}

/* The client's schema may be stale in all but the types of the key. */
static ny_code read_shape(alteration *self, const Kudu__SchemaPB *wire, ny_status *status) {
    if (self->shape.schema) return NY_OK;
    const ny_schema *schema = self->table->schema, *client = &self->client_schema;
    ny_code code = ny_schema_from_wire(wire, self->arena, &self->client_schema, status);
    if (code != NY_OK) return code;
    bool has_the_key = client->key_count == schema->key_count;
    for (uint32_t i = 0; has_the_key && i < schema->key_count; i++)
        has_the_key = ny_type_equal(client->columns[i].type, schema->columns[i].type);
    if (!has_the_key) return ny_fail(status, NY_INVALID_ARGUMENT, "the range bounds' schema lacks the table's key");
    self->shape = ny_bound_shape_of_table(self->table, client, self->arena);
    return NY_OK;
}

static ny_code read_range(alteration *self, const alter_request *request, const Kudu__RowOperationsPB *bounds,
                          ny_alter_step *step, ny_status *status) {
    ny_code code = read_shape(self, request->schema, status);
    return code == NY_OK ? ny_range_from_wire(bounds, &self->shape, self->arena, &step->range, status) : code;
}

static ny_code read_added_range(alteration *self, const alter_request *request,
                                const Kudu__Master__AlterTableRequestPB__AddRangePartition *wire, ny_alter_step *step,
                                ny_status *status) {
    step->kind = NY_ADD_RANGE;
    ny_code code = read_range(self, request, wire->range_bounds, step, status);
    if (code != NY_OK || !wire->custom_hash_schema) return code;
    size_t count = wire->custom_hash_schema->n_hash_schema;
    step->range.has_own_hash = true;
    step->range.hash_count = (uint32_t)count;
    code = ny_hashes_from_wire(wire->custom_hash_schema->hash_schema, count, self->table->schema, self->columns.items,
                               self->arena, &step->range.hashes, status);
    if (code != NY_OK) return code;
    return ny_check_dimension_count(count, self->table->partitioning.hash.dimension_count, status);
}

static ny_code read_retype(alteration *self, const Kudu__Master__AlterTableRequestPB__NyalaRetype *wire,
                           ny_alter_step *step, ny_status *status) {
    if (wire->stage > NY_RETYPE_CANCEL)
        return ny_fail(status, NY_INVALID_ARGUMENT, "stage %u of a change of type is unknown", wire->stage);
    *step = (ny_alter_step){.kind = NY_RETYPE_COLUMN, .stage = wire->stage, .schema_version = wire->schema_version};
    ny_code code = ny_column_from_wire(wire->schema, self->arena, &step->column, status);
    step->name = step->column.name;
    return code;
}

static ny_code read_step(alteration *self, const alter_request *request, const wire_step *wire, ny_alter_step *step,
                         ny_status *status) {
    if (wire->type == STEP_TYPE(ADD_COLUMN) && wire->add_column)
        return read_added_column(self, wire->add_column->schema, step, status);
    if (wire->type == STEP_TYPE(DROP_COLUMN) && wire->drop_column) {
        step->kind = NY_DROP_COLUMN;
        return ny_text_from_wire(wire->drop_column->name, "a column name", self->arena, &step->name, status);
    }
    if (wire->type == STEP_TYPE(RENAME_COLUMN) && wire->rename_column) {
        Kudu__ColumnSchemaDeltaPB delta = KUDU__COLUMN_SCHEMA_DELTA_PB__INIT;
        NY_SET_FIELD(&delta, name, wire->rename_column->old_name);
        NY_SET_FIELD(&delta, new_name, wire->rename_column->new_name);
        return read_delta(self, &delta, step, status);
    }
    if (wire->type == STEP_TYPE(ALTER_COLUMN) && wire->alter_column && wire->alter_column->delta)
        return read_delta(self, wire->alter_column->delta, step, status);
    if (wire->type == STEP_TYPE(NYALA_RETYPE) && wire->nyala_retype)
        return read_retype(self, wire->nyala_retype, step, status);
    if (wire->type == STEP_TYPE(ADD_RANGE_PARTITION) && wire->add_range_partition)
        return read_added_range(self, request, wire->add_range_partition, step, status);
    if (wire->type == STEP_TYPE(DROP_RANGE_PARTITION) && wire->drop_range_partition) {
        step->kind = NY_DROP_RANGE;
        return read_range(self, request, wire->drop_range_partition->range_bounds, step, status);
    }
    return ny_fail(status, NY_INVALID_ARGUMENT, "an alter step of type %d is unknown or incomplete", (int)wire->type);
}

/* Appends a step for each field that stands outside the request's steps. */
static ny_code read_attributes(const alter_request *request, const ny_property *properties, ny_arena *arena,
                               ny_alter_step *steps, uint32_t *count, ny_status *status) {
    const struct {
        ny_alter_kind kind;
        bool is_set;
        ProtobufCBinaryData text;
        const char *what;
    } fields[] = {
        {NY_RENAME_TABLE, request->has_new_table_name, request->new_table_name, "a table name"},
        {NY_SET_OWNER, request->has_new_table_owner, request->new_table_owner, "an owner's name"},
        {NY_SET_COMMENT, request->has_new_table_comment, request->new_table_comment, "a comment"},
    };
    for (size_t i = 0; i < request->n_new_extra_configs; i++)
        steps[(*count)++] =
            (ny_alter_step){.kind = NY_SET_PROPERTY, .name = properties[i].key, .text = properties[i].value};
    if (request->has_num_replicas)
        steps[(*count)++] =
            (ny_alter_step){.kind = NY_SET_REPLICA_COUNT, .replica_count = (uint32_t)request->num_replicas};
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < NY_COUNT(fields); i++) {
        if (!fields[i].is_set) continue;
        steps[*count] = (ny_alter_step){.kind = fields[i].kind};
        code = ny_text_from_wire(fields[i].text, fields[i].what, arena, &steps[(*count)++].text, status);
    }
    return code;
}

ny_code ny_alter_from_wire(const alter_request *request, const ny_table *table, ny_arena *arena, ny_alter_step **steps,
                           uint32_t *step_count, ny_status *status) {
    enum { ATTRIBUTE_COUNT = 4 };
    *steps = NULL;
    *step_count = 0;
    if (request->n_alter_schema_steps > STEPS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "an alter may have at most %d steps", STEPS_MAX);
    ny_property *properties = NULL;
    ny_code code =
        ny_properties_from_wire(request->new_extra_configs, request->n_new_extra_configs, arena, &properties, status);
    if (code != NY_OK) return code;
    size_t most = request->n_alter_schema_steps + request->n_new_extra_configs + ATTRIBUTE_COUNT;
    *steps = ny_arena_alloc(arena, most * sizeof **steps);
    alteration self = begin(table, arena);
    for (size_t i = 0; code == NY_OK && i < request->n_alter_schema_steps; i++) {
        ny_alter_step *step = &(*steps)[(*step_count)++];
        *step = (ny_alter_step){0};
        code = read_step(&self, request, request->alter_schema_steps[i], step, status);
        if (code == NY_OK) code = follow(&self, step, status);
    }
    free(self.columns.items);
    return code == NY_OK ? read_attributes(request, properties, arena, *steps, step_count, status) : code;
}
