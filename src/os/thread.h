/* The calling thread of the real machine. For diagnostics and sockets, which no simulation has. */
#pragma once

#include "base/common.h"

typedef struct {
    uint32_t id;
    char name[16];
} ny_thread_label;

uint32_t ny_thread_id(void);
ny_thread_label ny_thread_describe(void);
uint64_t ny_thread_cpu_micros(void);
void ny_thread_yield(void); /* To others that are ready to run on its core. */
