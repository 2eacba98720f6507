# The toolchain file: compilers and libraries from the packages of dependencies.txt.
get_filename_component(HEADCOUNT_ENVIRONMENT ${CMAKE_CURRENT_LIST_DIR}/../build-env/conda ABSOLUTE)
if(NOT EXISTS ${HEADCOUNT_ENVIRONMENT}/conda-meta)
  message(FATAL_ERROR "Run scripts/build first: it installs the compilers and libraries.")
endif()

set(CMAKE_C_COMPILER ${HEADCOUNT_ENVIRONMENT}/bin/x86_64-conda-linux-gnu-gcc CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER ${HEADCOUNT_ENVIRONMENT}/bin/x86_64-conda-linux-gnu-g++ CACHE FILEPATH "")
cmake_path(REPLACE_FILENAME HEADCOUNT_ENVIRONMENT cuda OUTPUT_VARIABLE HEADCOUNT_CUDA_ENVIRONMENT)
set(CMAKE_CUDA_HOST_COMPILER ${HEADCOUNT_CUDA_ENVIRONMENT}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_MAKE_PROGRAM ${HEADCOUNT_ENVIRONMENT}/bin/ninja CACHE FILEPATH "")

# Nothing of the host's, whose libraries belong to another glibc and another Abseil.
set(CMAKE_PREFIX_PATH ${HEADCOUNT_ENVIRONMENT})
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
set(CMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH OFF)
set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
# The modules lie beside the programs.
set(CMAKE_BUILD_RPATH ${HEADCOUNT_ENVIRONMENT}/lib $ORIGIN)
