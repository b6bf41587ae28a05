#include "tablet/damage.h"

#include <inttypes.h>

#include "base/envelope.h"
#include "column/format.h"
#include "column/key.h"
#include "disk/root.h"
#include "os/device.h"
#include "tablet/state.h"

#define EXPLANATION "; unreadable: "
enum { KEY_COLUMNS_SHOWN = 3 };

bool ny_status_is_damage(const ny_status *error) {
    return error->code == NY_CORRUPTION || ny_status_blames_disk(error);
}

static void put_key(ny_buffer *out, const ny_schema *schema, ny_slice key) {
    ny_arena arena = {0};
    ny_reader reader = {.rest = key};
    for (uint32_t i = 0; i < NY_MIN(schema->key_count, KEY_COLUMNS_SHOWN); i++) {
        ny_type type = schema->columns[i].type;
        ny_value value = ny_key_read_value(&reader, ny_type_physical(type), i + 1 == schema->key_count, &arena);
        ny_put_format(out, "%s%.40s", i ? ", " : "(", reader.failed ? "?" : ny_quote_value(type, value).text);
    }
    ny_put_format(out, "%s)", schema->key_count > KEY_COLUMNS_SHOWN ? ", ..." : "");
    ny_arena_free(&arena);
}

static uint32_t role_of(uint64_t stream) {
    return (uint16_t)(stream >> 32);
}

static void put_columns(ny_buffer *out, const ny_schema *schema, ny_file_kind kind, ny_segment_loss loss) {
    if (kind == NY_FILE_REDO || kind == NY_FILE_UNDO)
        ny_put_format(out, "%s ", kind == NY_FILE_REDO ? "changes to" : "the history of");
    uint32_t column_id = (uint32_t)loss.stream;
    int column = ny_schema_find_id(schema, column_id);
    if (loss.kind == NY_LOST_FILE) ny_put_format(out, kind == NY_FILE_ROWSET ? "all columns" : "columns");
    else if (loss.kind == NY_LOST_BLOB || role_of(loss.stream) >= NY_KEY_FILTER) ny_put_format(out, "the key index");
    else if (column >= 0) ny_put_format(out, "column %s", ny_quote_text(schema->columns[column].name).text);
    else if (column_id >= NY_BORN_ID)
        ny_put_format(out, "the times of %s", column_id == NY_BORN_ID ? "insertion" : "deletion");
    else ny_put_format(out, "a dropped column");
}

static bool uses_file(const ny_rowset *rowset, const ny_tablet_file *file) {
    for (size_t i = 0; i < rowset->attachments.count; i++)
        if (rowset->attachments.items[i].file == file) return true;
    return rowset->file == file;
}

static void put_rows(ny_buffer *out, const ny_view *view, const ny_tablet_file *file, ny_segment_loss loss) {
    uint64_t row_count = 0;
    ny_slice first_key = {0}, last_key = {0};
    for (size_t i = 0; i < view->manifest->rowsets.count; i++) {
        const ny_rowset *rowset = view->manifest->rowsets.items[i];
        if (!uses_file(rowset, file)) continue;
        row_count += rowset->facts.row_count;
        if (rowset->facts.is_history) continue;
        if (!first_key.data || ny_slice_compare(rowset->facts.first_key, first_key) < 0)
            first_key = rowset->facts.first_key;
        if (ny_slice_compare(rowset->facts.last_key, last_key) >= 0) last_key = rowset->facts.last_key;
    }
    bool holds_patches = file->facts.kind == NY_FILE_REDO || file->facts.kind == NY_FILE_UNDO;
    if (holds_patches) ny_put_format(out, " of some");
    else if (loss.row_count > 0 && role_of(loss.stream) == NY_CELLS)
        ny_put_format(out, " of rows %u to %u", loss.first_row + 1, loss.first_row + loss.row_count);
    ny_put_format(out, " of %" PRIu64 " %srows", row_count, first_key.data ? "" : "deleted ");
    if (!first_key.data) return;
    ny_put_format(out, " with keys from ");
    put_key(out, view->schema, first_key);
    ny_put_format(out, " to ");
    put_key(out, view->schema, last_key);
}

/* Every error of a segment names its file. */
static const ny_tablet_file *find_named_file(const ny_manifest *manifest, const char *message) {
    ny_file_list files = ny_manifest_files(manifest);
    const ny_tablet_file *found = NULL;
    for (size_t i = 0; !found && i < files.count; i++)
        if (strstr(message, files.items[i]->path)) found = files.items[i];
    free((void *)files.items);
    return found;
}

static bool is_staged(const ny_manifest *manifest, const ny_tablet_file *file) {
    ny_file_list own = ny_manifest_own_files(manifest);
    bool is_own = ny_file_list_find(&own, file->facts.number) < own.count;
    free((void *)own.items);
    return !is_own;
}

bool ny_view_explain_damage(const ny_view *view, ny_status *error) {
    const ny_tablet_file *file = ny_status_is_damage(error) ? find_named_file(view->manifest, error->message) : NULL;
    if (!file || strstr(error->message, EXPLANATION)) return file != NULL;
    ny_segment_loss loss = ny_segment_find_loss(file->segment);
    ny_buffer text = {0};
    if (file->facts.kind == NY_FILE_MARKERS) {
        ny_put_text(&text, "remembered deletes");
    } else if (is_staged(view->manifest, file)) {
        ny_put_text(&text, "rows that an open transaction has written");
    } else {
        put_columns(&text, view->schema, file->facts.kind, loss);
        put_rows(&text, view, file, loss);
    }
    const char *slash = strrchr(file->home->path, '/');
    ny_status explained;
    ny_status_set(&explained, error->code, "%s" EXPLANATION "%.*s, in tablet %s", error->message, (int)text.size,
                  (const char *)text.data, slash ? slash + 1 : file->home->path);
    memcpy(error->message, explained.message, sizeof error->message);
    ny_buffer_free(&text);
    return true;
}

bool ny_tablet_explain_damage(ny_tablet *tablet, ny_status *error) {
    ny_view *view = ny_tablet_pin_view(tablet, NULL);
    bool is_own = ny_view_explain_damage(view, error);
    ny_view_release(view);
    return is_own;
}

static ny_code read_manifest(ny_os *os, const char *path, ny_buffer *bytes, ny_status *status) {
    ny_file *file = NULL;
    uint64_t size = 0;
    ny_code code = ny_file_open_uncached(os, path, &file, status);
    if (code == NY_NOT_FOUND) return ny_fail(status, NY_CORRUPTION, "%s is missing", path);
    if (code == NY_OK) code = ny_file_size(file, &size, status);
    size = NY_MIN(size, NY_MANIFEST_BYTES_MAX);
    if (code == NY_OK) code = ny_file_read(file, 0, ny_buffer_extend(bytes, size), size, status);
    ny_file_close(file);
    return code;
}

ny_code ny_tablet_scrub_manifest(ny_tablet *tablet, uint64_t *cost_bytes, ny_status *status) {
    char *path = ny_format("%s/" NY_MANIFEST_NAME, tablet->home->path);
    ny_buffer bytes = {0};
    ny_slice body;
    uint32_t version;
    ny_code code = read_manifest(tablet->home->env.os, path, &bytes, status);
    if (code == NY_OK) {
        code = ny_envelope_open(ny_buffer_slice(&bytes), NY_MANIFEST_MAGIC, UINT32_MAX, &version, &body, status);
        if (code != NY_OK) ny_status_prefix(status, "%s", path);
    }
    *cost_bytes += NY_MAX(bytes.size, NY_SEEK_BYTES);
    ny_buffer_free(&bytes);
    free(path);
    return code;
}

uint64_t ny_tablet_next_file_number(ny_tablet *tablet) {
    ny_view *view = ny_tablet_pin_view(tablet, NULL);
    uint64_t number = view->manifest->next_file_number;
    ny_view_release(view);
    return number;
}

/* Holds on to that file only, not to the rows in memory. */
static ny_tablet_file *take_file(ny_tablet *tablet, uint64_t first_number, uint64_t end_number) {
    ny_view *view = ny_tablet_pin_view(tablet, NULL);
    ny_file_list files = ny_manifest_files(view->manifest);
    size_t at = 0;
    while (at < files.count && files.items[at]->facts.number < first_number) at++;
    bool is_found = at < files.count && files.items[at]->facts.number < end_number;
    ny_tablet_file *file = is_found ? ny_tablet_file_retain(files.items[at]) : NULL;
    free((void *)files.items);
    ny_view_release(view);
    return file;
}

ny_code ny_tablet_scrub(ny_tablet *tablet, ny_tablet_place *place, uint64_t end_number, uint64_t bytes_max,
                        uint64_t *cost_bytes, ny_status *status) {
    ny_tablet_file *file = take_file(tablet, place->file_number, end_number);
    place->is_at_end = !file;
    if (!file) return NY_OK;
    if (file->facts.number != place->file_number) *place = (ny_tablet_place){.file_number = file->facts.number};
    ny_code code = ny_segment_scrub(file->segment, &place->in_file, bytes_max, cost_bytes, status);
    if (place->in_file.is_at_end) *place = (ny_tablet_place){.file_number = file->facts.number + 1};
    ny_tablet_file_release(file);
    return code;
}
