nyala_layer(encoding USES column PACKAGES liblz4 libzstd)

# The kernels are loops written for the vectoriser, which -O2 applies only to the simplest.
target_compile_options(ny_encoding PRIVATE $<$<CONFIG:Release>:-O3> -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_compile_options(ny_encoding PRIVATE -mpopcnt)
    set_source_files_properties(kernels_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
    set_source_files_properties(kernels_avx512.c fsst_decode_avx512.c fsst_encode_avx512.c PROPERTIES
        COMPILE_OPTIONS "-mavx512bw;-mavx512dq;-mavx512vl;-mavx512vbmi;-mavx512vbmi2;-mbmi2")
endif()
