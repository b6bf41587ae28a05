/* Which kernels this process runs. NYALA_SIMD=off in the environment forces the portable ones, and avx2 those. */
#pragma once

const char *ny_simd_name(void); /* "avx512", "avx2" or "portable". */
