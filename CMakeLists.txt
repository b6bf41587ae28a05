cmake_minimum_required(VERSION 3.25)
project(nyala VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Toolchain.cmake)
include(cmake/Layers.cmake)
include(cmake/Protobuf.cmake)

# Each folder of src/ has a CMakeLists.txt that calls nyala_layer().
foreach(layer IN LISTS NYALA_LAYERS)
    if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
        add_subdirectory(src/${layer})
    endif()
endforeach()

option(NYALA_TESTS "Build the tests" ON)
if(NYALA_TESTS)
    enable_testing()
    include(cmake/Testing.cmake)
endif()

add_subdirectory(python)
add_subdirectory(tests/faults EXCLUDE_FROM_ALL)
add_subdirectory(tests/ranger EXCLUDE_FROM_ALL)
add_subdirectory(bench EXCLUDE_FROM_ALL)
include(cmake/Packaging.cmake)
