# `cmake --install`, and two Debian packages from `cpack`: headcount and headcount-dev. They carry
# every library that they need but glibc, in lib/headcount.
include(CMakePackageConfigHelpers)

set(own_libraries lib/headcount)
set_target_properties(headcountd headcount PROPERTIES INSTALL_RPATH $ORIGIN/../${own_libraries})
install(TARGETS headcountd headcount RUNTIME_DEPENDENCY_SET needed COMPONENT programs)
set_target_properties(headcount_arrow headcount_kafka PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS headcount_arrow headcount_kafka RUNTIME_DEPENDENCY_SET needed
        DESTINATION ${own_libraries} COMPONENT programs)
install(RUNTIME_DEPENDENCY_SET needed DESTINATION ${own_libraries} COMPONENT programs
        DIRECTORIES ${HEADCOUNT_ENVIRONMENT}/lib
        PRE_EXCLUDE_REGEXES [[^(ld-linux.*|lib(c|dl|m|pthread|resolv|rt))\.so]])
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright COMPONENT programs)
install(DIRECTORY ${HEADCOUNT_ENVIRONMENT}/licenses DESTINATION ${CMAKE_INSTALL_DOCDIR}
        COMPONENT programs)
if(HEADCOUNT_WITH_CUDA)
  install(DIRECTORY ${HEADCOUNT_CUDA_ENVIRONMENT}/licenses/cuda-cudart-static
          DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses COMPONENT programs)
endif()
install(FILES proto/headcount/v1/headcount.proto
        DESTINATION ${CMAKE_INSTALL_DATADIR}/headcount/proto/headcount/v1 COMPONENT programs)
# Only for the Debian package, since the unit names /usr/bin.
install(FILES deploy/systemd/headcount.service
        DESTINATION lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)

set(include_dir include/headcount)
foreach(folder common engine engine/segment engine/sketch proto client)
  file(GLOB headers CONFIGURE_DEPENDS ${folder}/*.h)
  install(FILES ${headers} DESTINATION ${include_dir}/${folder} COMPONENT development)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/proto/headcount/v1 DESTINATION ${include_dir}/headcount
        COMPONENT development FILES_MATCHING PATTERN *.h)
# The headers that those include. They must be of the very versions that the libraries are.
foreach(folder absl fmt google grpc grpcpp)
  install(DIRECTORY ${HEADCOUNT_ENVIRONMENT}/include/${folder} DESTINATION ${include_dir}
          COMPONENT development)
endforeach()
install(FILES ${HEADCOUNT_ENVIRONMENT}/include/utf8_range.h
              ${HEADCOUNT_ENVIRONMENT}/include/utf8_validity.h
        DESTINATION ${include_dir} COMPONENT development)

install(TARGETS headcount_common headcount_engine headcount_proto headcount_client
        DESTINATION ${own_libraries} COMPONENT development)
if(HEADCOUNT_WITH_CUDA)
  file(REAL_PATH ${CUDA_cudart_static_LIBRARY} cuda_runtime)
  install(FILES ${cuda_runtime} DESTINATION ${own_libraries} COMPONENT development)
endif()
configure_file(cmake/headcount-config.cmake.in headcount-config.cmake @ONLY)
write_basic_package_version_file(headcount-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/headcount-config.cmake
              ${PROJECT_BINARY_DIR}/headcount-config-version.cmake
        DESTINATION lib/cmake/headcount COMPONENT development)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Headcount authors")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_COMPONENTS_ALL programs service development)
set(CPACK_COMPONENT_PROGRAMS_GROUP runtime)
set(CPACK_COMPONENT_SERVICE_GROUP runtime)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME headcount)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The server, its command and a systemd unit.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION database)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_DEPENDS "libc6 (>= 2.28), ca-certificates, tzdata")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA
    ${PROJECT_SOURCE_DIR}/deploy/debian/postinst ${PROJECT_SOURCE_DIR}/deploy/debian/prerm)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME headcount-dev)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The client and engine libraries, with a CMake package.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "headcount (= ${PROJECT_VERSION})")
include(CPack)
