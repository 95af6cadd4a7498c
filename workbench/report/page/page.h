#pragma once

#include "workbench/subject.h"

namespace headrace::workbench {

/// A whole document, which may load nothing. With `data`, it carries the scripts that draw that.
std::string html_page(std::string_view title, const std::string& body, const Json& data = {});

}  // namespace headrace::workbench
