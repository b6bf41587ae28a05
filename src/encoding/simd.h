/* Which kernels this process runs. NYALA_SIMD=off in the environment forces the portable ones. */
#pragma once

const char *ny_simd_name(void); /* "avx2" or "portable". */
