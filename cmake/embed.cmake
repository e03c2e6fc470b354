# Compiles text files into the program.
#
#   include(${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
#   tactus_embed(PAGE_STYLE src/report/html/page.css)
#
# writes "embedded/page_style.h", for one source file to include. It holds
#
#   static const struct { const char *name; Span text; } PAGE_STYLE[];
#
# with a member for each file, in the order given. A name has no folder and no extension, and a NUL
# follows each text. The header is written when CMake runs, so that linters find it before a build.
include_guard(GLOBAL)

function(tactus_embed symbol)
  set(members "")
  foreach(file ${ARGN})
    get_filename_component(path ${file} ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
    get_filename_component(name ${file} NAME_WLE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${bytes}")
    string(APPEND members "    {\"${name}\", {\"${escaped}\", sizeof \"${escaped}\" - 1}},\n")
  endforeach()
  string(TOLOWER ${symbol} header)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/embedded/${header}.h @ONLY CONTENT [[
#pragma once
#include "base/span.h"
static const struct { const char *name; Span text; } @symbol@[] = {
@members@};
]])
endfunction()

tactus_embed(PAGE_STYLE src/report/html/page.css)
