# The built-in profiles are the files in profiles/.
include(${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
file(GLOB PROFILE_FILES CONFIGURE_DEPENDS profiles/*.ini)
tactus_embed(PROFILES ${PROFILE_FILES})
