# Without liburing the `sockets` engine makes a system call for each send and receive.
option(TACTUS_URING "Use liburing where it is found" ON)
if(TACTUS_URING)
  pkg_check_modules(URING IMPORTED_TARGET liburing>=2.2)
endif()
if(TACTUS_URING AND URING_FOUND)
  target_link_libraries(tactus_core PUBLIC PkgConfig::URING)
  set_property(SOURCE src/net/uring_calls.c APPEND PROPERTY COMPILE_DEFINITIONS TACTUS_HAVE_URING)
endif()
