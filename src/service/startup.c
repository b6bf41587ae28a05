#include "service/startup.h"

#include <jansson.h>
#include <unistd.h>

#include "base/list.h"
#include "runtime/log.h"
#include "service/generic.h"

static void split_list(const char *list, ny_names *items) {
    for (ny_slice item; ny_list_next(&list, ",", &item);) NY_PUSH(*items, ny_format("%.*s", (int)item.size, item.data));
}

ny_code ny_addresses_parse(const char *list, uint16_t default_port, const char *what, ny_addresses *out,
                           ny_status *status) {
    ny_names items = {0};
    split_list(list, &items);
    ny_code code = items.count > 0 ? NY_OK : ny_fail(status, NY_INVALID_ARGUMENT, "no address is given");
    for (size_t i = 0; code == NY_OK && i < items.count; i++) {
        ny_address address;
        code = ny_address_parse(items.items[i], default_port, &address, status);
        if (code == NY_OK) NY_PUSH(*out, address);
    }
    ny_names_free(&items);
    if (code != NY_OK) ny_status_prefix(status, "%s", what);
    return code;
}

static bool is_wildcard(const ny_address *address) {
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

ny_code ny_startup_advertise(ny_server_identity *identity, const char *list, ny_status *status) {
    ny_addresses *advertised = &identity->advertised;
    if (list[0]) {
        ny_code code =
            ny_addresses_parse(list, identity->bound.items[0].port, "where to advertise", advertised, status);
        for (size_t i = 0; code == NY_OK && i < advertised->count; i++)
            if (advertised->items[i].port == 0 || is_wildcard(&advertised->items[i]))
                code = ny_fail(status, NY_INVALID_ARGUMENT, "cannot advertise %s: no client can connect to that",
                               ny_address_format(&advertised->items[i]).text);
        return code;
    }
    for (size_t i = 0; i < identity->bound.count; i++) {
        ny_address address = identity->bound.items[i];
        if (is_wildcard(&address) && gethostname(address.host, sizeof address.host) != 0)
            return ny_fail(status, NY_NETWORK_ERROR, "this machine has no name to advertise");
        NY_PUSH(*advertised, address);
    }
    return NY_OK;
}

ny_address ny_startup_local_address(const ny_server_identity *identity) {
    ny_address bound = identity->bound.items[0];
    if (!is_wildcard(&bound)) return bound;
    return strchr(bound.host, ':') ? (ny_address){"::1", bound.port} : (ny_address){"127.0.0.1", bound.port};
}

ny_code ny_startup_layout(const ny_flags *flags, const char *directory, ny_disk_layout *out, ny_status *status) {
    *out = (ny_disk_layout){directory, flags->fs_metadata_dir, flags->fs_wal_dirs, flags->fs_data_dirs};
    if (flags->fs_wal_dir[0] && flags->fs_wal_dirs[0])
        return ny_fail(status, NY_INVALID_ARGUMENT, "give --fs_wal_dir or --fs_wal_dirs, not both");
    if (flags->fs_wal_dirs[0] || (directory && !flags->fs_wal_dir[0])) return NY_OK;
    if (!flags->fs_wal_dir[0])
        return ny_fail(status, NY_INVALID_ARGUMENT, "--fs_wal_dir must name a directory, or --fs_wal_dirs several");
    if (strchr(flags->fs_wal_dir, ','))
        return ny_fail(status, NY_INVALID_ARGUMENT, "--fs_wal_dir names one directory; for a list use --fs_wal_dirs");
    out->wal_list = flags->fs_wal_dir;
    return NY_OK;
}

void ny_startup_log_roots(const ny_disk *disk) {
    for (size_t i = 0; ny_disk_is_spread(disk) && i < ny_disk_root_count(disk); i++) {
        const ny_root *root = ny_disk_root(disk, i);
        if (ny_root_get_state(root) == NY_ROOT_FAILED) continue;
        ny_log(NY_LOG_INFO, "directory %s (%s) is for:%s%s%s", ny_root_path(root),
               ny_id_from_bytes(ny_root_uuid(root).bytes).text, i == 0 ? " metadata" : "",
               ny_root_takes(root, NY_ROOT_WAL) ? " WAL" : "", ny_root_takes(root, NY_ROOT_DATA) ? " data" : "");
    }
}

void ny_startup_log_ignored_flags(ny_flags *flags) {
    enum { LINE_BYTES = 1500 };
    ny_arena arena = {0};
    ny_flag_reports reports = {0};
    ny_buffer names = {0};
    ny_flags_report(flags, &arena, &reports);
    for (size_t i = 0; i < reports.count; i++) {
        if (!reports.items[i].help) ny_put_format(&names, " --%s", reports.items[i].name);
        if (names.size == 0 || (names.size < LINE_BYTES && i + 1 < reports.count)) continue;
        ny_log(NY_LOG_WARNING, "these flags have no effect in Nyala:%s", ny_buffer_text(&names));
        names.size = 0;
    }
    ny_buffer_free(&names);
    free(reports.items);
    ny_arena_free(&arena);
}

static json_t *addresses_to_json(const ny_address *addresses, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{s:s,s:i}", "host", addresses[i].host, "port", addresses[i].port));
    return list;
}

static void put_json_info(const ny_server *server, ny_server_role role, ny_buffer *out) {
    const ny_server_identity *identity = &server->roles[role];
    json_t *addresses = addresses_to_json(identity->bound.items, identity->bound.count);
    json_t *info = json_pack("{s:{s:s,s:I},s:o,s:{s:s}}", "node_instance", "permanent_uuid", identity->uuid.text,
                             "instance_seqno", (json_int_t)server->instance_seqno, "bound_rpc_addresses", addresses,
                             "version_info", "version_string", server->version);
    if (server->web.bound.port)
        json_object_set_new(info, "bound_http_addresses", addresses_to_json(&server->web.bound, 1));
    char *text = json_dumps(info, JSON_INDENT(4));
    NY_ASSERT(text);
    ny_put_format(out, "%s\n", text);
    free(text);
    json_decref(info);
}

ny_code ny_startup_dump_info(const ny_server *server, ny_server_role role, ny_status *status) {
    const char *path = server->flags->server_dump_info_path, *slash = strrchr(path, '/');
    if (!path[0]) return NY_OK;
    ny_arena arena = {0};
    ny_buffer contents = {0};
    if (strcmp(server->flags->server_dump_info_format, "json") == 0) put_json_info(server, role, &contents);
    else ny_message_encode(&ny_server_status(server, role, &arena)->base, &contents);

    const char *directory = slash ? ny_arena_text(&arena, path, NY_MAX((size_t)(slash - path), 1)) : ".";
    bool in_doubt = false;
    ny_code code = ny_dir_replace_file(server->os, directory, slash ? slash + 1 : path, ny_buffer_slice(&contents),
                                       &in_doubt, status);
    ny_buffer_free(&contents);
    ny_arena_free(&arena);
    return code;
}
