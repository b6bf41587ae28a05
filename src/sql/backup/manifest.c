#include "sql/backup/manifest.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/ascii.h"
#include "base/hash.h"
#include "catalog/definition.h"
#include "column/format.h"
#include "sql/statement/definition.h"

enum { FORMAT_VERSION = 1, CHECKSUM_DIGITS = 16, STEM_BYTES_MAX = 60 };
#define SEAL_START "{\"checksum\": \""
#define SEAL_END "\","

char *ny_backup_piece_file_name(const ny_backup_piece *piece) {
    char stem[STEM_BYTES_MAX + 1] = {0};
    const uint8_t *name = (const uint8_t *)piece->table->name;
    for (size_t i = 0; i < STEM_BYTES_MAX && name[i]; i++)
        stem[i] = (char)(ny_text_is_letter(name[i]) || ny_text_is_digit(name[i]) ? name[i] : '_');
    return ny_format("%s-%s%s.parquet", stem, piece->table->id.text, piece->after ? ".changes" : "");
}

static json_t *hex_of(ny_slice bytes) {
    ny_buffer text = {0};
    for (size_t i = 0; i < bytes.size; i++) ny_put_format(&text, "%02x", bytes.data[i]);
    json_t *string = json_string(ny_buffer_text(&text));
    ny_buffer_free(&text);
    return string;
}

static json_t *checksum_of(uint64_t checksum) {
    return json_sprintf("%016" PRIx64, checksum);
}

/* The statement is for people and other tools. A restore goes by the definition, which loses nothing. */
static json_t *piece_to_json(const ny_backup_piece *piece) {
    ny_table bare = *piece->table;
    bare.hold_count = bare.tag_count = 0;
    ny_buffer definition = {0}, ddl = {0};
    ny_table_encode(&bare, &definition);
    ny_ddl_put_table(&ddl, (ny_table_name){NY_DEFAULT_DATABASE, bare.name}, &bare);
    json_t *object = json_pack("{s:s,s:I}", "name", bare.name, "rows", (json_int_t)piece->rows);
    if (piece->after) {
        json_object_set_new(object, "after", json_integer(piece->after));
        json_object_set_new(object, "after_checksum", checksum_of(piece->after_checksum));
    }
    if (ny_backup_piece_has_file(piece)) {
        char *file = ny_backup_piece_file_name(piece);
        json_object_set_new(object, "file", json_string(file));
        json_object_set_new(object, "bytes", json_integer((json_int_t)piece->bytes));
        json_object_set_new(object, "checksum", checksum_of(piece->checksum));
        free(file);
    }
    json_object_set_new(object, "statement", json_string(ny_buffer_text(&ddl))); /* Left out unless it is UTF-8. */
    json_object_set_new(object, "definition", hex_of(ny_buffer_slice(&definition)));
    ny_buffer_free(&definition);
    ny_buffer_free(&ddl);
    return object;
}

void ny_backup_manifest_seal(ny_slice members, ny_buffer *out) {
    ny_put_format(out, SEAL_START "%016" PRIx64 SEAL_END, ny_checksum(members, 0));
    ny_put_bytes(out, members.data, members.size);
}

void ny_backup_manifest_encode(const ny_backup_manifest *manifest, ny_buffer *out) {
    json_t *tables = json_array(), *notes = json_object();
    for (size_t i = 0; i < manifest->pieces.count; i++)
        json_array_append_new(tables, piece_to_json(&manifest->pieces.items[i]));
    for (size_t i = 0; i < manifest->note_keys.count; i++)
        json_object_set_new(notes, manifest->note_keys.items[i], json_string(manifest->note_values.items[i]));
    json_t *root =
        json_pack("{s:i,s:i,s:s,s:I,s:s,s:o,s:o}", "version", FORMAT_VERSION, "number", (int)manifest->number, "time",
                  ny_instant_name(ny_timestamp_micros(manifest->snapshot)).text, "snapshot",
                  (json_int_t)manifest->snapshot, "consumer", manifest->consumer, "notes", notes, "tables", tables);
    char *text = json_dumps(root, JSON_INDENT(1));
    NY_ASSERT(text);
    ny_backup_manifest_seal(ny_slice_of(text + 1), out);
    free(text);
    json_decref(root);
}

static bool read_hex(const char *text, ny_buffer *out) {
    for (; text[0]; text += 2) {
        int high = ny_text_hex_digit((uint8_t)text[0]), low = ny_text_hex_digit((uint8_t)text[1]);
        if (high < 0 || low < 0) return false;
        ny_put_u8(out, (uint8_t)(high << 4 | low));
    }
    return true;
}

static bool read_checksum(ny_slice text, uint64_t *out) {
    *out = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = ny_text_hex_digit(text.data[i]);
        if (digit < 0) return false;
        *out = *out << 4 | (uint64_t)digit;
    }
    return text.size == CHECKSUM_DIGITS;
}

static ny_code malformed(const char *what, ny_status *status) {
    return ny_fail(status, NY_CORRUPTION, "%s is malformed", what);
}

static ny_code read_piece(json_t *object, ny_backup_manifest *manifest, ny_status *status) {
    json_int_t rows = 0, after = 0, bytes = 0;
    const char *definition = NULL, *checksum = "", *after_checksum = "";
    if (json_unpack(object, "{s:s,s:I,s?I,s?s,s?I,s?s}", "definition", &definition, "rows", &rows, "after", &after,
                    "after_checksum", &after_checksum, "bytes", &bytes, "checksum", &checksum) != 0 ||
        rows < 0 || bytes < 0 || after < 0 || after >= manifest->number)
        return malformed("a table's entry", status);
    ny_backup_piece piece = {.after = (uint32_t)after, .rows = (uint64_t)rows, .bytes = (uint64_t)bytes};
    ny_buffer encoded = {0};
    bool is_sound = read_hex(definition, &encoded) &&
                    (!after || read_checksum(ny_slice_of(after_checksum), &piece.after_checksum)) &&
                    (!ny_backup_piece_has_file(&piece) || read_checksum(ny_slice_of(checksum), &piece.checksum));
    ny_code code = is_sound ? ny_table_decode(ny_buffer_slice(&encoded), &piece.table, status)
                            : malformed("a table's entry", status);
    ny_buffer_free(&encoded);
    if (code == NY_OK) NY_PUSH(manifest->pieces, piece);
    return code;
}

static ny_code read_members(json_t *root, ny_backup_manifest *out, ny_status *status) {
    json_int_t version = json_integer_value(json_object_get(root, "version")), number = 0, snapshot = 0;
    if (version > FORMAT_VERSION)
        return ny_fail(status, NY_NOT_SUPPORTED, "it has format version %lld, of a later release", (long long)version);
    const char *consumer = NULL, *key = NULL;
    json_t *notes = NULL, *tables = NULL, *value = NULL;
    if (version != FORMAT_VERSION ||
        json_unpack(root, "{s:I,s:I,s:s,s:o,s:o}", "number", &number, "snapshot", &snapshot, "consumer", &consumer,
                    "notes", &notes, "tables", &tables) != 0 ||
        number < 1 || number > NY_BACKUP_NUMBER_MAX || snapshot <= 0 || !json_is_array(tables))
        return malformed("it", status);
    out->number = (uint32_t)number;
    out->snapshot = (ny_timestamp)snapshot;
    out->consumer = ny_strdup(consumer);
    json_object_foreach(notes, key, value) {
        if (!json_is_string(value)) return malformed("a note", status);
        NY_PUSH(out->note_keys, ny_strdup(key));
        NY_PUSH(out->note_values, ny_strdup(json_string_value(value)));
    }
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < json_array_size(tables); i++)
        code = read_piece(json_array_get(tables, i), out, status);
    return code;
}

ny_code ny_backup_manifest_decode(ny_slice text, ny_backup_manifest *out, ny_status *status) {
    *out = (ny_backup_manifest){0};
    ny_slice rest = text;
    bool is_sealed = ny_text_take(&rest, SEAL_START) && rest.size > CHECKSUM_DIGITS &&
                     read_checksum((ny_slice){rest.data, CHECKSUM_DIGITS}, &out->checksum);
    if (is_sealed) rest = ny_text_after(rest, CHECKSUM_DIGITS);
    if (!is_sealed || !ny_text_take(&rest, SEAL_END) || ny_checksum(rest, 0) != out->checksum)
        return ny_fail(status, NY_CORRUPTION, "its checksum does not match");
    json_t *root = json_loadb((const char *)text.data, text.size, 0, NULL);
    ny_code code = root ? read_members(root, out, status) : malformed("it", status);
    json_decref(root);
    return code;
}

void ny_backup_manifest_free(ny_backup_manifest *manifest) {
    for (size_t i = 0; i < manifest->pieces.count; i++) ny_table_release(manifest->pieces.items[i].table);
    free(manifest->pieces.items);
    free(manifest->consumer);
    ny_names_free(&manifest->note_keys);
    ny_names_free(&manifest->note_values);
    *manifest = (ny_backup_manifest){0};
}

const ny_backup_piece *ny_backup_manifest_find(const ny_backup_manifest *manifest, const ny_id *table_id) {
    for (size_t i = 0; i < manifest->pieces.count; i++)
        if (ny_id_equal(&manifest->pieces.items[i].table->id, table_id)) return &manifest->pieces.items[i];
    return NULL;
}
