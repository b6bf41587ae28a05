# The copier's test has its own node and replicas, which the linker takes before those of the libraries.
if(NOT NYALA_FUZZ)
    target_sources(node_copy_test PRIVATE ${folder}/copy/host.c)
endif()

if(NOT NYALA_FUZZ)
    foreach(test node_load_test node_pace_test)
        target_sources(${test} PRIVATE ${folder}/load/locks.c)
        target_link_options(${test} PRIVATE LINKER:--wrap=pthread_mutex_lock)
    endforeach()
endif()

if(NOT NYALA_FUZZ)
    target_link_options(node_roots_test PRIVATE LINKER:--wrap=ny_file_sync LINKER:--wrap=ny_dir_free_bytes)
endif()
