#include "cli/inputs.h"

#include <headrace/formats.h>

#include "core/fail.h"
#include "graph/analysis.h"

namespace headrace::cli {

std::string feed_name(const std::string& argument) {
  return argument.substr(0, argument.find('='));
}

Feeds load_feeds(const std::vector<std::string>& arguments) {
  Feeds feeds;
  for (const std::string& argument : arguments) {
    const std::string name = feed_name(argument);
    if (name.size() + 1 >= argument.size())
      reject("a feed is written NAME=FILE.npy, not '{}'", argument);
    feeds.names.push_back(name);
    feeds.values.push_back(load_npy(argument.substr(name.size() + 1)));
  }
  return feeds;
}

Signature default_outputs(const Graph& graph) {
  Signature signature;
  std::vector<std::string> datasets;
  for (const Node* sink : sinks(graph)) {
    // TensorFlow adds one of these to each iterator, for a use that few make of it.
    if (sink->op == "IteratorToStringHandle") continue;
    if (sink->op == "_Retval") {
      signature.fetches.push_back(sink->name);
    } else if (sink->outputs.empty()) {
      signature.targets.push_back(sink->name);
    }
    for (int port = 0; port < std::ssize(sink->outputs); ++port) {
      const Value output = sink->output(port);
      if (output.dtype() == DType::kResource || (output.type().is_ref && sink->inputs.empty())) {
        signature.targets.push_back(sink->name);
      } else {
        (output.dtype() == DType::kVariant ? datasets : signature.fetches).push_back(output.name());
      }
    }
  }
  // Beside other outputs, a loose dataset is the dead copy that a one-shot iterator leaves.
  if (signature.fetches.empty()) signature.fetches = datasets;
  return signature;
}

}  // namespace headrace::cli
