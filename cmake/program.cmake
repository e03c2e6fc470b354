# The program. Its list of commands comes from the names of the files in src/cli/commands.
file(GLOB COMMAND_FILES CONFIGURE_DEPENDS src/cli/commands/*.c)
set(COMMAND_DECLARATIONS "")
set(COMMAND_ADDRESSES "&COMMAND_RUN, ")
foreach(source ${COMMAND_FILES})
  get_filename_component(symbol ${source} NAME_WE)
  string(TOUPPER COMMAND_${symbol} symbol)
  string(APPEND COMMAND_DECLARATIONS "extern const Command ${symbol};\n")
  if(NOT symbol STREQUAL "COMMAND_RUN")
    string(APPEND COMMAND_ADDRESSES "&${symbol}, ")
  endif()
endforeach()
file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/generated/commands.c CONTENT [[
#include "cli/command.h"

@COMMAND_DECLARATIONS@
const Command *const COMMANDS[] = {@COMMAND_ADDRESSES@NULL};
]] @ONLY)
target_sources(tactus_core PRIVATE ${CMAKE_BINARY_DIR}/generated/commands.c)

add_executable(tactus src/cli/main.c)
target_link_libraries(tactus PRIVATE tactus_core)

# A request passes through several layers, each in files of its own: let them inline.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT TACTUS_TESTS AND NOT TACTUS_FUZZ)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT HAVE_LTO)
  set_target_properties(tactus tactus_core PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${HAVE_LTO})
  # A system call spoils the prediction of returns, so each function around one costs a stall.
  set(INLINE_MORE --param=max-inline-insns-auto=300 --param=inline-unit-growth=200
                  --param=large-function-growth=400)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    file(GLOB HOT_SOURCES src/load/*.c src/net/link*.c src/proto/*_client.c src/proto/http1.c
                          src/proto/http2_*.c src/result/backlog.c src/result/histogram.c)
    set_source_files_properties(${HOT_SOURCES} PROPERTIES COMPILE_OPTIONS "${INLINE_MORE}")
    # A vector load of members that were just stored one by one must wait for those stores to land.
    target_compile_options(tactus_core PRIVATE -fno-tree-slp-vectorize)
  endif()
endif()
