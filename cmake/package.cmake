# What `make install` puts in place, and the .deb of the same files.
if(TACTUS_SANITIZE OR TACTUS_FUZZ)
  return()
endif()
include(GNUInstallDirs)

cmake_language(DEFER CALL install TARGETS tactus) # program.cmake has not been read yet
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)

# The program writes its own man page and completions, so a cross build needs a way to run it.
set(TACTUS_GENERATOR tactus CACHE STRING "A tactus that runs on this machine, for a cross build")
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR AND TACTUS_GENERATOR STREQUAL tactus)
  message(WARNING "No man page or completions: set TACTUS_GENERATOR to a native tactus, or set "
                  "CMAKE_CROSSCOMPILING_EMULATOR")
else()
  set(SHARE ${CMAKE_BINARY_DIR}/share)
  file(MAKE_DIRECTORY ${SHARE})
  add_custom_command(
    OUTPUT ${SHARE}/tactus.1.gz ${SHARE}/tactus.bash ${SHARE}/_tactus ${SHARE}/tactus.fish
    COMMAND ${TACTUS_GENERATOR} generate man > ${SHARE}/tactus.1
    COMMAND gzip -9nf ${SHARE}/tactus.1
    COMMAND ${TACTUS_GENERATOR} generate bash > ${SHARE}/tactus.bash
    COMMAND ${TACTUS_GENERATOR} generate zsh > ${SHARE}/_tactus
    COMMAND ${TACTUS_GENERATOR} generate fish > ${SHARE}/tactus.fish
    DEPENDS tactus
    COMMENT "Generating the man page and completions"
    VERBATIM)
  add_custom_target(manual ALL DEPENDS ${SHARE}/tactus.1.gz)

  install(FILES ${SHARE}/tactus.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${SHARE}/tactus.bash RENAME tactus
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${SHARE}/tactus.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
  # Debian's zsh reads site-functions only under /usr/local. The prefix is known only on installing.
  install(CODE "
    set(folder site-functions)
    if(CMAKE_INSTALL_PREFIX MATCHES \"/usr/?$\" AND EXISTS /etc/debian_version)
      set(folder vendor-completions)
    endif()
    file(INSTALL \"${SHARE}/_tactus\"
         DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/zsh/\${folder}\")")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tactus authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "HTTP load generator and fixed-rate benchmark kit")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "tactus holds an exact request rate and reports what the server's users would
have waited, what the rate cost the server, and whether the run can be believed.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates) # certificates are verified by default
include(CPack)
