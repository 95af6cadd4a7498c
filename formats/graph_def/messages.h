#pragma once

#include <filesystem>
#include <string_view>

#include "formats/allowance.h"
#include "formats/graph_def/graph_def.pb.h"

namespace headrace {

/// Skips the fields that our messages leave out. `kind`, such as "GraphDef", is for errors.
void parse_message(std::string_view bytes, bool is_text, std::string_view kind,
                   google::protobuf::Message& message);

Module read_graph_def(const proto::GraphDef& message, const OpRegistry& ops, Allowance& allowance);

/// As `read_file`, but refuses by its size one that is too large for a message of this kind.
std::string read_message_file(const std::filesystem::path& path, std::string_view kind);

}  // namespace headrace
