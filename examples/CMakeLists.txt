# A project of its own, which uses an installed Headcount:
#
#   cmake --install build --prefix /opt/headcount        # or install the headcount-dev package
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=/opt/headcount
#   cmake --build build-examples
cmake_minimum_required(VERSION 4.4)
project(headcount_examples LANGUAGES C CXX)

find_package(headcount 0.2 REQUIRED COMPONENTS client engine)

add_executable(send_events send_events.cpp)
target_link_libraries(send_events PRIVATE headcount::client)

add_executable(embed_engine embed_engine.cpp)
target_link_libraries(embed_engine PRIVATE headcount::engine)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER AND headcount_WITH_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES 80 CACHE STRING "")
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 20)

  add_executable(device_memory device_memory.cu)
  target_link_libraries(device_memory PRIVATE headcount::engine)
else()
  message(STATUS "Leaving out device_memory, which needs nvcc and a Headcount built with it")
endif()
