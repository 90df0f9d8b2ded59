# The archive gives it only the objects that it calls, so it needs neither DuckDB nor simdjson.
add_executable(varve_lambda function.c main.c request.c)
add_dependencies(varve_lambda varve_internal)
target_include_directories(varve_lambda PRIVATE ../include ../src)
target_link_libraries(varve_lambda PRIVATE $<TARGET_FILE:varve_internal> PkgConfig::BASE_DEPS
                                           BZip2::BZip2 Threads::Threads m ${CMAKE_DL_LIBS})
# It loads libcurl late, but package.sh packs only what is linked.
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
target_link_libraries(varve_lambda PRIVATE PkgConfig::CURL)
target_link_options(varve_lambda PRIVATE LINKER:--no-as-needed)
set_target_properties(varve_lambda PROPERTIES OUTPUT_NAME varve-lambda
                                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
