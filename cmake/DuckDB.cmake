# Defines DuckDB::DuckDB: an installed DuckDB that is new enough, else the one in DUCKDB_FETCHED.
set(DUCKDB_MINIMUM 1.5.6)

# duckdb.h holds no version, so the library is asked for its own.
function(duckdb_version include library out)
  set(source ${CMAKE_BINARY_DIR}/duckdb_version.c)
  file(WRITE ${source} "#include <duckdb.h>\n#include <stdio.h>\n"
                       "int main(void) { return puts(duckdb_library_version()) < 0; }\n")
  try_run(DUCKDB_VERSION_RAN DUCKDB_VERSION_BUILT ${CMAKE_BINARY_DIR} ${source}
          CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${include} LINK_LIBRARIES ${library}
          RUN_OUTPUT_VARIABLE printed)
  string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${printed}")
  set(${out} "${version}" PARENT_SCOPE)
endfunction()

function(duckdb_find)
  find_path(include duckdb.h NO_CACHE)
  find_library(library duckdb NO_CACHE)
  set(version 0)
  if(include AND library)
    duckdb_version(${include} ${library} version)
  endif()
  if(NOT version VERSION_GREATER_EQUAL DUCKDB_MINIMUM)
    set(include ${DUCKDB_FETCHED}/include)
    set(library ${DUCKDB_FETCHED}/lib/libduckdb.so)
    if(NOT DUCKDB_FETCHED OR NOT EXISTS ${library})
      message(FATAL_ERROR "DuckDB ${DUCKDB_MINIMUM} or later was not found. Run make to fetch it, "
                          "or add the folder that it is installed in to CMAKE_PREFIX_PATH.")
    endif()
  endif()
  set(DUCKDB_INCLUDE_DIR ${include} CACHE PATH "The folder of duckdb.h" FORCE)
  set(DUCKDB_LIBRARY ${library} CACHE FILEPATH "DuckDB's shared library" FORCE)
endfunction()

if(NOT EXISTS "${DUCKDB_LIBRARY}" OR NOT EXISTS "${DUCKDB_INCLUDE_DIR}")
  duckdb_find()
endif()
add_library(DuckDB::DuckDB SHARED IMPORTED)
set_target_properties(DuckDB::DuckDB PROPERTIES IMPORTED_LOCATION ${DUCKDB_LIBRARY}
                      INTERFACE_INCLUDE_DIRECTORIES ${DUCKDB_INCLUDE_DIR})
