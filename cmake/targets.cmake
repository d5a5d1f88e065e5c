add_library(spindrift_options INTERFACE)
target_include_directories(spindrift_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(spindrift_options INTERFACE SPINDRIFT_VERSION="${PROJECT_VERSION}")
# Index checks stay on in release builds: a slip should stop the program, not corrupt it.
target_compile_definitions(spindrift_options INTERFACE _GLIBCXX_ASSERTIONS)
target_compile_options(spindrift_options INTERFACE -fstack-protector-strong)
if(SPINDRIFT_SANITIZE OR SPINDRIFT_FUZZ)
  target_compile_options(spindrift_options INTERFACE -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(spindrift_options INTERFACE -fsanitize=address,undefined)
endif()
if(SPINDRIFT_FUZZ)
  target_compile_options(spindrift_options INTERFACE -fsanitize=fuzzer-no-link)
endif()

function(spindrift_warnings target)
  # Designated initialisers may leave members at their defaults.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                           $<$<BOOL:${SPINDRIFT_WERROR}>:-Werror>)
endfunction()

# Every .cpp in the given folders, apart from a program's main.cpp.
function(spindrift_sources out)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# The files of one folder become one unit, so their file-local names must differ.
function(spindrift_unite target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(folder "${folder}" ABSOLUTE)
    get_filename_component(group "${folder}" NAME)
    # The first choose their instruction sets file by file. The kernel's headers clash with libc's in the second.
    if(NOT source MATCHES "(_kernels|network_config_linux)\\.cpp$")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SPINDRIFT_UNITY} UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# spindrift_library(NAME FOLDERS folder... USES library...)
function(spindrift_library name)
  cmake_parse_arguments(arg "" "" "FOLDERS;USES" ${ARGN})
  spindrift_sources(sources ${arg_FOLDERS})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC spindrift_options ${arg_USES})
  spindrift_warnings(${name})
  spindrift_unite(${name})
endfunction()

# spindrift_program(NAME main.cpp library...)
function(spindrift_program name main)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE ${ARGN})
  spindrift_warnings(${name})
  # It only parses the command line, and that library is slow to optimise.
  target_compile_options(${name} PRIVATE -O1)
  install(TARGETS ${name})
endfunction()
