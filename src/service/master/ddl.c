/* Creating, altering, deleting and recalling tables. */
#include <inttypes.h>

#include "catalog/companion.h"
#include "column/format.h"
#include "rpc/convert/table.h"
#include "service/master/access.h"

typedef Kudu__Master__MasterErrorPB master_error;

enum { MUSTER_MICROS = 5 * 1000 * 1000 }; /* After a start, the time that tablet servers get to report. */
enum { USUAL_REPLICA_COUNT = 3 };

/* For a failure of the catalog. A request that it finds wanting gets `refusal`. */
static master_error *change_error(const ny_master_state *self, ny_call *call, Kudu__Master__MasterErrorPB__Code refusal,
                                  ny_status *status) {
    if (status->code == NY_TOO_FEW_SERVERS) {
        bool is_early = ny_os_monotonic_micros(self->server->os) - self->opened_micros < MUSTER_MICROS;
        status->code = is_early ? NY_SERVICE_UNAVAILABLE : NY_INVALID_ARGUMENT; /* Clients retry only the first. */
        return ny_master_failure(call, NY_MASTER_ERROR(REPLICATION_FACTOR_TOO_HIGH), status);
    }
    bool is_refusal =
        status->code == NY_INVALID_ARGUMENT || status->code == NY_ALREADY_PRESENT || status->code == NY_NOT_FOUND;
    return ny_master_failure(call, is_refusal ? refusal : NY_MASTER_ERROR(UNKNOWN_ERROR), status);
}

static master_error *check_replica_count(ny_call *call, int64_t count) {
    if (count >= 1 && count <= NY_TABLE_REPLICAS_MAX) return NULL;
    ny_status status;
    ny_status_set(&status, NY_INVALID_ARGUMENT, "illegal replication factor %" PRId64 ": it must be from 1 to %d",
                  count, NY_TABLE_REPLICAS_MAX);
    return ny_master_error(
        call, count < 1 ? NY_MASTER_ERROR(ILLEGAL_REPLICATION_FACTOR) : NY_MASTER_ERROR(REPLICATION_FACTOR_TOO_HIGH),
        &status);
}

/* Servers that are down count too, so that an outage never makes a table less safe than was meant. */
static int64_t default_replica_count(const ny_master_state *self) {
    int64_t chosen = self->server->flags->default_num_replicas;
    if (chosen > 0) return chosen;
    if (!self->server->roles[NY_TABLET_SERVER_ROLE].is_played) return USUAL_REPLICA_COUNT;
    ny_server_states servers = {0};
    ny_master_list_servers(self->master, &servers);
    size_t count = 0;
    for (size_t i = 0; i < servers.count; i++)
        count += servers.items[i].info.role != NY_ROLE_MASTER && servers.items[i].mode != NY_MODE_DECOMMISSIONING;
    free(servers.items);
    return count >= USUAL_REPLICA_COUNT ? USUAL_REPLICA_COUNT : 1;
}

static master_error *check_column_count(const ny_master_state *self, ny_call *call, int64_t count) {
    int64_t most = self->server->flags->max_num_columns;
    if (count <= most) return NULL;
    ny_status status;
    ny_status_set(&status, NY_INVALID_ARGUMENT,
                  "number of columns %" PRId64 " is greater than the permitted maximum %" PRId64 " (--max_num_columns)",
                  count, most);
    return ny_master_error(call, NY_MASTER_ERROR(INVALID_SCHEMA), &status);
}

/* `table` may keep its own name, and may be NULL. */
static master_error *check_name_is_free(const ny_master_state *self, ny_call *call, const char *name,
                                        const ny_table *table) {
    ny_status status;
    const ny_table *namesake = NULL;
    if (ny_name_is_reserved(name)) return NULL; /* The catalog refuses it, and says why. */
    bool is_taken = ny_master_find_table(self->master, NULL, name, &namesake, &status) == NY_OK && namesake != table;
    if (is_taken)
        ny_status_set(&status, NY_ALREADY_PRESENT, "table %s already exists with id %s%s", name, namesake->id.text,
                      namesake->purge_micros ? ", soft-deleted" : "");
    ny_table_release(namesake);
    return is_taken ? ny_master_error(call, NY_MASTER_ERROR(TABLE_ALREADY_PRESENT), &status) : NULL;
}

static master_error *check_not_deleted(ny_call *call, const ny_table *table) {
    if (table->purge_micros == 0) return NULL;
    ny_status status;
    ny_status_set(&status, NY_INVALID_ARGUMENT, "table %s is soft-deleted: recall or purge it", table->name);
    return ny_master_error(call, NY_MASTER_ERROR(TABLE_SOFT_DELETED), &status);
}

static master_error *not_supported(ny_call *call, const char *what) {
    ny_status status;
    ny_status_set(&status, NY_NOT_SUPPORTED, "%s are not supported", what);
    return ny_master_error(call, NY_MASTER_ERROR(UNKNOWN_ERROR), &status);
}

static master_error *create_table(ny_master_state *self, ny_call *call, const ny_table **out) {
    const Kudu__Master__CreateTableRequestPB *request = ny_call_request(call);
    if (request->table_type != KUDU__TABLE_TYPE_PB__DEFAULT_TABLE) return not_supported(call, "system tables");
    ny_status status;
    ny_table_spec spec;
    master_error *error = check_column_count(self, call, (int64_t)request->schema->n_columns);
    if (error) return error;
    if (ny_create_from_wire(request, ny_call_arena(call), &spec, &status) != NY_OK)
        return change_error(self, call, NY_MASTER_ERROR(INVALID_SCHEMA), &status);
    if (ny_master_check_create(self, call, &spec, &status) != NY_OK)
        return ny_master_outcome(call, status.code, &status);
    int64_t replica_count = request->has_num_replicas ? request->num_replicas : default_replica_count(self);
    spec.replica_count = (uint32_t)replica_count;
    error = check_replica_count(call, replica_count);
    if (!error) error = check_name_is_free(self, call, spec.name, NULL);
    if (error) return error;
    if (!spec.owner) spec.owner = ny_call_user(call);
    if (ny_master_create_table(self->master, &spec, out, &status) == NY_OK) return NULL;
    return change_error(self, call, NY_MASTER_ERROR(INVALID_SCHEMA), &status);
}

void ny_handle_create_table(void *context, ny_call *call) {
    Kudu__Master__CreateTableResponsePB *reply = NY_MASTER_REPLY(call, create_table);
    const ny_table *table = NULL;
    reply->error = create_table(context, call, &table);
    if (table) NY_SET_FIELD(reply, table_id, ny_field_text(table->id.text));
    ny_call_reply(call, &reply->base);
    ny_table_release(table);
}

static master_error *alter_table(ny_master_state *self, ny_call *call, const ny_table *table, const ny_table **out) {
    const Kudu__Master__AlterTableRequestPB *request = ny_call_request(call);
    master_error *error = check_not_deleted(call, table);
    if (!error && request->has_num_replicas) error = check_replica_count(call, request->num_replicas);
    if (!error && (request->has_disk_size_limit || request->has_row_count_limit))
        error = not_supported(call, "limits on a table's size");
    if (error) return error;
    ny_status status;
    if (table->is_changes && request->n_alter_schema_steps > 0 && ny_companion_refuse(table->name, &status) != NY_OK)
        return ny_master_error(call, NY_MASTER_ERROR(UNKNOWN_ERROR), &status);
    ny_alter_step *steps = NULL;
    uint32_t count = 0;
    if (ny_alter_from_wire(request, table, ny_call_arena(call), &steps, &count, &status) != NY_OK)
        return change_error(self, call, NY_MASTER_ERROR(INVALID_SCHEMA), &status);
    if (ny_master_check_alter(self, call, table, steps, count, &status) != NY_OK)
        return ny_master_outcome(call, status.code, &status);

    int64_t added_columns = 0;
    bool changes_columns = false, drops_columns = false;
    for (uint32_t i = 0; !error && i < count; i++) {
        ny_alter_kind kind = steps[i].kind;
        added_columns += (kind == NY_ADD_COLUMN) - (kind == NY_DROP_COLUMN);
        drops_columns |= kind == NY_DROP_COLUMN;
        changes_columns |=
            kind == NY_ADD_COLUMN || kind == NY_DROP_COLUMN || kind == NY_ALTER_COLUMN || kind == NY_RETYPE_COLUMN;
        if (kind == NY_RENAME_TABLE) error = check_name_is_free(self, call, steps[i].text, table);
    }
    if (!error && added_columns > 0)
        error = check_column_count(self, call, table->schema->column_count + added_columns);
    if (error || ny_master_alter_table(self->master, table, steps, count, out, &status) == NY_OK) return error;
    /* To Kudu, a missing column is not found, but a missing range is an invalid argument. */
    if (status.code == NY_NOT_FOUND && !drops_columns) status.code = NY_INVALID_ARGUMENT;
    return change_error(self, call, changes_columns ? NY_MASTER_ERROR(INVALID_SCHEMA) : NY_MASTER_ERROR(UNKNOWN_ERROR),
                        &status);
}

void ny_handle_alter_table(void *context, ny_call *call) {
    const Kudu__Master__AlterTableRequestPB *request = ny_call_request(call);
    Kudu__Master__AlterTableResponsePB *reply = NY_MASTER_REPLY(call, alter_table);
    const ny_table *before = ny_master_named_table(context, call, request->table, NY_ACCESS_ALTER, &reply->error),
                   *after = NULL;
    if (before) reply->error = alter_table(context, call, before, &after);
    if (before && after) {
        NY_SET_FIELD(reply, table_id, ny_field_text(before->id.text));
        NY_SET_FIELD(reply, schema_version, after->schema->version);
    }
    ny_call_reply(call, &reply->base);
    ny_table_release(before);
    ny_table_release(after);
}

static master_error *check_is_deleted(ny_call *call, const ny_table *table) {
    if (table->purge_micros) return NULL;
    ny_status status;
    ny_status_set(&status, NY_NOT_FOUND, "table %s is not soft-deleted", table->name);
    return ny_master_error(call, NY_MASTER_ERROR(TABLE_NOT_FOUND), &status);
}

/* Until every server can keep a dropped table, this master does what an earlier release would. */
static master_error *delete_table(ny_master_state *self, ny_call *call, const ny_table *table,
                                  Kudu__Master__DeleteTableResponsePB *reply) {
    const Kudu__Master__DeleteTableRequestPB *request = ny_call_request(call);
    uint32_t default_sec = (uint32_t)self->server->flags->default_deleted_table_reserve_seconds;
    uint32_t reserve_sec = request->has_reserve_seconds ? request->reserve_seconds : default_sec;
    master_error *error = reserve_sec > 0 || request->nyala_keeps ? check_not_deleted(call, table) : NULL;
    if (!error && request->nyala_only_if_deleted) error = check_is_deleted(call, table);
    if (error) return error;
    ny_status status;
    ny_code code = NY_NOT_SUPPORTED;
    if (request->nyala_keeps) code = ny_master_drop_and_keep(self->master, table, &reply->nyala_purge_micros, &status);
    reply->has_nyala_purge_micros = code == NY_OK;
    if (code == NY_NOT_SUPPORTED) code = ny_master_drop_table(self->master, table, reserve_sec, &status);
    return code == NY_OK ? NULL : change_error(self, call, NY_MASTER_ERROR(UNKNOWN_ERROR), &status);
}

void ny_handle_delete_table(void *context, ny_call *call) {
    const Kudu__Master__DeleteTableRequestPB *request = ny_call_request(call);
    Kudu__Master__DeleteTableResponsePB *reply = NY_MASTER_REPLY(call, delete_table);
    const ny_table *table = ny_master_named_table(context, call, request->table, NY_ACCESS_DROP, &reply->error);
    if (table) reply->error = delete_table(context, call, table, reply);
    ny_call_reply(call, &reply->base);
    ny_table_release(table);
}

static master_error *recall_table(ny_master_state *self, ny_call *call, const ny_table *table) {
    const Kudu__Master__RecallDeletedTableRequestPB *request = ny_call_request(call);
    ny_status status;
    master_error *error = check_is_deleted(call, table);
    if (error) return error;
    const char *name = table->name;
    if (request->new_table_name.len > 0 &&
        ny_text_from_wire(request->new_table_name, "a table name", ny_call_arena(call), &name, &status) != NY_OK)
        return change_error(self, call, NY_MASTER_ERROR(INVALID_SCHEMA), &status);
    ny_alter_step rename = {.kind = NY_RENAME_TABLE, .text = name};
    if (strcmp(name, table->name) != 0 && ny_master_check_alter(self, call, table, &rename, 1, &status) != NY_OK)
        return ny_master_outcome(call, status.code, &status);
    /* Taking a name back is like taking it anew. */
    if (table->dropped_micros && ny_master_check_create(self, call, &(ny_table_spec){.name = name}, &status) != NY_OK)
        return ny_master_outcome(call, status.code, &status);
    error = check_name_is_free(self, call, name, table);
    if (error || ny_master_recall_table(self->master, table, name, &status) == NY_OK) return error;
    return change_error(self, call, NY_MASTER_ERROR(INVALID_SCHEMA), &status);
}

void ny_handle_recall_table(void *context, ny_call *call) {
    const Kudu__Master__RecallDeletedTableRequestPB *request = ny_call_request(call);
    Kudu__Master__RecallDeletedTableResponsePB *reply = NY_MASTER_REPLY(call, recall_deleted_table);
    const ny_table *table = ny_master_named_table(context, call, request->table, NY_ACCESS_DROP, &reply->error);
    if (table) reply->error = recall_table(context, call, table);
    ny_call_reply(call, &reply->base);
    ny_table_release(table);
}
