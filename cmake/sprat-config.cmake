# For find_package(sprat). It defines sprat::sprat and sprat::sprat_runtime, which are shared, and
# sprat::sprat_static and sprat::sprat_runtime_static.
include("${CMAKE_CURRENT_LIST_DIR}/sprat-targets.cmake")
