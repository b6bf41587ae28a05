#include "os/backend.h"

int64_t ny_os_wall_micros(ny_os *os) {
    return os->wall_micros(os);
}

uint64_t ny_os_monotonic_micros(ny_os *os) {
    return os->monotonic_micros(os);
}

void ny_os_random_bytes(ny_os *os, void *bytes, size_t size) {
    os->random_bytes(os, bytes, size);
}

unsigned ny_os_core_count(ny_os *os) {
    return os->core_count;
}

size_t ny_os_memory_bytes(ny_os *os) {
    return os->memory_bytes;
}
