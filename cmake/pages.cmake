# Puts into the library what an HTML page carries: our style and scripts, and the system's dagre,
# which lays graphs out, with the notices of the libraries that are bundled in it.
find_file(HEADRACE_DAGRE dagre.min.js PATHS /usr/share /usr/local/share PATH_SUFFIXES nodejs/dagre/dist
          DOC "dagre's standalone bundle")
set(HEADRACE_DAGRE_NOTICES
    /usr/share/doc/node-dagre-layout/copyright /usr/share/doc/node-graphlibrary/copyright
    /usr/share/doc/node-lodash/copyright
    CACHE STRING "The licence files of dagre, graphlib and lodash")
foreach(file IN ITEMS ${HEADRACE_DAGRE} ${HEADRACE_DAGRE_NOTICES})
  if(NOT EXISTS ${file})
    message(FATAL_ERROR "Headrace needs dagre and its licence files, and did not find ${file}. On Debian or Ubuntu:\n"
                        "  sudo apt-get install --no-install-recommends node-dagre-layout\n"
                        "Elsewhere, set HEADRACE_DAGRE to dagre.min.js and HEADRACE_DAGRE_NOTICES to the licence files.\n")
  endif()
endforeach()

# Appends to `page_assets` a constant that holds the files, one after another.
function(headrace_embed name)
  set(text "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} part)
    string(APPEND text "${part}\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(page_assets "${page_assets}const char* const ${name} = R\"embedded(${text})embedded\";\n" PARENT_SCOPE)
endfunction()

set(page ${PROJECT_SOURCE_DIR}/workbench/report/page)
set(page_assets "#include \"workbench/report/page/assets.h\"\nnamespace headrace::workbench {\n")
headrace_embed(kPageStyle ${page}/page.css)
headrace_embed(kPageScript ${page}/items.js ${page}/layers.js ${page}/drawing.js ${page}/camera.js
               ${page}/viewer.js ${page}/start.js)
headrace_embed(kLayoutScript ${HEADRACE_DAGRE})
headrace_embed(kLayoutNotices ${HEADRACE_DAGRE_NOTICES})

set(page_source ${PROJECT_BINARY_DIR}/workbench/page_assets.cc)
file(WRITE ${page_source}.new "${page_assets}}\n")
file(COPY_FILE ${page_source}.new ${page_source} ONLY_IF_DIFFERENT)
target_sources(headrace_workbench PRIVATE ${page_source})
set_source_files_properties(${page_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS "-Wno-overlength-strings;-Wno-trigraphs")
