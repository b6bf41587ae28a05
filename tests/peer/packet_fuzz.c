/* Sends a server well-signed packets with bent fields, between spells of time, and reopens it on a bent address file.
 */
#include "base/envelope.h"
#include "os/file.h"
#include "peer/bench.h"

static void take_packet(server *target, ny_reader *input) {
    uint8_t shape = ny_read_u8(input), who = ny_read_u8(input);
    ny_packet_header header = {.version = shape & 0x80 ? NY_PACKET_VERSION + 1 : 1,
                               .flags = shape & 3,
                               .start = who / 16U,
                               .cluster = shape & 4   ? (ny_id){0}
                                          : shape & 8 ? id_of(who)
                                                      : target->cluster,
                               .sender = id_of(who % 4),
                               .recipient = shape & 16 ? (ny_id){0} : id_of(shape & 32 ? who : 1),
                               .from = {"host", who / 4 % 4},
                               .to = target->address};
    ny_buffer packet = {0};
    ny_packet_put_header(&packet, &header);
    ny_slice body = ny_read_bytes(input, ny_read_u8(input) % 64);
    if (shape & 64 && shape & NY_PACKET_REFUSES)
        ny_packet_put_refusal(&packet, &(ny_refusal){true, id_of(who / 4 % 4), header.from, {.code = who}});
    else if (shape & 64) ny_packet_put_message_prefix(&packet, who % 5, body.size);
    ny_put_bytes(&packet, body.data, body.size);
    for (unsigned bends = ny_read_u8(input) / 64U; bends > 0; bends--) {
        size_t at = ny_read_u8(input) % packet.size;
        packet.data[at] = ny_read_u8(input);
    }
    sign(&packet);
    ny_status status;
    (void)target->listener.receive(target->listener.context, ny_buffer_slice(&packet), &status);
    ny_buffer_free(&packet);
}

static void reopen_on(server *target, ny_slice body) {
    server_stop(target);
    ny_buffer file = {0};
    ny_envelope_begin(&file, "NYPA", 1);
    ny_put_bytes(&file, body.data, body.size);
    ny_envelope_end(&file);
    bool in_doubt = false;
    ny_status status;
    NY_ASSERT(ny_dir_replace_file(target->bench->os, target->directory, NY_PEERS_FILE, ny_buffer_slice(&file),
                                  &in_doubt, &status) == NY_OK);
    ny_buffer_free(&file);
    if (server_try_start(target, &status) != NY_OK) return;
    server_stop(target);
    server_start(target); /* What it wrote back must be readable. */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader input = {.rest = {data, size}};
    bench *world = bench_create();
    server *target = &world->servers[0];
    server_start(target);
    target->is_mute = target->echoes = true;
    server_watch(target, &world->servers[1]);
    for (uint8_t choice = 0; (choice = ny_read_u8(&input)) != 0;) {
        if (choice < 16) ny_sim_run(world->os, (uint64_t)choice * 100);
        else take_packet(target, &input);
    }
    reopen_on(target, input.rest);
    bench_free(world);
    return 0;
}
