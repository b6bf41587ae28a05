/* A server with a toy service on a loopback port, and a client made of bare sockets that can send it anything. */
#pragma once

#include "proto/tserver.pb-c.h"
#include "rpc/reply.h"
#include "rpc/server_state.h"
#include "testing.h"

#define TOY_SERVICE "kudu.master.MasterService"
enum { TOY_FEATURE = 3, TOY_SECOND_FEATURE = 7 };

/* Its methods take a WriteRequestPB and give a ScanResponsePB.
 *   Echo  gives the tablet id as the scanner id, and three sidecars: the rows, nothing, and the indirect data.
 *   Fill  gives a sidecar of `txn_id` bytes.
 *   Hold  keeps the call for toy_take_held.
 *   Who   gives the caller, its request id and whether it has a deadline, as text in the scanner id.
 * Ping is Kudu's. Echo runs on a pool of one thread. */
typedef struct {
    ny_rpc_server *server;
    ny_address address;
    ny_pool *pool;
    atomic_uint echo_count;
    ny_mutex mutex;
    NY_ARRAY(ny_call *) held;
} toy_server;

toy_server *toy_start(ny_rpc_server_options options, uint16_t port);
void toy_stop(toy_server *toy);
ny_call *toy_take_held(toy_server *toy); /* The newest; waits for one. */
void toy_answer(ny_call *call);          /* As Echo does. */

/* Polls, with a limit that only a hang reaches. */
#define wait_until(condition)                                                                                          \
    for (unsigned waited_ms = 0; !(condition); waited_ms++) pause_or_fail(waited_ms, #condition)
void pause_or_fail(unsigned waited_ms, const char *condition);
void pause_ms(unsigned ms);

void put_hex(ny_buffer *out, const char *hex); /* Ignores spaces. */
/* The client's bytes of a login as user "u". */
#define HEX_PREAMBLE "68727063 090000"
#define HEX_NEGOTIATE "00000015 0b 18dfffffffffffffffff01 08 0801 1001 3a020a00"
#define HEX_SASL "0000001d 0b 18dfffffffffffffffff01 10 1002 1a03007500 22071205504c41494e"
#define HEX_CONTEXT "0000000d 0b 18fdffffffffffffffff01 00"
#define HEX_LOGIN HEX_PREAMBLE HEX_NEGOTIATE HEX_SASL HEX_CONTEXT

typedef struct {
    int32_t id;
    const char *method;
    uint32_t timeout_ms;
    size_t row_bytes;
    int64_t fill_bytes;
} toy_call;
void put_call(ny_buffer *out, toy_call call);

int raw_connect(const ny_address *address);
int raw_log_in(const ny_address *address);
bool raw_send(int socket, ny_slice bytes); /* False if the other side has closed. */
void raw_send_hex(int socket, const char *hex);
void raw_send_call(int socket, toy_call call);
bool raw_read_frame(int socket, ny_buffer *frame); /* Without its size. False at the end of the stream. */
void raw_expect_reply(int socket, int32_t call_id, ny_rpc_error error, const char *text);
void raw_expect_end(int socket); /* Closes it too. */
void raw_ping(int socket);
