#pragma once

#include "workbench/measure/measure.h"

namespace headrace::workbench {

struct PageSection {
  std::string html;
  Json data;  // for the page's script
};

/// Each distinct rewrite, and the whole model before and after. It runs both sides to time them.
PageSection changes_section(const Subject& subject, const CompareOptions& options);

}  // namespace headrace::workbench
