# Generates NAME.pb.cc and, with SERVICE, its gRPC stubs, and appends them to `sources`.
function(headcount_generate sources name)
  set(base ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(outputs ${base}.pb.cc ${base}.pb.h)
  if("SERVICE" IN_LIST ARGN)
    list(APPEND outputs ${base}.grpc.pb.cc ${base}.grpc.pb.h)
    set(plugin --grpc_out=. --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  add_custom_command(OUTPUT ${outputs}
    COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. ${plugin}
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto
    DEPENDS ${name}.proto headcount/v1/headcount.proto headcount/internal/store.proto)
  set_source_files_properties(${outputs} PROPERTIES COMPILE_OPTIONS "-w;-O1")
  set(${sources} ${${sources}} ${outputs} PARENT_SCOPE)
endfunction()

headcount_generate(public headcount/v1/headcount SERVICE)
headcount_library(proto batch_encoder.cpp transport.cpp ${public})
target_include_directories(headcount_proto SYSTEM PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(headcount_proto PUBLIC headcount_common gRPC::grpc++ protobuf::libprotobuf)
target_link_libraries(headcount_proto PRIVATE
  absl::log_globals absl::log_initialize absl::log_sink_registry OpenSSL::Crypto)

headcount_generate(internal headcount/internal/store)
headcount_generate(internal headcount/internal/cluster)
headcount_generate(internal grpc/health/v1/health)
headcount_generate(internal prometheus/remote_read)
headcount_library(internal_proto ${internal})
target_link_libraries(headcount_internal_proto PUBLIC headcount_proto)
