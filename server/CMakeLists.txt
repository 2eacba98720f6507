headcount_library(server
  convert.cpp node.cpp server.cpp
  catalog/adoption.cpp catalog/catalog.cpp catalog/changes.cpp catalog/compactor.cpp catalog/expiry.cpp
  catalog/flusher.cpp catalog/merging.cpp catalog/producers.cpp catalog/records.cpp
  catalog/rewriting.cpp catalog/rollups.cpp catalog/snapshots.cpp catalog/window_events.cpp
  ingest/applier.cpp ingest/batch_decoder.cpp ingest/pipeline.cpp ingest/row_checksums.cpp
  monitoring/logging.cpp monitoring/metrics.cpp monitoring/monitor.cpp monitoring/publisher.cpp
  query/details.cpp query/export.cpp query/queries.cpp query/scope.cpp
  rpc/access.cpp rpc/connections.cpp rpc/ingest_calls.cpp rpc/services.cpp
  storage/files.cpp storage/frames.cpp storage/log.cpp storage/recovery.cpp
  storage/segment_files.cpp)
target_link_libraries(headcount_server
  PUBLIC headcount_engine headcount_internal_proto prometheus-cpp::core spdlog::spdlog
  PRIVATE gRPC::grpc++_reflection OpenSSL::Crypto simdjson::simdjson)

add_executable(headcountd main.cpp)
target_link_libraries(headcountd PRIVATE headcount_server CLI11::CLI11)
# These spend their time compiling a large header, and little of it running.
set_source_files_properties(main.cpp monitoring/monitor.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_property(SOURCE main.cpp node.cpp server.cpp
             PROPERTY COMPILE_DEFINITIONS HEADCOUNT_VERSION="${PROJECT_VERSION}")
