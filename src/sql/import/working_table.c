#include "sql/import/working_table.h"

#include <inttypes.h>

char *ny_working_table_name(const ny_client *client, const char *stored_name) {
    size_t size = NY_MIN(strlen(stored_name), (size_t)NY_WORKING_STEM_BYTES_MAX);
    while (size > 0 && ((uint8_t)stored_name[size] & 0xc0) == 0x80) size--;
    if (!ny_client_is_shared(client)) return ny_format("%.*s" NY_UNFINISHED_SUFFIX, (int)size, stored_name);
    uint32_t tag;
    ny_os_random_bytes(ny_os_real(), &tag, sizeof tag);
    return ny_format("%.*s" NY_UNFINISHED_SUFFIX "-%08" PRIx32, (int)size, stored_name, tag);
}

ny_code ny_working_table_drop(ny_client *client, const char *name, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = ny_client_open_table(client, name, &table, status);
    if (code == NY_OK && strcmp(table->comment, NY_WORKING_TABLE_COMMENT) == 0)
        code = ny_client_drop_table(client, name, status);
    ny_table_release(table);
    return code == NY_NOT_FOUND ? NY_OK : code;
}
