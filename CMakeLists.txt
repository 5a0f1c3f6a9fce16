cmake_minimum_required(VERSION 3.18...3.31)
project(pyf3d LANGUAGES C CXX)

option(PYF3D_WERROR "Treat compiler warnings as errors" OFF)
option(PYF3D_SANITIZE "Build for the address and undefined-behaviour sanitizers" OFF)
option(PYF3D_BASELINE_ONLY "Build one vector variant, which is quicker and runs slower" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP COMPONENTS C)

# Never -ffast-math: it reorders sums, hides NaN and changes the whole process's rounding mode.
add_library(options INTERFACE)
target_include_directories(options INTERFACE csrc)
target_compile_options(options INTERFACE
  -Wall -Wextra -fno-math-errno -ffp-contract=fast
  $<$<COMPILE_LANGUAGE:C>:-Wshadow -Wpedantic>
  $<$<BOOL:${PYF3D_WERROR}>:-Werror>)
if(PYF3D_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  target_compile_options(options INTERFACE ${sanitizers} -fno-omit-frame-pointer)
  target_link_options(options INTERFACE ${sanitizers})
endif()
if(OpenMP_C_FOUND)
  target_link_libraries(options INTERFACE OpenMP::OpenMP_C)
else()
  message(WARNING "This compiler has no OpenMP: each rank will use one thread.")
  target_compile_options(options INTERFACE -Wno-unknown-pragmas)
endif()

file(GLOB plain_sources CONFIGURE_DEPENDS csrc/*/*.c csrc/bindings/*.cpp)
file(GLOB simd_sources CONFIGURE_DEPENDS csrc/*/*.simd.c)
list(FILTER plain_sources EXCLUDE REGEX "\\.simd\\.c$")

pybind11_add_module(_core MODULE ${plain_sources})
target_link_libraries(_core PRIVATE options)
target_compile_definitions(_core PRIVATE PF_SANITIZED=$<BOOL:${PYF3D_SANITIZE}>)

# pybind11 is most of the build's time, so the bindings are compiled as one file.
list(FILTER plain_sources INCLUDE REGEX "\\.c$")
set_source_files_properties(${plain_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# At -O3 these take several times as long to compile, and run no faster.
set_source_files_properties(csrc/light/plane.simd.c PROPERTIES COMPILE_OPTIONS
  "$<$<CONFIG:Release>:-O2>;$<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>")
# With every function inlined, the sanitizers' checks take minutes and gigabytes to compile.
if(PYF3D_SANITIZE)
  set_source_files_properties(csrc/light/plane.simd.c PROPERTIES COMPILE_DEFINITIONS always_inline=)
endif()
target_compile_options(_core PRIVATE $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>)

# Every *.simd.c is compiled once per vector variant; vector/variant.h picks one at run time.
function(add_variant name lanes)
  add_library(${name} OBJECT ${simd_sources})
  target_compile_definitions(${name} PRIVATE PF_SUFFIX=${name} PF_LANES=${lanes})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE options)
  target_link_libraries(_core PRIVATE ${name})
endfunction()

add_variant(baseline 4)
if(PYF3D_BASELINE_ONLY)
  target_compile_definitions(options INTERFACE PF_BASELINE_ONLY)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_variant(avx2 8 -mavx2 -mfma)
  add_variant(avx512 16 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
  set(scalar_instructions -mavx2 -mfma)
endif()

# `pyf3d bench` measures the light's step against the same source with one lane.
list(FILTER simd_sources INCLUDE REGEX
  "csrc/(light/[^/]*|waves/[^/]*|diffraction/(diffraction|rows|transform)\\.simd\\.c)$")
if(NOT PYF3D_BASELINE_ONLY)
  add_variant(scalar 1 ${scalar_instructions} -fno-tree-vectorize -fno-tree-slp-vectorize)
endif()

install(TARGETS _core LIBRARY DESTINATION pyf3d)
# The GPU's kernels are compiled at run time, from the same headers as the CPU's.
install(DIRECTORY csrc/cuda csrc/diffraction csrc/light csrc/vector csrc/waves
  DESTINATION pyf3d/share/csrc FILES_MATCHING REGEX "\\.(h|cu|cuh)$")
install(DIRECTORY io/ DESTINATION pyf3d/share/io)
# What `pyf3d new` copies out.
file(GLOB decks CONFIGURE_DEPENDS decks/*.py)
file(GLOB deck_inputs CONFIGURE_DEPENDS decks/*.csv)
install(FILES ${decks} DESTINATION pyf3d/share/decks)
install(FILES ${deck_inputs} examples/make_snapshot.py DESTINATION pyf3d/share/decks/inputs)
