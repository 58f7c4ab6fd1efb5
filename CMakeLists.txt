cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(lakewake VERSION ${version} LANGUAGES C CXX)

option(LAKEWAKE_DEVELOP "Build the tests, the benchmark and the example" OFF)
option(LAKEWAKE_WERROR "Treat warnings as errors" OFF)
option(LAKEWAKE_UNITY "Compile several files of a layer as one, which halves a first build" ON)

set(LAKEWAKE_SANITIZE "" CACHE STRING "Sanitizers for the tests and the fuzzer, which need clang")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 15)

find_program(CCACHE ccache)
if(CCACHE)
  # ccache needs these settings to cache what uses a precompiled header. No source expands __DATE__ or __TIME__.
  set(launcher env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime CCACHE_DEPEND=1
               CCACHE_INODECACHE=1)
  set(CMAKE_C_COMPILER_LAUNCHER ${launcher} ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${launcher} ${CCACHE})
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()

string(REGEX MATCH fuzzer is_fuzzing "${LAKEWAKE_SANITIZE}")
if(LAKEWAKE_SANITIZE)
  # Arrow's objects have no type information for the vptr check.
  add_compile_options(-gline-tables-only -fsanitize=${LAKEWAKE_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${LAKEWAKE_SANITIZE})
  add_compile_options(-Wno-deprecated-declarations)  # clang reports libstdc++ 12's own stable_sort.
  # The tests are short, so only the fuzzer repays the time that optimising takes.
  add_compile_options($<IF:$<BOOL:${is_fuzzing}>,-O1,-O0>)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/AwsAuth.cmake)
include(cmake/CompileTime.cmake)

# Headers are included as "lakewake/LAYER/NAME.h", here as after installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src ${PROJECT_BINARY_DIR}/include/lakewake SYMBOLIC)

function(enable_warnings target)
  # g++ 12 reports overlapping copies inside std::string that cannot happen.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${LAKEWAKE_WERROR}>:-Werror>)
endfunction()

# A layer is a folder under src/. It links the layer below it, and privately whatever else only it needs.
function(add_layer name below)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cc)
  # SQL is two libraries, so that only the engine and the session can use DuckDB.
  if(name STREQUAL sql)
    list(FILTER sources EXCLUDE REGEX "/src/sql/(engine/|session)")
  elseif(name STREQUAL engine)
    file(GLOB sources CONFIGURE_DEPENDS src/sql/engine/*.cc src/sql/session.cc)
  # So is the command line, so that only the module that serves loads Flight and the HTTP library.
  elseif(name STREQUAL cli)
    list(FILTER sources EXCLUDE REGEX "/src/cli/servers/")
  elseif(name STREQUAL cli_servers)
    file(GLOB sources CONFIGURE_DEPENDS src/cli/servers/*.cc)
  endif()
  add_library(lakewake_${name} STATIC ${sources})
  target_link_libraries(lakewake_${name} PUBLIC ${below} PRIVATE fmt::fmt ${ARGN})
  if(LAKEWAKE_SANITIZE)
    set_target_properties(lakewake_${name} PROPERTIES UNITY_BUILD ${LAKEWAKE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  elseif(NOT name MATCHES "^(base|files|diff)$")
    # The compiler inlines less in a large unit, so the layers with the hot loops stay apart.
    set_target_properties(lakewake_${name} PROPERTIES UNITY_BUILD ${LAKEWAKE_UNITY})
  endif()
  if(duckdb IN_LIST ARGN)
    target_precompile_headers(lakewake_${name} PRIVATE ${common_headers} ${duckdb_headers})
  else()
    target_precompile_headers(lakewake_${name} REUSE_FROM common_headers)
  endif()
  enable_warnings(lakewake_${name})
endfunction()

add_layer(base lakewake::arrow Threads::Threads ${HIGHWAY_LIBRARY} ${SODIUM_LIBRARY})
target_compile_features(lakewake_base PUBLIC cxx_std_20)
target_include_directories(lakewake_base PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Highway has these files include themselves, once for each instruction set.
set_source_files_properties(src/base/kernels.cc src/base/hash_kernels.cc src/diff/match_buckets.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(LAKEWAKE_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # RapidJSON 1.1 adds to a null pointer.
  set_source_files_properties(src/base/json_parser.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow
                              SKIP_PRECOMPILE_HEADERS ON)
endif()
add_layer(storage lakewake_base lakewake_aws nlohmann_json::nlohmann_json ${CURL_LIBRARY} ${PUGIXML_LIBRARY}
          ${CMAKE_DL_LIBS})
add_layer(files lakewake_storage lakewake_roaring nlohmann_json::nlohmann_json
          ${DEFLATE_LIBRARY} ${ZSTD_LIBRARY})
add_layer(formats lakewake_files nlohmann_json::nlohmann_json)
add_layer(plan lakewake_formats)
add_layer(diff lakewake_plan)
add_layer(write lakewake_diff)
add_layer(catalog lakewake_write nlohmann_json::nlohmann_json SQLite::SQLite3 ${PQ_LIBRARY} ${YAML_LIBRARY})
target_include_directories(lakewake_catalog SYSTEM PRIVATE ${PQ_HEADERS})
add_layer(streams lakewake_catalog)
add_layer(sinks lakewake_streams nlohmann_json::nlohmann_json ${PQ_LIBRARY} ${KAFKA_LIBRARY})
target_include_directories(lakewake_sinks SYSTEM PRIVATE ${PQ_HEADERS})
add_layer(sql lakewake_streams)
add_layer(engine lakewake_sql duckdb)
add_layer(pipelines "lakewake_engine;lakewake_sinks" nlohmann_json::nlohmann_json ${CCTZ_LIBRARY})
add_layer(server lakewake_pipelines ${FLIGHT_LIBRARY} ${NGHTTP2_LIBRARY} ${MICROHTTPD_LIBRARY} OpenSSL::SSL
          nlohmann_json::nlohmann_json)
add_layer(cli lakewake_pipelines ${EDIT_LIBRARY})
add_layer(cli_servers "lakewake_cli;lakewake_server")
target_compile_definitions(lakewake_cli PUBLIC LAKEWAKE_VERSION="${PROJECT_VERSION}")
target_compile_definitions(lakewake_server PRIVATE LAKEWAKE_VERSION="${PROJECT_VERSION}")

# The C++ library: every layer below SQL.
add_library(lakewake_core INTERFACE)
target_link_libraries(lakewake_core INTERFACE lakewake_streams)
set_target_properties(lakewake_core PROPERTIES EXPORT_NAME core)
add_library(lakewake::core ALIAS lakewake_core)

set(core_layers base storage files formats plan diff write catalog streams)
list(TRANSFORM core_layers PREPEND lakewake_ OUTPUT_VARIABLE core_libraries)
list(TRANSFORM core_layers PREPEND src/ OUTPUT_VARIABLE core_folders)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lakewake)
include(CMakePackageConfigHelpers)
configure_file(cmake/lakewake-config.cmake.in lakewake-config.cmake @ONLY)
write_basic_package_version_file(lakewake-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS lakewake_core lakewake_aws lakewake_roaring ${core_libraries} EXPORT lakewake-targets)
install(EXPORT lakewake-targets NAMESPACE lakewake:: DESTINATION ${package_folder})
install(FILES cmake/ImportArrow.cmake ${PROJECT_BINARY_DIR}/lakewake-config.cmake
              ${PROJECT_BINARY_DIR}/lakewake-config-version.cmake DESTINATION ${package_folder})
install(DIRECTORY ${core_folders} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lakewake FILES_MATCHING PATTERN "*.h")

if(SKBUILD OR LAKEWAKE_SANITIZE)
  ask_python(nanobind_ROOT "import nanobind; print(nanobind.cmake_dir())")
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS src/python/*.cc)
  list(FILTER sources EXCLUDE REGEX server_module)
  nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources} src/extension/functions.cc)
  target_link_libraries(_core PRIVATE lakewake_cli duckdb)
  target_link_options(_core PRIVATE LINKER:-soname,liblakewake-core.so)
  enable_warnings(_core)
  nanobind_add_module(_server NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS src/python/server_module.cc)
  target_link_libraries(_server PRIVATE lakewake_cli_servers)
  enable_warnings(_server)
  add_dependencies(_core _server)
  set_target_properties(_core _server PROPERTIES INSTALL_RPATH "$ORIGIN/..;$ORIGIN/../pyarrow")
  install(TARGETS _core _server DESTINATION lakewake COMPONENT python EXCLUDE_FROM_ALL)

  # It is installed as a plain file, since stripping would remove its footer.
  set(sealed ${PROJECT_BINARY_DIR}/lakewake.duckdb_extension)
  add_library(duckdb_extension MODULE src/extension/loadable.cc)
  target_compile_definitions(duckdb_extension PRIVATE LAKEWAKE_CORE_SONAME="liblakewake-core.so")
  enable_warnings(duckdb_extension)
  add_custom_command(TARGET duckdb_extension POST_BUILD COMMAND ${Python_EXECUTABLE}
                     ${PROJECT_SOURCE_DIR}/scripts/seal_extension.py $<TARGET_FILE:duckdb_extension> ${sealed} ${PROJECT_VERSION})
  add_dependencies(_core duckdb_extension)
  install(FILES ${sealed} DESTINATION lakewake COMPONENT python EXCLUDE_FROM_ALL)
endif()

if(SKBUILD AND NOT LAKEWAKE_SANITIZE)
  include(cmake/WebPage.cmake)
  add_dependencies(_core web_page)
endif()

if(LAKEWAKE_SANITIZE)
  # The modules and links to the Python sources make a package in the build folder, for scripts/run-sanitized.
  set(package ${PROJECT_BINARY_DIR}/python/lakewake)
  file(MAKE_DIRECTORY ${package})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/lakewake python/lakewake/*)
  list(REMOVE_ITEM entries __pycache__)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/lakewake/${entry} ${package}/${entry} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${sealed} ${package}/lakewake.duckdb_extension SYMBOLIC)
  set_target_properties(_core _server PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_RPATH ${duckdb_folder})
endif()

if(LAKEWAKE_DEVELOP)
  find_package(GTest REQUIRED)
  function(add_program name library)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE ${library})
    enable_warnings(${name})
  endfunction()

  # The parsers of the upper layers need neither DuckDB nor Flight, and so neither does this.
  add_library(fuzz_targets STATIC tests/fuzz/targets.cc src/server/message.cc)
  target_link_libraries(fuzz_targets PUBLIC lakewake_sql fmt::fmt)
  target_precompile_headers(fuzz_targets REUSE_FROM common_headers)
  target_compile_definitions(fuzz_targets PUBLIC LAKEWAKE_DEMO_TABLE="${PROJECT_SOURCE_DIR}/python/lakewake/demo"
                                                 LAKEWAKE_FINDINGS="${PROJECT_SOURCE_DIR}/tests/fuzz/findings")
  if(is_fuzzing)
    add_program(fuzz fuzz_targets tests/fuzz/main.cc)
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  endif()

  file(GLOB sources CONFIGURE_DEPENDS tests/unit/*.cc)
  add_program(unit_tests "fuzz_targets;lakewake_sinks;GTest::gtest_main" ${sources})
  set_target_properties(fuzz_targets unit_tests PROPERTIES UNITY_BUILD ${LAKEWAKE_UNITY})
  add_program(decompress lakewake::core bench/decompress.cc)
  add_program(produce ${KAFKA_LIBRARY} bench/produce.cc)
  add_program(count_changes lakewake::core examples/cpp/count_changes.cc)
endif()
