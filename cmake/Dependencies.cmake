# Arrow and DuckDB come from their wheels, CRoaring and aws-c-auth from source packages, and the rest from the system.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
find_package(Threads REQUIRED)

function(ask_python result code)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "${code}" OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

set(LAKEWAKE_DOWNLOADS ${PROJECT_BINARY_DIR}/downloads CACHE PATH "Where source packages are unpacked")

# Unpacks the files of a Python source package that match the patterns, and sets `result` to their folder.
function(unpack_source_package result name version sha256)
  set(downloads ${LAKEWAKE_DOWNLOADS})
  set(folder ${downloads}/${name}-${version})
  file(LOCK ${folder}.lock GUARD FUNCTION)  # Builds that share the folder may start together.
  if(NOT EXISTS ${folder}/unpacked)
    file(WRITE ${folder}.txt "${name}==${version} --hash=sha256:${sha256}\n")
    execute_process(COMMAND ${Python_EXECUTABLE} -m pip download --quiet --no-deps --no-binary ${name}
                            --requirement ${folder}.txt --dest ${downloads} COMMAND_ERROR_IS_FATAL ANY)
    file(ARCHIVE_EXTRACT INPUT ${folder}.tar.gz DESTINATION ${downloads} PATTERNS ${ARGN})
    file(TOUCH ${folder}/unpacked)
  endif()
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

function(require_package found debian_name)
  if(NOT found)
    message(FATAL_ERROR "lakewake needs ${debian_name}. On Debian or Ubuntu, scripts/install-packages installs it.")
  endif()
endfunction()

find_package(fmt 9 QUIET)
require_package("${fmt_FOUND}" libfmt-dev)
find_package(nlohmann_json 3.11 QUIET)
require_package("${nlohmann_json_FOUND}" nlohmann-json3-dev)
find_path(RAPIDJSON_HEADERS rapidjson/document.h)
require_package("${RAPIDJSON_HEADERS}" rapidjson-dev)
find_path(CLI11_HEADERS CLI/CLI.hpp)
require_package("${CLI11_HEADERS}" libcli11-dev)
find_path(XXHASH_HEADERS xxhash.h)
require_package("${XXHASH_HEADERS}" libxxhash-dev)
find_library(HIGHWAY_LIBRARY hwy)
require_package("${HIGHWAY_LIBRARY}" libhwy-dev)
find_library(DEFLATE_LIBRARY deflate)
require_package("${DEFLATE_LIBRARY}" libdeflate-dev)
find_library(ZSTD_LIBRARY zstd)
require_package("${ZSTD_LIBRARY}" libzstd-dev)
find_package(SQLite3 QUIET)
require_package("${SQLite3_FOUND}" libsqlite3-dev)
find_library(CCTZ_LIBRARY cctz)
require_package("${CCTZ_LIBRARY}" libcctz-dev)
find_library(EDIT_LIBRARY edit)
require_package("${EDIT_LIBRARY}" libedit-dev)
find_library(CURL_LIBRARY curl)
require_package("${CURL_LIBRARY}" libcurl4-openssl-dev)
find_library(PUGIXML_LIBRARY pugixml)
require_package("${PUGIXML_LIBRARY}" libpugixml-dev)
find_library(SODIUM_LIBRARY sodium)
require_package("${SODIUM_LIBRARY}" libsodium-dev)
find_library(YAML_LIBRARY yaml-cpp)
require_package("${YAML_LIBRARY}" libyaml-cpp-dev)
find_path(PROTOZERO_HEADERS protozero/pbf_reader.hpp)
require_package("${PROTOZERO_HEADERS}" libprotozero-dev)
find_library(NGHTTP2_LIBRARY nghttp2)
require_package("${NGHTTP2_LIBRARY}" libnghttp2-dev)
find_library(MICROHTTPD_LIBRARY microhttpd)
require_package("${MICROHTTPD_LIBRARY}" libmicrohttpd-dev)
find_package(OpenSSL 3 QUIET)
require_package("${OPENSSL_FOUND}" libssl-dev)
find_library(PQ_LIBRARY pq)
find_path(PQ_HEADERS libpq-fe.h PATH_SUFFIXES postgresql)
require_package("${PQ_HEADERS}" libpq-dev)
find_library(KAFKA_LIBRARY rdkafka)
require_package("${KAFKA_LIBRARY}" librdkafka-dev)

if(NOT PYARROW_FOLDER)
  ask_python(PYARROW_FOLDER "import importlib.util as u; print(u.find_spec('pyarrow').submodule_search_locations[0])")
endif()
include(${CMAKE_CURRENT_LIST_DIR}/ImportArrow.cmake)
file(GLOB FLIGHT_LIBRARY ${PYARROW_FOLDER}/libarrow_flight.so.27*)

unpack_source_package(PYROARING pyroaring 1.2.0 e33bf8fc8d8aad7373f62147cb5dbfaf0fdcf19af8069d034cd8ef4fb41a78af
                      "*/pyroaring/roaring.[ch]")
add_library(lakewake_roaring STATIC ${PYROARING}/pyroaring/roaring.c)
target_include_directories(lakewake_roaring SYSTEM PUBLIC $<BUILD_INTERFACE:${PYROARING}/pyroaring>)

# DuckDB's symbols are those of its Python module, and its headers come from the same release's source package.
ask_python(DUCKDB_MODULE "import importlib.util as u; print(u.find_spec('_duckdb').origin)")
cmake_path(GET DUCKDB_MODULE PARENT_PATH duckdb_folder)
cmake_path(GET DUCKDB_MODULE FILENAME duckdb_name)
unpack_source_package(duckdb_source duckdb 2.0.1 5b3f493140e35b75298ee0fc606d98e3065e8601e64fe81b09326de7a6fd68e0
                      "*/external/duckdb/src/include/*" "*/third_party/concurrentqueue/*" "*/third_party/fmt/*"
                      "*/third_party/utf8proc/*")
set(duckdb_root ${duckdb_source}/external/duckdb)
add_library(duckdb INTERFACE IMPORTED)
target_include_directories(duckdb INTERFACE ${duckdb_root}/src/include ${duckdb_root}/third_party/concurrentqueue
                           ${duckdb_root}/third_party/utf8proc/include)
target_link_libraries(duckdb INTERFACE -L${duckdb_folder} -l:${duckdb_name})
target_compile_definitions(duckdb INTERFACE NDEBUG)  # Its headers must agree with its release build.
