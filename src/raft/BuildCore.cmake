# Builds CRATE into ARCHIVE unless that exists, and copies it to the working directory if it differs.
get_filename_component(cache ${ARCHIVE} DIRECTORY)
if(NOT EXISTS ${ARCHIVE})
    file(LOCK ${cache}/lock)
endif()
if(NOT EXISTS ${ARCHIVE})
    # Cargo judges by file times, which say nothing when checkouts share a target folder.
    set(options --release --locked --manifest-path ${CRATE}/Cargo.toml --target-dir ${cache}/target)
    execute_process(COMMAND ${CARGO} clean --quiet --package nyala-raft ${options} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${CARGO} build ${options} COMMAND_ERROR_IS_FATAL ANY)
    file(RENAME ${cache}/target/release/libnyala_raft.a ${ARCHIVE})
endif()
file(COPY_FILE ${ARCHIVE} libnyala_raft.a ONLY_IF_DIFFERENT)
