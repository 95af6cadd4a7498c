#include "formats/graph_def/messages.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/wire_format_lite.h>
#include <sys/mman.h>

#include "core/fail.h"
#include "formats/files/files.h"
#include "formats/onnx/onnx.pb.h"
#include "formats/saved_model/saved_model.pb.h"
#include "formats/scanner.h"

namespace headrace {
namespace {

namespace protobuf = google::protobuf;

struct FirstError : protobuf::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int column, absl::string_view message) override {
#else
  void AddError(int line, int column, const std::string& message) override {
#endif
    if (text.empty()) text = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
  }
  std::string text;
};

/// Text may spell out what an `Any` holds, under TensorFlow's name for its type.
struct AnyTypes : protobuf::TextFormat::Finder {
  const protobuf::Descriptor* FindAnyType(const protobuf::Message& /*message*/,
                                          const std::string& /*prefix*/,
                                          const std::string& name) const override {
    return name == "tensorflow.AssetFileDef" ? proto::AssetFileDef::descriptor()
                                             : proto::Skipped::descriptor();
  }
};

/// Counts up to the first fault, which the parser will report.
std::int64_t count_binary_nodes(protobuf::io::CodedInputStream& stream,
                                const protobuf::Descriptor* type) {
  using Wire = protobuf::internal::WireFormatLite;
  static const std::array holders = {
      proto::MetaGraphDef::descriptor(),      proto::GraphDef::descriptor(),
      proto::GraphDef::Library::descriptor(), proto::FunctionDef::descriptor(),
      onnx::proto::Graph::descriptor(),       onnx::proto::Function::descriptor()};
  std::int64_t count = 0;
  for (std::uint32_t tag = stream.ReadTag(); tag != 0; tag = stream.ReadTag()) {
    const auto* field = type->FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const bool is_delimited = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    const protobuf::Descriptor* inner = field && is_delimited ? field->message_type() : nullptr;
    if (inner == proto::NodeDef::descriptor() || inner == onnx::proto::Node::descriptor()) ++count;
    if (std::ranges::count(holders, inner) > 0) {
      const auto outer_limit = stream.ReadLengthAndPushLimit();
      count += count_binary_nodes(stream, inner);
      stream.PopLimit(outer_limit);
    } else if (!Wire::SkipField(&stream, tag)) {
      break;
    }
  }
  return count;
}

std::int64_t count_text_nodes(std::string_view text) {
  protobuf::io::ArrayInputStream stream(&text.front(), static_cast<int>(text.size()));
  FirstError ignored;
  protobuf::io::Tokenizer tokens(&stream, &ignored);
  tokens.set_comment_style(protobuf::io::Tokenizer::SH_COMMENT_STYLE);
  std::int64_t count = 0;
  while (tokens.Next()) {
    if (tokens.current().text == "node" || tokens.current().text == "node_def") ++count;
  }
  return count;
}

/// Returns to the system the pages that have been read.
class ConsumedBytes final : public protobuf::io::CopyingInputStream {
 public:
  explicit ConsumedBytes(std::span<char> bytes) : rest_(bytes), kept_(bytes.data()) {}

  int Read(void* to, int most) override {
    constexpr std::size_t kRun = 1 << 20;  // a multiple of any page's size
    const std::size_t count = std::min<std::size_t>(most, rest_.size());
    std::memcpy(to, rest_.data(), count);
    rest_ = rest_.subspan(count);
    void* run = kept_;
    if (std::size_t read = rest_.data() - kept_; std::align(kRun, kRun, run, read)) {
      madvise(run, kRun, MADV_DONTNEED);
      kept_ = static_cast<char*>(run) + kRun;
    }
    return static_cast<int>(count);
  }

 private:
  std::span<char> rest_;
  char* kept_;
};

void parse_binary(std::span<char> bytes, std::string_view kind, protobuf::Message& message) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  const auto size = static_cast<int>(bytes.size());
  protobuf::io::CodedInputStream stream(data, size);
  check_node_count(count_binary_nodes(stream, message.GetDescriptor()));
  ConsumedBytes consumed(bytes);
  protobuf::io::CopyingInputStreamAdaptor input(&consumed, 64 << 10);
  if (!message.ParseFromBoundedZeroCopyStream(&input, size))
    reject("not a binary {}: it is cut off, damaged or in another format", kind);
}

void parse_text(std::string_view text, std::string_view kind, protobuf::Message& message) {
  // Only a line feed ends a comment for protobuf, so one would hide the rest of this file.
  if (text.find('\n') == std::string_view::npos && text.find('\r') != std::string_view::npos) {
    std::string lines(text);
    std::ranges::replace(lines, '\r', '\n');
    return parse_text(lines, kind, message);
  }
  // Counting is slow, so it is only for a file that has room for too many.
  if (std::ssize(text) > kMaxFileNodes * std::ssize(std::string_view("node{}")))
    check_node_count(count_text_nodes(text));
  FirstError error;
  const AnyTypes any_types;
  protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(protobuf::io::CodedInputStream::GetDefaultRecursionLimit());
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&any_types);
  const auto size = static_cast<int>(text.size());
  protobuf::io::ArrayInputStream stream(text.data(), size);
  if (!parser.Parse(&stream, &message)) reject("not a text {}, or cut off: {}", kind, error.text);
}

void check_message_size(std::uintmax_t bytes, std::string_view kind) {
  if (!std::in_range<int>(bytes))
    fail(ErrorCode::kResourceExhausted, "the {} must be under 2 GiB", kind);
}

}  // namespace

std::string read_message_file(const std::filesystem::path& path, std::string_view kind) {
  std::error_code has_no_size;
  const std::uintmax_t size = file_size(path, has_no_size);
  if (!has_no_size) check_message_size(size, kind);
  return read_file(path);
}

void parse_message(std::string bytes, bool is_text, std::string_view kind,
                   protobuf::Message& message) {
  check_message_size(bytes.size(), kind);
#if GOOGLE_PROTOBUF_VERSION < 4022000
  const protobuf::LogSilencer silencer;  // it would complain on stderr of a bad URL in an `Any`
#endif
  is_text ? parse_text(utf8_text(bytes), kind, message) : parse_binary(bytes, kind, message);
}

}  // namespace headrace
