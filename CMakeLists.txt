cmake_minimum_required(VERSION 3.16)
project(rdma_chat LANGUAGES CXX)

option(RDMA_CHAT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

function(add_addon name)
  file(GLOB sources CONFIGURE_DEPENDS "native/${name}/*.cc")
  add_library(${name} MODULE ${sources})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX ".node")
  target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_JS_INC})
  # A worker that is being terminated refuses exceptions; without the last flag that aborts the process.
  target_compile_definitions(${name} PRIVATE
    NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
  target_compile_options(${name} PRIVATE -Wall -Wextra)
  if(NOT "$ENV{CI}" STREQUAL "")
    target_compile_options(${name} PRIVATE -Werror)
  endif()
  if(RDMA_CHAT_SANITIZE)
    target_compile_options(${name} PRIVATE
      -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${name} PRIVATE -fsanitize=address,undefined)
  endif()
endfunction()

find_package(Threads REQUIRED)

add_addon(host)
target_link_libraries(host PRIVATE Threads::Threads)
# A look-up's thread may outlive the worker that loaded the addon.
target_link_options(host PRIVATE -Wl,-z,nodelete)
set_target_properties(host PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

find_path(RDMA_CMA_INCLUDE rdma/rdma_cma.h)
find_path(VERBS_INCLUDE infiniband/verbs.h)
find_library(RDMACM_LIBRARY rdmacm)
find_library(VERBS_LIBRARY ibverbs)
if(VERBS_INCLUDE)
  file(STRINGS "${VERBS_INCLUDE}/infiniband/verbs.h" recent_verbs REGEX "ibv_query_gid_table")
endif()

# cmake-js brings the Node-API headers but not libuv's, which Node installs beside itself.
if("$ENV{npm_node_execpath}" STREQUAL "")
  execute_process(COMMAND node -p process.execPath OUTPUT_VARIABLE node_path OUTPUT_STRIP_TRAILING_WHITESPACE)
else()
  set(node_path "$ENV{npm_node_execpath}")
endif()
get_filename_component(node_prefix "${node_path}/../.." ABSOLUTE)
find_path(UV_INCLUDE uv.h HINTS "${node_prefix}/include/node" "${node_prefix}/include" PATH_SUFFIXES node)

if(NOT (RDMA_CMA_INCLUDE AND VERBS_INCLUDE AND RDMACM_LIBRARY AND VERBS_LIBRARY))
  message(NOTICE "Skipping the rdma addon, so only TCP will work: the RDMA development files are missing. "
    "Install librdmacm-dev and libibverbs-dev (apt) or rdma-core-devel (dnf), then run `npm run setup`.")
elseif(NOT UV_INCLUDE)
  message(NOTICE "Skipping the rdma addon, so only TCP will work: uv.h is not under ${node_prefix}/include. "
    "Install libnode-dev (apt) or nodejs-devel (dnf), then run `npm run setup`.")
elseif(NOT recent_verbs)
  message(NOTICE "Skipping the rdma addon, so only TCP will work: it needs rdma-core 32 or later.")
else()
  add_addon(rdma)
  target_include_directories(rdma SYSTEM PRIVATE ${UV_INCLUDE} ${RDMA_CMA_INCLUDE} ${VERBS_INCLUDE})
  target_link_libraries(rdma PRIVATE ${RDMACM_LIBRARY} ${VERBS_LIBRARY} Threads::Threads)
  # A connecting thread may outlive the worker that loaded the addon.
  target_link_options(rdma PRIVATE -Wl,-z,nodelete)
  # One translation unit parses the large headers once, which shortens the build.
  set_target_properties(rdma PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
