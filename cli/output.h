#pragma once

#include "workbench/report/tables.h"

namespace headrace::cli {

using workbench::Json;
using workbench::json_text;

void print_json(const Json& json);
void print_table(const workbench::Table& table);

/// {"dtype", "shape"}. An unknown dimension is null, and so is a shape of unknown rank.
Json type_json(const Type& type);
/// A flat list. JSON has no NaN or infinity, so those are strings.
Json values_json(const Tensor& tensor);

/// Unlike `fmt::print`, it does not throw if standard error is closed or full.
void print_diagnostic(const std::string& text);

/// Says so on standard error if the passes were stopped before they had settled.
void warn_if_unsettled(const PassReport& report);

}  // namespace headrace::cli
