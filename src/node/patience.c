#include "node/patience.h"

enum {
    PATIENCE_MICROS_MAX = 5 * 1000 * 1000,
    ENDLESS_PATIENCE_MICROS = 1000 * 1000, /* Without a deadline, it loses nothing by giving way to those with one. */
    RETRY_MICROS = 250 * 1000,             /* For a busy client to hear the answer, pause and send again. */
};

bool ny_patience_allows_retry(uint64_t waited_micros, uint64_t left_micros) {
    return left_micros > NY_MIN(waited_micros, RETRY_MICROS) || NY_PLANTED("retry_past_deadline");
}

/* A retry queues behind its connection's newer writes. With the same share of less time, it would give up sooner at
 * every attempt, and so starve in a queue that was only just too long for the first. */
uint64_t ny_patience_micros(uint64_t left_micros, bool is_retry) {
    if (left_micros == UINT64_MAX) return ENDLESS_PATIENCE_MICROS;
    uint64_t share_micros = is_retry && !NY_PLANTED("retries_wait_less") ? left_micros / 4 * 3 : left_micros / 3;
    uint64_t micros = NY_MIN(share_micros, PATIENCE_MICROS_MAX);
    return 1 + (ny_patience_allows_retry(micros, left_micros - micros) ? micros : left_micros);
}
