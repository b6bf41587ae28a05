/* The messages of a login, as both sides make and read them. */
#pragma once

#include "rpc/login.h"

typedef Kudu__Rpc__NegotiatePB ny_negotiation;
typedef Kudu__Rpc__NegotiatePB__NegotiateStep ny_negotiation_step;
#define NY_STEP(name) KUDU__RPC__NEGOTIATE_PB__NEGOTIATE_STEP__##name
#define NY_WAY(kind) (1u << (kind))

/* What a side's first message says. */
typedef struct {
    bool has_tls, skips_encryption;
    unsigned ways;       /* NY_WAY bits, where PLAIN stands for SASL. */
    unsigned mechanisms; /* Of SASL: NY_WAY bits of PLAIN and Kerberos. */
} ny_offer;
NY_RETURNS_MEMORY ny_negotiation *ny_offer_to_wire(ny_offer offer, ny_arena *arena);
ny_offer ny_offer_from_wire(const ny_negotiation *message);

NY_RETURNS_MEMORY ny_negotiation *ny_negotiation_new(ny_negotiation_step step, ny_arena *arena);
void ny_negotiation_set_mechanisms(ny_negotiation *message, unsigned mechanisms, ny_arena *arena);
/* These two return NULL on failure. */
const ny_negotiation *ny_negotiation_decode(ny_slice bytes, ny_arena *arena, ny_status *status);
const ny_negotiation *ny_negotiation_expect(ny_slice bytes, ny_negotiation_step step, ny_arena *arena,
                                            ny_status *status);
/* Moves the buffer's bytes into the arena, for a field. */
ProtobufCBinaryData ny_field_of_buffer(ny_buffer *buffer, ny_arena *arena);
