#include "cli/inputs.h"

#include <headrace/formats.h>

#include "cli/model.h"
#include "core/fail.h"

namespace headrace::cli {

workbench::Feeds load_feeds(const std::vector<std::string>& arguments) {
  workbench::Feeds feeds;
  for (const std::string& argument : arguments) {
    const std::string name = feed_name(argument);
    if (name.size() + 1 >= argument.size())
      reject("a feed is written NAME=FILE.npy, not '{}'", argument);
    if (!feeds.emplace(name, load_npy(argument.substr(name.size() + 1))).second)
      reject("'{}' is fed twice", name);
  }
  return feeds;
}

std::string feed_name(const std::string& argument) {
  return argument.substr(0, argument.find('='));
}

workbench::Subject load_subject(const Options& asked, std::vector<std::string>* labels) {
  SavedModel model = load_model(asked);
  const Request request(model, asked);
  if (labels) *labels = request.labels;
  const Options& options = request.options;
  return {std::move(model.module),   options.fetches, options.targets,
          load_feeds(options.feeds), options.inits,   load_feeds(options.init_feeds)};
}

}  // namespace headrace::cli
