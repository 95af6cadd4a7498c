#pragma once

#include "workbench/tables.h"

namespace headrace::cli {

using workbench::Json;

std::string json_text(const Json& json);
void print_json(const Json& json);
void print_table(const workbench::Table& table);

/// {"dtype", "shape"}. An unknown dimension is null, and so is a shape of unknown rank.
Json type_json(const Type& type);
/// A flat list. JSON has no NaN or infinity, so those are strings.
Json values_json(const Tensor& tensor);

/// Says so on standard error if the passes were stopped before they had settled.
void warn_if_unsettled(const PassReport& report);

}  // namespace headrace::cli
