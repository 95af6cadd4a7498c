#pragma once

#include <string>

#include <headrace/node.h>

namespace headrace {

/// TensorFlow reserves this `shared_name` for a resource that no other node shares.
inline bool is_anonymous_resource(const Node& node) {
  return node.attr<std::string>("shared_name") == "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
}

/// What a variable, a queue or an iterator goes by: its `shared_name`, or else its node's name.
inline const std::string& resource_name(const Node& node) {
  const auto& shared_name = node.attr<std::string>("shared_name");
  return shared_name.empty() || is_anonymous_resource(node) ? node.name : shared_name;
}

}  // namespace headrace
