/* All metrics at one moment, in memory of their own. */
#include <unistd.h>

#include "catalog/dropped.h"
#include "service/metrics/state.h"

const char *ny_snapshot_keep(ny_snapshot *snapshot, const char *text) {
    return ny_arena_text(&snapshot->arena, text, strlen(text));
}

ny_entity *ny_snapshot_add(ny_snapshot *snapshot, ny_metric_group_id group, const char *id, const void *values) {
    NY_PUSH(snapshot->entities,
            (ny_entity){.group = group,
                        .type = ny_metric_groups[group].entity,
                        .id = ny_snapshot_keep(snapshot, id),
                        .values = ny_arena_copy(&snapshot->arena, values, ny_metric_groups[group].struct_bytes)});
    return &snapshot->entities.items[snapshot->entities.count - 1];
}

const char *ny_entity_attribute(const ny_entity *entity, const char *name) {
    for (size_t i = 0; i < NY_ATTRIBUTES_MAX && entity->attributes[i].name; i++)
        if (strcmp(entity->attributes[i].name, name) == 0) return entity->attributes[i].value;
    return NULL;
}

typedef struct {
    ny_snapshot *snapshot;
    ny_buffer partition;
} gathering;

static void add_tablet(void *context, const ny_id *tablet_id, const ny_table *table, uint32_t number,
                       const ny_tablet_metrics *metrics) {
    gathering *self = context;
    ny_snapshot *snapshot = self->snapshot;
    ny_attribute *attributes = ny_snapshot_add(snapshot, NY_OF_TABLET, tablet_id->text, metrics)->attributes;
    if (!table && strcmp(tablet_id->text, NY_CATALOG_TABLET_ID) != 0) return;
    self->partition.size = 0;
    if (table) ny_table_put_partition(&self->partition, table, number);
    const char *name = table ? ny_snapshot_keep(snapshot, ny_table_label(table, &snapshot->arena)) : "sys.catalog";
    attributes[0] = (ny_attribute){"table_name", name};
    attributes[1] = (ny_attribute){"table_id", table ? ny_snapshot_keep(snapshot, table->id.text) : "sys.catalog.id"};
    attributes[2] = (ny_attribute){"partition", ny_snapshot_keep(snapshot, ny_buffer_text(&self->partition))};
}

static void add_directories(const ny_server *server, ny_snapshot *snapshot) {
    const ny_disk *disk = ny_node_disk(server->node);
    for (size_t i = 0; i < ny_disk_root_count(disk); i++) {
        const ny_root *root = ny_disk_root(disk, i);
        ny_directory_metrics metrics;
        ny_node_measure_root(server->node, root, &metrics);
        ny_id uuid = ny_id_from_bytes(ny_root_uuid(root).bytes);
        ny_snapshot_add(snapshot, NY_OF_DIRECTORY, uuid.text, &metrics)->attributes[0] =
            (ny_attribute){"path", ny_snapshot_keep(snapshot, ny_root_path(root))};
    }
}

void ny_snapshot_take(const ny_server *server, ny_snapshot *out) {
    memset(out, 0, sizeof *out);
    (void)gethostname(out->hostname, sizeof out->hostname - 1);
    (void)ny_measure_server(server->metrics, &out->server);
    gathering tablets = {.snapshot = out};
    ny_node_measure_replicas(server->node, add_tablet, &tablets, &out->server.tablet_server);
    ny_buffer_free(&tablets.partition);
    (void)ny_survey_catalog(server, &out->server.master, out);
    add_directories(server, out);
}

size_t ny_snapshot_bytes(const ny_snapshot *snapshot) {
    return snapshot->arena.total_bytes + snapshot->entities.capacity * sizeof(ny_entity);
}

static int by_id(const void *left, const void *right) {
    return strcmp(((const ny_entity *)left)->id, ((const ny_entity *)right)->id);
}

void ny_snapshot_merge(ny_snapshot *snapshot, const char *type, const char *new_type, const char *attribute) {
    NY_ARRAY(ny_entity) chosen = {0};
    ny_entity *all = snapshot->entities.items;
    size_t count = 0;
    for (size_t i = 0; i < snapshot->entities.count; i++) {
        const char *value = ny_entity_attribute(&all[i], attribute);
        if (all[i].merged_count || strcmp(all[i].type, type) != 0) all[count++] = all[i];
        else if (value)
            NY_PUSH(chosen, (ny_entity){all[i].group, new_type, value, {{attribute, value}}, all[i].values, 1});
    }
    if (chosen.count) qsort(chosen.items, chosen.count, sizeof(ny_entity), by_id);
    for (size_t i = 0; i < chosen.count; i++) {
        if (i == 0 || by_id(&chosen.items[i - 1], &chosen.items[i]) != 0) {
            all[count++] = chosen.items[i];
            continue;
        }
        ny_metrics_merge(chosen.items[i].group, all[count - 1].values, chosen.items[i].values);
        all[count - 1].merged_count++;
    }
    snapshot->entities.count = count;
    free(chosen.items);
}

void ny_snapshot_free(ny_snapshot *snapshot) {
    free(snapshot->entities.items);
    ny_arena_free(&snapshot->arena);
}
