# Never sanitized: it is also loaded into real Kudu.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra;-Wshadow;-Wconversion;-Werror" LINK_OPTIONS "")
add_library(nyala_faults MODULE preload.c)
set_target_properties(nyala_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(nyala_faults PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
