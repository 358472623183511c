# Install rules, for find_package(weft).

include(CMakePackageConfigHelpers)
set(weft_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)

install(DIRECTORY include/weft TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS weft weft-dispatch EXPORT weft-targets)
install(EXPORT weft-targets NAMESPACE weft:: DESTINATION ${weft_package_dir})
if(TARGET weft-model)
  install(TARGETS weft-model EXPORT weft-model-targets)
  install(EXPORT weft-model-targets NAMESPACE weft:: DESTINATION ${weft_package_dir})
endif()
if(TARGET weft-gpu)
  install(TARGETS weft-gpu EXPORT weft-gpu-targets)
  install(EXPORT weft-gpu-targets NAMESPACE weft:: DESTINATION ${weft_package_dir})
endif()
if(TARGET weft-cli)
  install(TARGETS weft-cli)
endif()

write_basic_package_version_file(${PROJECT_BINARY_DIR}/weft-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES cmake/weft-config.cmake cmake/xsimd.cmake ${PROJECT_BINARY_DIR}/weft-config-version.cmake
        DESTINATION ${weft_package_dir})
