headcount_library(client backup.cpp client.cpp lanes.cpp rows.cpp servers.cpp writer.cpp)
target_link_libraries(headcount_client PUBLIC headcount_proto)

add_subdirectory(workload)
add_subdirectory(command)
