# The two programs that `make bench` measures tactus against.
foreach(name floor_server floor_client)
  add_executable(${name} benchmark/${name}.c)
endforeach()
