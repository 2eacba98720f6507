if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Headcount needs GCC 16 or later, which scripts/build installs.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE)
  # With paths relative to the checkout, another checkout reuses the results.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE} base_dir=${PROJECT_SOURCE_DIR} compiler_check=content)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
add_link_options(-fuse-ld=mold -B${HEADCOUNT_ENVIRONMENT}/bin -Wl,--as-needed)

# Both back ends must round alike, so neither compiler may fuse a multiply and an add.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-ffp-contract=off>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${HEADCOUNT_WERROR}>>:-Werror>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # mold cannot read the script by which GCC would link it, and x86-64 needs none of it.
  add_link_options(-fno-link-libatomic)
  # GCC raises these falsely inside the standard library.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict;-Wno-maybe-uninitialized>")
endif()
if(HEADCOUNT_SANITIZE)
  # Abseil is built without sanitizers, and its hash tables must keep the same layout here.
  add_compile_definitions(NDEBUG_SANITIZER)
  add_compile_options(-fsanitize=${HEADCOUNT_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  # With these, GCC cannot compare a function's address in a constant expression, as Abseil does.
  add_compile_options(-fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute)
  # The sanitizer's library makes each call to dlopen, and sees the program's RPATH but no RUNPATH.
  add_link_options(-fsanitize=${HEADCOUNT_SANITIZE} -Wl,--disable-new-dtags)
endif()
if(HEADCOUNT_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Always the environment's own nvcc, so the host's toolkit, new or old, plays no part.
set(nvcc ${HEADCOUNT_CUDA_ENVIRONMENT}/bin/nvcc)
if(HEADCOUNT_CUDA AND EXISTS ${nvcc})
  set(CMAKE_CUDA_COMPILER ${nvcc})
  if(HEADCOUNT_ALL_GPUS)
    # Turing, Ampere and Ada, Hopper, and both lines of Blackwell. Later GPUs compile the PTX.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90-real 100-real 120)
  elseif(EXISTS /dev/nvidiactl)
    set(CMAKE_CUDA_ARCHITECTURES native)
  else()
    set(CMAKE_CUDA_ARCHITECTURES 90)
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  set(HEADCOUNT_WITH_CUDA ON)
  # The C++ runtime is GCC 16's, and not that of nvcc's older host compiler.
  list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES INCLUDE REGEX "/targets/")
  # nvcc knows no later one, so the engine's headers and the sources that it compiles keep to it.
  set(CMAKE_CUDA_STANDARD 20)
  string(APPEND CMAKE_CUDA_FLAGS " --extended-lambda --expt-relaxed-constexpr"
         " -fmad=false -Xcompiler=-Wall,-ffp-contract=off"
         # It takes an assignment to an absl::Status for a discarded result.
         " -diag-suppress=2810")
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
    # It hides anonymous namespaces, and GCC then objects to each lambda that captures their types.
    string(APPEND CMAKE_CUDA_FLAGS " -Xcompiler=-Wno-attributes")
  endif()
  if(HEADCOUNT_WERROR)
    string(APPEND CMAKE_CUDA_FLAGS " -Werror=all-warnings")
  endif()
  message(STATUS "Headcount: building the CUDA and CPU back ends")
else()
  message(STATUS "Headcount: building only the CPU back end")
endif()

# A static library whose headers are named from the root of the project.
function(headcount_library name)
  add_library(headcount_${name} STATIC ${ARGN})
  target_include_directories(headcount_${name} PUBLIC ${PROJECT_SOURCE_DIR})
endfunction()
