# tensmith_use_headers(TARGET PROBE ENTRY...) lets TARGET include a library that is only headers:
# the ENTRY files and folders that lie where PROBE is found.
#
# They serve any machine, so a cross build takes the build machine's. It sees them through links,
# since the build machine's C library has its headers in the same folder.
function(tensmith_use_headers target probe)
  string(MAKE_C_IDENTIFIER ${probe} name)
  string(TOUPPER ${name}_DIR variable)
  find_path(${variable} ${probe} PATHS /usr/local/include /usr/include
    NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(links ${PROJECT_BINARY_DIR}/headers)
  if(NOT CMAKE_CROSSCOMPILING)
    target_include_directories(${target} SYSTEM PUBLIC ${${variable}})
    return()
  endif()
  file(MAKE_DIRECTORY ${links})
  foreach(entry IN LISTS ARGN)
    file(CREATE_LINK ${${variable}}/${entry} ${links}/${entry} SYMBOLIC)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC ${links})
endfunction()
