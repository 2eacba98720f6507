find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# One program, whose cases CTest lists one by one.
function(headcount_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  target_compile_options(${name} PRIVATE -O1)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

add_subdirectory(client)
add_subdirectory(engine)
add_subdirectory(input)
add_subdirectory(server)
if(HEADCOUNT_FUZZERS)
  add_subdirectory(fuzz)
endif()
