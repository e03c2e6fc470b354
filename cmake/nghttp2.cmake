# nghttp2 limits CONTINUATION frames from 1.61 on. Distributions have patched that into older
# versions, so the version number does not tell.
include(CheckSymbolExists)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::LIBRARIES)
check_symbol_exists(nghttp2_option_set_max_continuations nghttp2/nghttp2.h
                    TACTUS_HAVE_CONTINUATION_LIMIT)
cmake_pop_check_state()
if(TACTUS_HAVE_CONTINUATION_LIMIT)
  set_property(SOURCE src/proto/http2_client.c APPEND
               PROPERTY COMPILE_DEFINITIONS TACTUS_HAVE_CONTINUATION_LIMIT)
endif()
