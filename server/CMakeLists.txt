headcount_library(server
  convert.cpp node.cpp server.cpp store.cpp
  catalog/adoption.cpp catalog/batch_keys.cpp catalog/catalog.cpp catalog/changes.cpp
  catalog/compactor.cpp catalog/expiry.cpp catalog/flusher.cpp catalog/merging.cpp
  catalog/persistence.cpp catalog/producers.cpp catalog/records.cpp
  catalog/rewriting.cpp catalog/rollups.cpp catalog/snapshots.cpp catalog/window_events.cpp
  cluster/arrow_store.cpp cluster/backup.cpp cluster/checkpoint.cpp cluster/claims.cpp
  cluster/cluster.cpp cluster/collector.cpp cluster/disk_cache.cpp cluster/journal.cpp
  cluster/marker.cpp cluster/postgres.cpp cluster/postgres_connection.cpp cluster/remote_files.cpp
  cluster/replica.cpp cluster/rules.cpp cluster/shared_segments.cpp cluster/upload.cpp
  http/answers.cpp http/api.cpp http/bodies.cpp http/body_text.cpp http/events.cpp
  http/listener.cpp http/points.cpp http/relay.cpp http/remote_read.cpp http/series.cpp
  ingest/applier.cpp ingest/batch_check.cpp ingest/batch_decoder.cpp ingest/cluster_applier.cpp
  ingest/local_applier.cpp ingest/pipeline.cpp ingest/row_checksums.cpp
  monitoring/gauges.cpp monitoring/logging.cpp monitoring/metrics.cpp monitoring/monitor.cpp
  monitoring/labels.cpp monitoring/publisher.cpp
  query/details.cpp query/export.cpp query/queries.cpp query/scope.cpp
  rpc/access.cpp rpc/connections.cpp rpc/ingest_calls.cpp rpc/services.cpp
  storage/files.cpp storage/frames.cpp storage/log.cpp storage/recovery.cpp
  storage/segment_files.cpp)
target_link_libraries(headcount_server
  PUBLIC headcount_engine headcount_internal_proto prometheus-cpp::core spdlog::spdlog
  PRIVATE headcount_forms headcount_s3 gRPC::grpc++_reflection OpenSSL::SSL PostgreSQL::PostgreSQL
          simdjson::simdjson Snappy::snappy)

add_executable(headcountd main.cpp)
add_dependencies(headcountd headcount_arrow)
target_link_libraries(headcountd PRIVATE headcount_server CLI11::CLI11)
# These spend their time compiling a large header, and little of it running.
set_source_files_properties(main.cpp http/listener.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(http/body_text.cpp ingest/row_checksums.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
set_property(SOURCE main.cpp node.cpp server.cpp
             PROPERTY COMPILE_DEFINITIONS HEADCOUNT_VERSION="${PROJECT_VERSION}")
