# The simulation stands between some of Nyala's parts, to suspend tasks at locks and to watch what replicas promise.
if(NOT NYALA_FUZZ)
    file(GLOB parts CONFIGURE_DEPENDS ${folder}/simulation/*.c)
    add_library(cluster_simulation OBJECT ${parts})
    target_link_libraries(cluster_simulation PUBLIC ny_cluster PkgConfig::cmocka)
    target_include_directories(cluster_simulation PUBLIC ${PROJECT_SOURCE_DIR}/tests)
    foreach(name IN ITEMS pthread_mutex_lock pthread_mutex_unlock pthread_rwlock_rdlock pthread_rwlock_wrlock ny_log
                          ny_node_start ny_node_install_copy ny_peer_post ny_raft_create ny_raft_step)
        target_link_options(cluster_simulation INTERFACE LINKER:--wrap=${name})
    endforeach()
    target_link_libraries(cluster_simulation_test PRIVATE cluster_simulation)
    target_link_libraries(cluster_stories_test PRIVATE cluster_simulation)
    target_link_libraries(cluster_disks_test PRIVATE cluster_simulation)
endif()
