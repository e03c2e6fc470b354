# The programs that `make bench` measures tactus against.
foreach(name floor_server floor_client http2_floor)
  add_executable(${name} benchmark/${name}.c)
endforeach()

pkg_check_modules(PACKET_FLOOR IMPORTED_TARGET libxdp>=1.2 libbpf>=1)
if(PACKET_FLOOR_FOUND)
  add_executable(packet_floor benchmark/packet_floor.c)
  target_link_libraries(packet_floor PRIVATE PkgConfig::PACKET_FLOOR)
endif()
