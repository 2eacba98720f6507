add_executable(headcount
  arguments.cpp cohorts.cpp confirm.cpp describe.cpp main.cpp manage.cpp output.cpp
  query.cpp requests.cpp selection.cpp serialize.cpp synthetic.cpp
  ingest/files.cpp ingest/folder.cpp ingest/messages.cpp ingest/partition.cpp ingest/run.cpp
  ingest/topic.cpp ingest/topic_metrics.cpp)
add_dependencies(headcount headcount_arrow headcount_kafka)
target_link_libraries(headcount PRIVATE
  headcount_input headcount_load CLI11::CLI11 nlohmann_json::nlohmann_json prometheus-cpp::pull)
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS HEADCOUNT_VERSION="${PROJECT_VERSION}")
