# Configures only if a usable DuckDB is installed. scripts/setup.sh fetches one otherwise.
cmake_minimum_required(VERSION 3.22)
project(find_duckdb LANGUAGES C)
set(DUCKDB_FETCHED "")
include(../DuckDB.cmake)
