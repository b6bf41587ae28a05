#include "auth/ranger/document.h"

#include "base/ascii.h"

static const struct {
    const char *version_key, *list_key;
} kinds[NY_DOCUMENT_KINDS] = {
    [NY_POLICIES] = {"policyVersion", "policies"},
    [NY_ROLES] = {"roleVersion", "rangerRoles"},
    [NY_TAGS] = {"tagVersion", "serviceResources"},
};

static void read_document(ny_json_reader *reader, const json_t *root, ny_document_kind kind, ny_service_type service,
                          ny_document *document) {
    /* Ranger leaves an empty list out. Without this test, any object would replace the policies with none. */
    if (!json_object_get(root, kinds[kind].list_key) && !json_object_get(root, kinds[kind].version_key))
        ny_json_fail(reader, "it must be an object with '%s'", kinds[kind].list_key);
    document->version = ny_json_integer(reader, root, kinds[kind].version_key, -1);
    if (kind == NY_POLICIES) document->policies = ny_policy_set_read(reader, root, service);
    if (kind == NY_ROLES) document->roles = ny_roles_read(reader, root);
    if (kind == NY_TAGS) document->tags = ny_tags_read(reader, root);
    document->notes = ny_json_keep(reader, ny_buffer_text(&reader->notes));
}

ny_code ny_document_parse(ny_slice json, ny_document_kind kind, ny_service_type service, ny_document **out,
                          ny_status *status) {
    *out = NULL;
    if (json.size == 0) return ny_fail(status, NY_INVALID_ARGUMENT, "it is empty");
    ny_text_take(&json, "\xEF\xBB\xBF");
    json_error_t error;
    json_t *root = json_loadb((const char *)json.data, json.size, JSON_REJECT_DUPLICATES, &error);
    if (!root)
        return ny_fail(status, NY_INVALID_ARGUMENT, "line %d, column %d is not JSON in UTF-8: %s", error.line,
                       error.column, error.text);
    ny_document *document = NY_NEW(ny_document);
    document->refs = 1;
    ny_json_reader reader = {.arena = &document->arena, .status = status};
    read_document(&reader, root, kind, service, document);
    json_decref(root);
    ny_buffer_free(&reader.notes);
    if (reader.failed) {
        ny_document_release(document);
        return NY_INVALID_ARGUMENT;
    }
    *out = document;
    return NY_OK;
}

ny_document *ny_document_retain(ny_document *document) {
    if (document) ny_refs_take(&document->refs);
    return document;
}

void ny_document_release(ny_document *document) {
    if (!document || !ny_refs_drop(&document->refs)) return;
    ny_arena_free(&document->arena);
    free(document);
}
