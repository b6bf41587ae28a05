nyala_layer(tablet USES segment disk encoding column runtime os base)

# Its loops over new cells are for the vectoriser.
set_source_files_properties(memtable.c PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
