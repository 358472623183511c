# weft::xsimd: xsimd's headers, and nothing else. Debian 12's own target links a library, xtl, that its
# package does not install.

if(NOT TARGET weft::xsimd)
  if(TARGET xsimd)
    set(weft_xsimd_headers $<TARGET_PROPERTY:xsimd,INTERFACE_INCLUDE_DIRECTORIES>)
  else()
    find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp REQUIRED DOC "The folder that holds xsimd/xsimd.hpp")
    set(weft_xsimd_headers ${XSIMD_INCLUDE_DIR})
  endif()
  add_library(weft::xsimd INTERFACE IMPORTED GLOBAL)
  target_include_directories(weft::xsimd INTERFACE ${weft_xsimd_headers})
endif()
