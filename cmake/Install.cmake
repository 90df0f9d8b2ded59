# The installed tree. Its parts find each other by relative paths, so it can be moved.
if(NOT DEFINED CMAKE_INSTALL_LIBDIR)
  set(CMAKE_INSTALL_LIBDIR lib) # whatever the prefix, which can change at installation
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(PACKAGING ${PROJECT_SOURCE_DIR}/packaging)
set(DATA ${CMAKE_INSTALL_DATADIR})
set(LICENCES ${CMAKE_INSTALL_DOCDIR}/licences)

# The component runtime is what the wheel takes.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
file(RELATIVE_PATH BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
# These are linked apart from the build's own. CMake pads the library path of what it will patch on
# installing with an empty entry, which would make build/varve load code from the current folder.
link_varve(installed_library installed_cli)
set_target_properties(installed_library installed_cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      LIBRARY_OUTPUT_DIRECTORY to-install RUNTIME_OUTPUT_DIRECTORY to-install)
set_target_properties(installed_cli PROPERTIES INSTALL_RPATH $ORIGIN/${BIN_TO_LIB})
set_target_properties(installed_library PROPERTIES INSTALL_RPATH $ORIGIN/varve EXPORT_NAME varve)
install(TARGETS installed_cli)
install(TARGETS installed_library EXPORT varve LIBRARY NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

install(DIRECTORY ${REFERENCE_FOLDER}/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
        FILES_MATCHING PATTERN *.1)
install(FILES ${REFERENCE_FOLDER}/varve.bash DESTINATION ${DATA}/bash-completion/completions
        RENAME varve)
install(FILES ${REFERENCE_FOLDER}/varve.zsh DESTINATION ${DATA}/zsh/site-functions RENAME _varve)
install(FILES ${REFERENCE_FOLDER}/varve.fish DESTINATION ${DATA}/fish/vendor_completions.d)
install(FILES examples/varve.service docs/pipelines.schema.json DESTINATION ${DATA}/varve)

install(FILES LICENSE DESTINATION ${LICENCES} RENAME varve)
install(FILES ${PACKAGING}/duckdb-licences.txt DESTINATION ${LICENCES} RENAME duckdb)
install(FILES ${CONSOLE_BINARY}/notices.txt DESTINATION ${LICENCES} RENAME console)

# DuckDB goes where no other program looks. Code from the headers of two more is compiled in.
install(CODE "
  set(lib [[${CMAKE_INSTALL_LIBDIR}]])
  set(licences [[${LICENCES}]])
  cmake_path(ABSOLUTE_PATH lib BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}/\")
  cmake_path(ABSOLUTE_PATH licences BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}/\")
  file(INSTALL [[${DUCKDB_LIBRARY}]] DESTINATION \"\${lib}/varve\" FOLLOW_SYMLINK_CHAIN)
  execute_process(COMMAND [[${PACKAGING}/licences.sh]] \"\$ENV{DESTDIR}\${licences}\"
                  [[${pkgcfg_lib_DEPS_simdjson}]] [[${pkgcfg_lib_BASE_DEPS_xxhash}]]
                  COMMAND_ERROR_IS_FATAL ANY)")

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME manual)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS
        PATTERN lake EXCLUDE PATTERN .* EXCLUDE) # what trying the examples leaves

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(DIRECTORY include/varve TYPE INCLUDE)
install(EXPORT varve NAMESPACE varve:: FILE varve-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/varve)
write_basic_package_version_file(varve-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/varve-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/varve)
file(RELATIVE_PATH PC_TO_INCLUDE ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${PACKAGING}/varve.pc.in varve.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/varve.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(SKBUILD)
  set(VARVE_BUILD ${PROJECT_BINARY_DIR})
  include(${PACKAGING}/wheel/contents.cmake)
endif()

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_FILE_NAME varve-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Varve project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_DESCRIPTION "The command, its web console, and the C library with its headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PROJECT_CONFIG_FILE ${PACKAGING}/cpack.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${PACKAGING}/staged.cmake)
include(CPack)
