#pragma once

// The files that cmake/pages.cmake embeds.
namespace headrace::workbench {

extern const char* const kPageStyle;
extern const char* const kPageScript;
extern const char* const kLayoutScript;
extern const char* const kLayoutNotices;

}  // namespace headrace::workbench
