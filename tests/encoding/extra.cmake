if(NOT NYALA_FUZZ)
    add_test(NAME encoding_codec_portable_test COMMAND encoding_codec_test)
    set_tests_properties(encoding_codec_portable_test PROPERTIES LABELS encoding ENVIRONMENT NYALA_SIMD=off)
endif()
