#pragma once

#include "cli/commands.h"
#include "workbench/subject.h"

namespace headrace::cli {

/// The NAME of "NAME=FILE.npy", or all of the text if it has no file.
std::string feed_name(const std::string& argument);

/// Each argument is "NAME=FILE.npy".
workbench::Feeds load_feeds(const std::vector<std::string>& arguments);

/// Loads the graph and the feeds. `labels` gets the fetches' names as the user knows them.
workbench::Subject load_subject(const Options& asked, std::vector<std::string>* labels = nullptr);

}  // namespace headrace::cli
