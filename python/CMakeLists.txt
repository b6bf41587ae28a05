# The Python package. The target nyala_python leaves it importable in build/python, and pip installs the component
# `python`. The extension uses only the stable ABI, so one build serves Python 3.11 and all later ones.
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND OR NOT TARGET nyala_shared)
    if(SKBUILD)
        message(FATAL_ERROR "Python's headers are missing: install Debian's python3-dev, or its equivalent")
    endif()
    return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/nyala)
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(nyala_python MODULE ${sources})
target_compile_definitions(nyala_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(nyala_python PRIVATE nyala_shared Python::Module Threads::Threads)
set_target_properties(nyala_python PROPERTIES
    OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/nyala nyala/*.py nyala/*.pyi nyala/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/nyala/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
    set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
    install(TARGETS nyala_python LIBRARY DESTINATION nyala ${in_wheel})
    install(TARGETS nyala RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} ${in_wheel})
    install(FILES ${PROJECT_BINARY_DIR}/copyright DESTINATION ${SKBUILD_METADATA_DIR}/licenses ${in_wheel})
    # A wheel cannot hold links, so the library is one file, under the name that the extension asks for. That copy
    # would keep the build's search path, whose empty last entry means the working directory.
    set_target_properties(nyala_shared PROPERTIES SKIP_BUILD_RPATH ON)
    add_custom_command(TARGET nyala_python POST_BUILD VERBATIM
        COMMAND ${CMAKE_STRIP} -o ${package}/$<TARGET_SONAME_FILE_NAME:nyala_shared> $<TARGET_FILE:nyala_shared>)
    install(PROGRAMS ${package}/$<TARGET_SONAME_FILE_NAME:nyala_shared> DESTINATION nyala ${in_wheel})
endif()
