#pragma once

#include <filesystem>
#include <string_view>

#include "formats/allowance.h"
#include "formats/graph_def/graph_def.pb.h"

namespace headrace {

/// Skips the fields that our messages leave out. `kind`, such as "GraphDef", is for errors.
/// The memory of `bytes` is given up as they are parsed, so that a model is not there twice.
void parse_message(std::string bytes, bool is_text, std::string_view kind,
                   google::protobuf::Message& message);

/// Empties the constants of `message` as it reads them.
Module read_graph_def(proto::GraphDef& message, const OpRegistry& ops, Allowance& allowance);

void write_graph_def(const Module& module, proto::GraphDef& message, Allowance& allowance);

/// As `read_file`, but refuses by its size one that is too large for a message of this kind.
std::string read_message_file(const std::filesystem::path& path, std::string_view kind);

}  // namespace headrace
