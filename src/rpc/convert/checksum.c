/* Each row has a CRC-32C of its own, and they all advance together, a column at a time. */
#include "rpc/convert/checksum.h"

typedef struct {
    uint32_t of_byte[256];
} crc_table;

static void fill_table(crc_table *table) {
    for (uint32_t byte = 0; byte < NY_COUNT(table->of_byte); byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78U : 0);
        table->of_byte[byte] = crc;
    }
}

static inline uint32_t extend(const crc_table *table, uint32_t crc, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) crc = crc >> 8 ^ table->of_byte[(crc ^ ((const uint8_t *)bytes)[i]) & 0xff];
    return crc;
}

uint64_t ny_rows_checksum(const ny_reply_column *columns, const ny_vector *vectors, uint32_t column_count,
                          uint32_t first, uint32_t count) {
    crc_table table;
    fill_table(&table);
    uint32_t crcs[NY_SCAN_ROWS_MAX];
    NY_ASSERT(count <= NY_COUNT(crcs));
    memset(crcs, 0xff, sizeof crcs);
    for (uint32_t c = 0; c < column_count; c++) {
        const ny_vector *vector = &vectors[c];
        size_t width = ny_physical_width(vector->physical);
        for (uint32_t i = 0, row = first; i < count; i++, row++) {
            uint8_t has_value = !ny_vector_is_null(vector, row);
            uint32_t crc = extend(&table, crcs[i], &c, sizeof c);
            if (columns[c].nullable) crc = extend(&table, crc, &has_value, 1);
            ny_slice cell =
                width ? (ny_slice){(const uint8_t *)vector->values + row * width, width} : ny_vector_bytes(vector, row);
            crcs[i] = has_value ? extend(&table, crc, cell.data, cell.size) : crc;
        }
    }
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) sum += ~crcs[i];
    return sum;
}
