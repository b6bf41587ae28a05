#include "cli/trace/digest.h"

#include <inttypes.h>

#include "cli/printable.h"
#include "service/facts.h"

static void end_passage(ny_digest *digest, const char *server, const json_t *arguments, bool is_call, uint64_t micros) {
    ny_passage passage = {server, .index = ny_json_get_count(arguments, "index"),
                          .micros = micros - digest->start_micros, .is_call = is_call};
    if (passage.index == 0 || !ny_id_parse(ny_slice_of(ny_json_get_text(arguments, "tablet_id")), &passage.tablet_id))
        return;
    passage.stages = ny_strdup(ny_buffer_text(&digest->stages));
    NY_PUSH(digest->passages, passage);
}

/* A passage is a pair of events, with a pair for each stage between them. */
void ny_digest_add(ny_digest *digest, const char *server, const json_t *event) {
    const char *phase = ny_json_get_text(event, "ph"), *name = ny_json_get_text(event, "name");
    uint64_t micros = ny_json_get_count(event, "ts");
    bool is_call = strcmp(name, "RPC") == 0, is_whole = is_call || strcmp(name, "follow") == 0;
    if (*phase == 'S' && is_whole) {
        digest->start_micros = micros;
        digest->stages.size = 0;
    } else if (*phase == 'S') {
        digest->stage_start_micros = micros;
    } else if (*phase == 'F' && is_whole) {
        end_passage(digest, server, json_object_get(event, "args"), is_call, micros);
    } else if (*phase == 'F') {
        ny_put_format(&digest->stages, "%s%s %.3f", digest->stages.size ? ", " : "", name,
                      (double)(micros - digest->stage_start_micros) / 1000);
    }
}

static void put_passage(ny_buffer *out, const ny_passage *passage) {
    ny_put_format(out, "  %s, %s: ", passage->server, passage->is_call ? "leader" : "follower");
    (void)ny_put_printable(out, ny_slice_of(passage->stages));
    ny_put_text(out, "\n");
}

void ny_digest_put(ny_buffer *out, const ny_digest *digest) {
    const ny_passage *passages = digest->passages.items, *slowest = NULL;
    size_t write_count = 0;
    for (size_t i = 0; i < digest->passages.count; i++) {
        write_count += passages[i].is_call;
        if (passages[i].is_call && (!slowest || passages[i].micros > slowest->micros)) slowest = &passages[i];
    }
    if (!slowest) return;
    ny_put_format(out, "The slowest of %zu write%s took %.3f ms, as entry %" PRIu64 " of tablet %s. In ms:\n",
                  write_count, write_count == 1 ? "" : "s", (double)slowest->micros / 1000, slowest->index,
                  slowest->tablet_id.text);
    put_passage(out, slowest);
    for (const ny_passage *each = passages; each < passages + digest->passages.count; each++)
        if (!each->is_call && each->index == slowest->index && ny_id_equal(&each->tablet_id, &slowest->tablet_id))
            put_passage(out, each);
}

void ny_digest_free(ny_digest *digest) {
    for (size_t i = 0; i < digest->passages.count; i++) free(digest->passages.items[i].stages);
    free(digest->passages.items);
    ny_buffer_free(&digest->stages);
}
