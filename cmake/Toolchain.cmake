# Compiler settings shared by the product, its tests and its benchmarks.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug or Checked" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF) # Also makes CMake name the standard, which clang-tidy needs.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Checked keeps NY_DASSERT and is what the sanitizers and fuzzers run.
foreach(language C CXX)
    set(CMAKE_${language}_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
    set(CMAKE_${language}_FLAGS_CHECKED "-O1 -g1 -fno-omit-frame-pointer")
endforeach()
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wvla -Werror -ffunction-sections -fdata-sections)
add_compile_definitions(_GNU_SOURCE)
add_link_options(-Wl,--gc-sections)
include_directories(${PROJECT_SOURCE_DIR}/src)

set(NYALA_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined or thread")
if(NYALA_SANITIZE)
    add_compile_options(-fsanitize=${NYALA_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${NYALA_SANITIZE})
endif()

option(NYALA_FUZZ "Build the fuzz targets with libFuzzer (needs clang)" OFF)
if(NYALA_FUZZ)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>)
endif()

option(NYALA_PLANTED_BUGS "Let NYALA_PLANT switch on deliberate bugs, to show that the tests catch them" OFF)
if(NYALA_PLANTED_BUGS)
    add_compile_definitions(NY_PLANTED_BUGS)
endif()

find_program(CCACHE ccache)
if(CCACHE)
    set(CMAKE_C_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_C_COMPILER_LAUNCHER})
endif()
find_program(MOLD mold)
if(MOLD)
    add_link_options(-fuse-ld=mold)
endif()

# Downloads and the Rust build are shared by all build folders.
set(NYALA_CACHE_DIR "$ENV{HOME}/.cache/nyala" CACHE PATH "Where fetched and prebuilt dependencies are kept")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
