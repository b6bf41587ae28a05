nyala_layer(column USES base runtime)
# The per-width loops are written to be vectorised, which GCC does in earnest only at -O3.
target_compile_options(ny_column PRIVATE $<$<CONFIG:Release>:-O3>)
