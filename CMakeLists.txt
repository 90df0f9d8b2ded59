cmake_minimum_required(VERSION 3.22)
project(varve VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Keeps an Apache Iceberg table equal to a source that keeps changing")

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
# The one C++ file is the shim over simdjson.
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

option(VARVE_WERROR "Treat compiler warnings as errors" OFF)
option(VARVE_TESTS "Build the unit tests" ON)
option(VARVE_FUZZ "Link the fuzz targets with libFuzzer, which needs clang" OFF)
set(VARVE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wno-format-nonliteral
                    -Wno-missing-field-initializers
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(VARVE_WERROR)
  add_compile_options(-Werror)
endif()
if(VARVE_SANITIZE)
  add_compile_options(-fsanitize=${VARVE_SANITIZE} -fno-sanitize-recover=all -O1
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${VARVE_SANITIZE})
endif()
if(VARVE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

if(SKBUILD) # pip, which has not been through make
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/setup.sh build COMMAND_ERROR_IS_FATAL ANY)
endif()
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(BZip2 REQUIRED)
# The first group, with libcurl, is all that Avro and its registries need.
pkg_check_modules(BASE_DEPS REQUIRED IMPORTED_TARGET
                  jansson libxxhash zlib libzstd snappy liblzma libcrypto)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET simdjson expat odbc yaml-0.1)
# These are loaded when first needed (src/util/late.h), so they give only their headers.
pkg_check_modules(LATE_DEPS REQUIRED libcurl libpq rdkafka libmicrohttpd)
set(DUCKDB_FETCHED ${PROJECT_SOURCE_DIR}/.deps/duckdb)
include(cmake/DuckDB.cmake)
include(cmake/Console.cmake)

# Compiled once: the shared library exports the public API, and unit tests link the archive.
file(GLOB_RECURSE VARVE_SOURCES CONFIGURE_DEPENDS src/*.c src/*.cpp)
add_library(varve_objects OBJECT ${VARVE_SOURCES} ${CONSOLE_ASSETS})
target_include_directories(varve_objects PUBLIC include src)
target_include_directories(varve_objects SYSTEM PUBLIC ${LATE_DEPS_INCLUDE_DIRS})
target_compile_options(varve_objects PUBLIC ${LATE_DEPS_CFLAGS_OTHER})
target_compile_definitions(varve_objects PRIVATE VV_VERSION="${PROJECT_VERSION}")
target_link_libraries(varve_objects PUBLIC PkgConfig::BASE_DEPS PkgConfig::DEPS BZip2::BZip2
                                           DuckDB::DuckDB Threads::Threads m ${CMAKE_DL_LIBS})

add_library(varve_internal STATIC)
target_link_libraries(varve_internal PUBLIC varve_objects)

file(GLOB CLI_SOURCES CONFIGURE_DEPENDS cli/*.c)
list(FILTER CLI_SOURCES EXCLUDE REGEX /main.c$)
add_library(varve_commands OBJECT ${CLI_SOURCES})
target_include_directories(varve_commands PUBLIC include)

function(link_varve library command)
  add_library(${library} SHARED)
  # DuckDB comes first, since the loader looks for its 30,000 symbols in each library before it.
  target_link_libraries(${library} PRIVATE DuckDB::DuckDB varve_objects)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${library} PRIVATE
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # Without a longer name behind this one, since a wheel cannot hold links.
  set_target_properties(${library} PROPERTIES SOVERSION 0)
  add_executable(${command} cli/main.c)
  target_link_libraries(${command} PRIVATE varve_commands ${library})
  set_target_properties(${library} ${command} PROPERTIES OUTPUT_NAME varve)
endfunction()
link_varve(varve varve_cli)

include(cmake/Reference.cmake)
include(cmake/Install.cmake)
add_custom_target(varve_all) # the command, and what is installed
add_dependencies(varve_all varve_cli installed_cli varve_manual)

add_subdirectory(udf)

if(VARVE_TESTS)
  enable_testing()
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  file(GLOB UNIT_TESTS CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(source ${UNIT_TESTS})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE varve_internal PkgConfig::CMOCKA)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()

  # The command again, around a store that fails on request and with syncs that a test can watch.
  file(GLOB FAULT_SOURCES CONFIGURE_DEPENDS tests/fault/*.c)
  add_executable(varve_faulty cli/main.c ${FAULT_SOURCES})
  target_link_libraries(varve_faulty PRIVATE varve_commands varve_internal)
  target_link_options(varve_faulty PRIVATE LINKER:--wrap=vv_store_open,--wrap=vv_parallel)
  set_target_properties(varve_faulty PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)

  # The network clients and the stores, for pytest to call.
  add_executable(net_driver tests/driver/net_driver.c)
  target_link_libraries(net_driver PRIVATE varve_internal)
  set_target_properties(net_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)

  file(GLOB PUBLIC_HEADERS CONFIGURE_DEPENDS include/varve/*.h)
  add_test(NAME exports COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-exports.sh
                                $<TARGET_FILE:varve> ${PUBLIC_HEADERS})

  # Without libFuzzer the targets are only compiled, so that they keep up with the code.
  add_custom_target(fuzzers)
  file(GLOB FUZZ_TARGETS CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
  foreach(source ${FUZZ_TARGETS})
    get_filename_component(name ${source} NAME_WE)
    if(VARVE_FUZZ)
      add_executable(${name} ${source})
      target_link_options(${name} PRIVATE -fsanitize=fuzzer)
      set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY fuzz)
    else()
      add_library(${name} OBJECT ${source})
    endif()
    target_link_libraries(${name} PRIVATE varve_internal)
    add_dependencies(fuzzers ${name})
  endforeach()
endif()
