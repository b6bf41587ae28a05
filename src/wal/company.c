#include "wal/company.h"

enum {
    BATCH_BYTES_MIN = 2 << 10,   /* A smaller write is a row or two, for which latency counts. */
    PARTY_BYTES_MAX = 512 << 10, /* Beside this much, a sync costs little. */
    PARTY_COUNT_MAX = 16,
    PATIENCE_FRAMES = 4,
    PATIENCE_MICROS_MAX = 2000,
    DISTRUST_FRAMES = 16,
    CREDIT_PER_EXCUSE = 4,
    CREDIT_MAX = 3 * CREDIT_PER_EXCUSE,
};

static bool is_of_batches(const ny_wal_company *company, ny_wal_party party) {
    return !company->is_behind && party.least_bytes >= BATCH_BYTES_MIN && party.bytes < PARTY_BYTES_MAX;
}

bool ny_wal_company_is_due(const ny_wal_company *company, ny_wal_party waiting) {
    return waiting.count > 0 && waiting.count < company->expected_count && is_of_batches(company, waiting);
}

uint64_t ny_wal_company_patience_micros(const ny_wal_company *company) {
    return NY_MIN(PATIENCE_FRAMES * company->frame_micros, PATIENCE_MICROS_MAX);
}

void ny_wal_company_note_frame(ny_wal_company *company, ny_wal_party written, size_t late_count, uint64_t micros) {
    company->frame_micros = company->frame_micros ? (3 * company->frame_micros + micros) / 4 : micros;
    bool was_in_vain = ny_wal_company_is_due(company, written);
    bool is_excused = was_in_vain && company->credit >= CREDIT_PER_EXCUSE;
    if (!was_in_vain && company->expected_count > 1 && is_of_batches(company, written))
        company->credit = NY_MIN(company->credit + 1, CREDIT_MAX);
    if (is_excused) {
        company->credit -= CREDIT_PER_EXCUSE;
    } else if (was_in_vain) {
        company->expected_count = (company->expected_count + (uint32_t)written.count) / 2;
        company->frames_to_distrust = DISTRUST_FRAMES;
    } else if (company->frames_to_distrust > 0) {
        company->frames_to_distrust--;
    } else if (is_of_batches(company, written)) {
        company->expected_count = (uint32_t)NY_MIN(written.count + late_count, PARTY_COUNT_MAX);
    }
    company->is_behind = late_count > 0 || is_excused;
}
