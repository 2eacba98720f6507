headcount_test(server_test
  SOURCES bypass_test.cpp cluster_rig.cpp cluster_simulation_test.cpp cluster_test.cpp
          fake_cluster.cpp
          decoder_test.cpp durability_test.cpp expiry_test.cpp fake_disk.cpp format_test.cpp
          host_test.cpp labels_test.cpp model_test.cpp rig.cpp rollups_test.cpp
  LIBRARIES engine_model headcount_server)
target_compile_definitions(server_test PRIVATE HEADCOUNT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
