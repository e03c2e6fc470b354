# The two programs that `make bench` measures tactus against.
foreach(name floor_server floor_client)
  add_executable(${name} EXCLUDE_FROM_ALL benchmark/${name}.c)
endforeach()
