# What `make install` installs, and the Debian package of the same files.
include(CMakePackageConfigHelpers)

set(data ${CMAKE_INSTALL_DATADIR})
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/openarmature)
set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/openarmature)

# The static library is exported apart, since only it needs its dependencies' development files.
install(TARGETS openarmature EXPORT shared)
install(TARGETS openarmature_static EXPORT static)
foreach(kind shared static)
  install(EXPORT ${kind} FILE openarmature-${kind}.cmake NAMESPACE openarmature::
          DESTINATION ${package})
endforeach()
install(DIRECTORY ../include/openarmature TYPE INCLUDE)

list(JOIN OA_MODULES " " modules)
configure_package_config_file(openarmature-config.cmake.in openarmature-config.cmake
                              INSTALL_DESTINATION ${package} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(openarmature-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/openarmature-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/openarmature-config-version.cmake DESTINATION ${package})

# Paths are relative to the file itself, so that an installed tree can move.
set(pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${pkgconfig} OUTPUT_VARIABLE prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE libdir)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE includedir)
list(JOIN OA_DEPS_LDFLAGS " " dependencies)
configure_file(openarmature.pc.in openarmature.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/openarmature.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES pipeline.schema.json DESTINATION ${data}/openarmature)
install(DIRECTORY ../examples DESTINATION ${data}/openarmature USE_SOURCE_PERMISSIONS
        PATTERN CMakeLists.txt EXCLUDE PATTERN demo.sh EXCLUDE PATTERN .oa EXCLUDE
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../docs/ DESTINATION ${documents})
install(FILES ../LICENSE DESTINATION ${documents} RENAME copyright)

if(TARGET oa)
  install(TARGETS oa)
endif()

# These are made by running `oa`.
if(TARGET oa AND NOT CMAKE_CROSSCOMPILING)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  set(made ${CMAKE_CURRENT_BINARY_DIR})
  add_custom_command(OUTPUT oa.1 oa.bash oa.zsh
                     COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/reference.py
                             $<TARGET_FILE:oa> ${made}
                     DEPENDS oa reference.py oa.1.in oa.bash.in oa.zsh.in
                     COMMENT "Writing the man page and the completions" VERBATIM)
  add_custom_target(command_reference ALL DEPENDS oa.1 oa.bash oa.zsh)
  install(FILES ${made}/oa.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${made}/oa.bash DESTINATION ${data}/bash-completion/completions RENAME oa)
  # Debian's zsh looks for a package's completions in a folder of its own.
  if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
    install(FILES ${made}/oa.zsh DESTINATION ${data}/zsh/vendor-completions RENAME _oa)
  else()
    install(FILES ${made}/oa.zsh DESTINATION ${data}/zsh/site-functions RENAME _oa)
  endif()
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The openarmature-c maintainers")
  set(CPACK_PACKAGE_DESCRIPTION
      "The OpenArmature specification in C: the oa command, which runs pipeline files,
and libopenarmature with its headers.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libxml2, poppler-utils")
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  include(CPack)
endif()
