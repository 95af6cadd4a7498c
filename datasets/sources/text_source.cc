#include "core/fail.h"
#include "datasets/dataset.h"
#include "datasets/kernels.h"
#include "datasets/sources/file_source.h"

namespace headrace {
namespace {

class TextLines final : public FileSource {
 public:
  explicit TextLines(const FileList& files) : FileSource(files, {DType::kString}) {}

 private:
  void begin_file(FileReader& file, std::int64_t /*index*/) override {
    line_ = 1;
    begin_text(file);
  }

  bool read_record(FileReader& file, std::span<void* const> columns, std::int64_t row) override {
    auto [line, is_last] = consume_line(file);
    while (line.ends_with('\r')) line.remove_suffix(1);
    if (is_last && line.empty()) return false;

    std::string& text = static_cast<std::string*>(columns[0])[row];
    text = line;
    // TensorFlow drops carriage returns wherever they are, and so would make one line of this file.
    if (line.find('\r') != std::string_view::npos) {
      if (is_last && line_ == 1) reject("lines end in a carriage return alone; save them with LF");
      std::erase(text, '\r');
    }
    ++line_;
    return true;
  }

  std::string position(const FileReader& /*file*/) const override {
    return fmt::format("line {}", line_);
  }
  void transfer_position(Archive& archive) override { archive(line_); }

  std::int64_t line_ = 1;
};

}  // namespace

void add_text_source_kernel(Device& device) {
  add_simple_dataset(device, "TextLineDataset", [](const KernelContext& context) {
    return make_source<TextLines>(
        FileList(context.input(0), context.input(1).item<std::string>(), context.input(2)));
  });
}

}  // namespace headrace
