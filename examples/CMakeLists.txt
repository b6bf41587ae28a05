# Builds the example against an installed Nyala: cmake -S . -B build [-DCMAKE_PREFIX_PATH=PREFIX] && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(prices C)

find_package(nyala 0.1 REQUIRED)
add_executable(prices prices.c)
target_link_libraries(prices PRIVATE nyala::nyala)
