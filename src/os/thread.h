/* What the real machine knows of the calling thread. For diagnostics, which no simulation switches on. */
#pragma once

#include "base/common.h"

typedef struct {
    uint32_t id;
    char name[16];
} ny_thread_label;

uint32_t ny_thread_id(void);
ny_thread_label ny_thread_describe(void);
uint64_t ny_thread_cpu_micros(void);
