#include <headrace/datasets.h>
#include <headrace/formats.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "core/fail.h"
#include "formats/files.h"

namespace headrace::cli {
namespace {

constexpr std::int64_t kShownElements = 100;

/// Files that appear together once all of them could be made.
class OutputFolder {
 public:
  explicit OutputFolder(std::filesystem::path path) : path_(std::move(path)) {}

  bool is_wanted() const { return !path_.empty(); }

  void add(const std::string& name, const Tensor& tensor) {
    if (is_wanted()) files_.push_back({path_ / name, serialize_npy(tensor)});
  }

  void write() const {
    if (!is_wanted()) return;
    std::error_code error;
    create_directories(path_, error);
    if (error)
      fail(ErrorCode::kIo, "cannot create the folder {}: {}", path_.string(), error.message());
    write_files(files_);
  }

 private:
  std::filesystem::path path_;
  std::vector<FileContent> files_;
};

Json tensor_json(const Tensor& tensor, const OutputFolder& folder) {
  Json json = type_json(Type::of(tensor));
  if (!folder.is_wanted()) json["values"] = values_json(tensor);
  return json;
}

void report_elements(const Tensor& dataset, const Options& options) {
  OutputFolder folder(options.output);
  DatasetIterator iterator(dataset);
  Json elements = Json::array();
  std::vector<Tensor> element;
  for (std::int64_t index = 0; index != options.take && iterator.next(element); ++index) {
    Json components = Json::array();
    std::string line;
    for (std::size_t i = 0; i < element.size(); ++i) {
      folder.add(fmt::format("element{}_{}.npy", index, i), element[i]);
      if (options.json) components.push_back(tensor_json(element[i], folder));
      line += (i == 0 ? "" : ", ") + to_string(element[i], kShownElements);
    }
    if (options.json) {
      elements.push_back(components);
    } else {
      fmt::print("{}\n", line);
    }
  }
  folder.write();
  if (options.json) print_json({{"elements", elements}});
}

void report_outputs(const std::vector<std::string>& names, const std::vector<Tensor>& results,
                    const Options& options) {
  if (options.take >= 0) reject("--take needs a dataset as the only output");
  OutputFolder folder(options.output);
  for (std::size_t i = 0; i < results.size(); ++i)
    folder.add(fmt::format("out{}.npy", i), results[i]);
  folder.write();
  Json outputs = Json::array();
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (options.json) {
      outputs.emplace_back(Json{{"name", names[i]}}).update(tensor_json(results[i], folder));
    } else {
      fmt::print("{} = {}\n", names[i], to_string(results[i], kShownElements));
    }
  }
  if (options.json) print_json({{"outputs", outputs}});
}

}  // namespace

void run_command(const Options& options) {
  const Session session(load_module(options.graph), options.session);
  const Feeds feeds = load_feeds(options.feeds);
  const Feeds init_feeds = load_feeds(options.init_feeds);
  try {
    Signature signature{{}, options.fetches, options.targets};
    if (options.fetches.empty() && options.targets.empty()) {
      signature = default_outputs(session.module().graph);
      for (const std::string& init : options.inits) {
        const auto is_init = [&](const std::string& name) {
          return parse_tensor_name(name).node == parse_tensor_name(init).node;
        };
        std::erase_if(signature.fetches, is_init);
        std::erase_if(signature.targets, is_init);
      }
    }
    signature.feeds = feeds.names;
    const Callable callable = session.prepare(signature);
    warn_if_unsettled(callable.pass_report());
    for (const std::string& init : options.inits)
      session.prepare({init_feeds.names, {}, {init}})(init_feeds.values);
    const std::vector<Tensor> results = callable(feeds.values);
    if (results.size() == 1 && results[0].dtype() == DType::kVariant) {
      report_elements(results[0], options);
    } else {
      report_outputs(signature.fetches, results, options);
    }
  } catch (...) {
    rethrow_in(options.graph);
  }
}

}  // namespace headrace::cli
