headcount_library(forms
  cohorts.cpp describe.cpp flags.cpp output.cpp queries.cpp report.cpp requests.cpp selection.cpp
  serialize.cpp)
target_link_libraries(headcount_forms
  PUBLIC headcount_input headcount_proto
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# It is slow to compile. With -O0, its copies of std::string's members would serve the whole process.
set_source_files_properties(flags.cpp PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS HEADCOUNT_VERSION="${PROJECT_VERSION}")
