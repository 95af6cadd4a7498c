#pragma once

#include <string>
#include <vector>

#include <headrace/session.h>

namespace headrace::cli {

struct Feeds {
  std::vector<std::string> names;
  std::vector<Tensor> values;
};

/// The NAME of "NAME=FILE.npy", or all of the text if it has no file.
std::string feed_name(const std::string& argument);
Feeds load_feeds(const std::vector<std::string>& arguments);

/// The graph's sinks: what a command runs when it is given no fetch and no target.
Signature default_outputs(const Graph& graph);

}  // namespace headrace::cli
