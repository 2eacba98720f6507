add_executable(headcount
  arguments.cpp cohorts.cpp confirm.cpp describe.cpp ingest.cpp main.cpp manage.cpp output.cpp
  query.cpp requests.cpp selection.cpp serialize.cpp synthetic.cpp)
target_link_libraries(headcount PRIVATE
  headcount_input headcount_load CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS HEADCOUNT_VERSION="${PROJECT_VERSION}")
