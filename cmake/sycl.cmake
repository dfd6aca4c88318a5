# libsprat_sycl.so, which the libraries and the command load when the target sycl is first used.
# It has no kernels of its own, so any C++17 compiler will do. SYCL_ROOT is the runtime's prefix.
enable_language(CXX)
find_path(SYCL_INCLUDE_DIR sycl/sycl.hpp HINTS ${SYCL_ROOT}/include REQUIRED)
find_library(SYCL_LIBRARY sycl HINTS ${SYCL_ROOT}/lib REQUIRED)

add_library(sprat_sycl MODULE src/runtime/gpu/sycl_module.cc)
target_include_directories(sprat_sycl SYSTEM PRIVATE ${SYCL_INCLUDE_DIR})
target_compile_definitions(sprat_sycl PRIVATE SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
# Optimising would only lengthen the build: all the work is the runtime's.
target_compile_options(sprat_sycl PRIVATE -O0)
target_link_libraries(sprat_sycl PRIVATE ${SYCL_LIBRARY})
set_target_properties(sprat_sycl PROPERTIES CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON
                      CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS sprat_sycl DESTINATION ${CMAKE_INSTALL_LIBDIR})

# These look for the module in their own folder, or in the installed libraries'.
if(SKBUILD)
  set(lib_from_bin ../lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/sprat)
else()
  file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
endif()
set_property(TARGET sprat sprat_runtime sprat_command PROPERTY INSTALL_RPATH $ORIGIN)
set_property(TARGET sprat_command APPEND PROPERTY INSTALL_RPATH $ORIGIN/${lib_from_bin})
# Otherwise CMake pads the path with an empty entry, which means the working directory.
set_property(TARGET sprat sprat_runtime sprat_command sprat_sycl
             PROPERTY BUILD_WITH_INSTALL_RPATH ON)
