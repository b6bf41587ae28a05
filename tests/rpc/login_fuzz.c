/* Plays a real login, by any way that needs no KDC or issuer, and changes its messages on the way, even inside TLS.
 * Whatever comes of it, nobody is let in as a user whom they could not prove. */
#include "rpc/parties.h"

enum { SERVER_COUNT = 4, CLIENT_COUNT = 5 };
static ny_security *servers[SERVER_COUNT], *clients[CLIENT_COUNT];
static realm cluster;

static void set_up(void) {
    cluster = realm_create();
    ny_security_settings strict = {.is_on = true, .authentication = NY_REQUIRED, .encryption = NY_REQUIRED};
    servers[0] = party_enrol(party_create(strict), &cluster, SERVICE_USER);
    servers[1] = party_enrol(party_create((ny_security_settings){.is_on = true}), &cluster, SERVICE_USER);
    servers[2] = party_create((ny_security_settings){.is_on = true, .tls_excluded_protocols = "TLSv1.3"});
    servers[3] = party_create((ny_security_settings){0});
    for (size_t i = 0; i < CLIENT_COUNT; i++)
        clients[i] =
            party_create((ny_security_settings){.user = "claimed", .encryption = i ? NY_OPTIONAL : NY_DISABLED});
    party_give_token(party_trust(clients[2], &cluster), &cluster, "proven", true, 0);
    party_give_token(party_trust(clients[3], &cluster), &cluster, "claimed", false, 0);
    party_certify(clients[4], &cluster, "proven");
}

static void meddle(void *context, unsigned number, ny_buffer *message) {
    (void)number;
    ny_reader *input = context;
    for (unsigned edits = ny_read_u8(input) % 4; edits > 0; edits--) {
        uint8_t kind = ny_read_u8(input);
        size_t at = ny_read_u16(input) % (message->size + 1);
        if (kind % 4 == 0 && at < message->size) message->data[at] = ny_read_u8(input);
        if (kind % 4 == 1) message->size = at;
        if (kind % 4 == 2) message->size = 0;
        ny_slice more = ny_read_bytes(input, kind % 4 >= 2 ? NY_MIN((size_t)kind / 4, input->rest.size) : 0);
        ny_put_bytes(message, more.data, more.size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!servers[0]) set_up();
    ny_reader input = {.rest = {data, size}};
    size_t server = ny_read_u8(&input) % SERVER_COUNT, client = ny_read_u8(&input) % CLIENT_COUNT;
    outcome result = meet((meeting){clients[client], servers[server], NULL, ny_read_u8(&input) & 1, meddle, &input});
    const ny_identity *identity = &result.identity;
    if (result.status.code == NY_OK) {
        NY_ASSERT(identity->user[0] && identity->how != NY_BY_NOTHING);
        NY_ASSERT(identity->is_proven || server != 0);
        NY_ASSERT(!identity->is_proven || (strcmp(identity->user, "proven") == 0 && (client == 2 || client == 4)));
    }
    ny_buffer_free(&result.wire);
    return 0;
}
