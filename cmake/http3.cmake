# HTTP/3, where its libraries are found. Elsewhere the two *_absent.c take its place.
option(TACTUS_HTTP3 "Build --http3 where ngtcp2, nghttp3 and GnuTLS are found" ON)
if(TACTUS_HTTP3)
  pkg_check_modules(HTTP3 IMPORTED_TARGET
                    libngtcp2>=0.12 libngtcp2_crypto_gnutls libnghttp3>=0.8 gnutls>=3.7.2)
endif()
file(GLOB HTTP3_LEFT_OUT ${CMAKE_SOURCE_DIR}/src/net/quic*.c ${CMAKE_SOURCE_DIR}/src/proto/http3_*.c)
if(TACTUS_HTTP3 AND HTTP3_FOUND)
  list(FILTER HTTP3_LEFT_OUT INCLUDE REGEX "_absent\\.c$")
  target_link_libraries(tactus_core PUBLIC PkgConfig::HTTP3)
else()
  list(FILTER HTTP3_LEFT_OUT EXCLUDE REGEX "_absent\\.c$")
  if(TACTUS_TESTS) # unit_tests.cmake has not been read yet
    cmake_language(DEFER CALL set_target_properties test_http3 PROPERTIES EXCLUDE_FROM_ALL ON)
    cmake_language(DEFER CALL set_tests_properties test_http3 PROPERTIES DISABLED ON)
  endif()
endif()
set_source_files_properties(${HTTP3_LEFT_OUT} PROPERTIES HEADER_FILE_ONLY ON)
