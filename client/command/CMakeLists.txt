add_executable(headcount
  confirm.cpp main.cpp manage.cpp synthetic.cpp
  ingest/file_producers.cpp ingest/files.cpp ingest/folder.cpp ingest/messages.cpp
  ingest/partition.cpp ingest/producer.cpp ingest/run.cpp ingest/topic.cpp ingest/topic_metrics.cpp)
add_dependencies(headcount headcount_arrow headcount_kafka)
target_link_libraries(headcount PRIVATE
  headcount_forms headcount_load nlohmann_json::nlohmann_json prometheus-cpp::pull)
