#include "formats/onnx/external_data.h"

#include <algorithm>
#include <charconv>

#include "formats/files/file_errors.h"
#include "formats/files/files.h"
#include "formats/files/overwrites.h"

namespace headrace::onnx {
namespace {

struct Extent {
  std::string location;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length;
};

std::uint64_t byte_count(const proto::Pair& entry) {
  const std::string& text = entry.value();
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    reject("the {} of its external data, '{}', is no number of bytes", entry.key(), text);
  return number;
}

Extent extent_of(const proto::Tensor& message) {
  Extent extent;
  for (const proto::Pair& entry : message.external_data()) {
    if (entry.key() == "location") extent.location = entry.value();
    if (entry.key() == "offset") extent.offset = byte_count(entry);
    if (entry.key() == "length") extent.length = byte_count(entry);
  }
  if (extent.location.empty() || extent.location.find('\0') != std::string::npos)
    reject("its external data names no file");
  return extent;
}

bool lies_inside(const std::filesystem::path& file, const std::filesystem::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

std::filesystem::path ExternalData::resolve(const std::string& location) const {
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..")
    reject("it must lie inside the model's folder");
  const std::filesystem::path folder = canonical(absolute(model_).parent_path());
  std::error_code error;
  std::filesystem::path file = canonical(folder / relative, error);
  if (error) fail_to("read", error);
  // In a download cache, the model and its data are both links into one folder of files.
  if (!lies_inside(file, folder) && file.parent_path() != canonical(model_).parent_path())
    reject("it is a link that leads out of the model's folder");
  if (!is_regular_file(file)) reject("it is not a regular file");
  return file;
}

Tensor ExternalData::read(const proto::Tensor& message, DType dtype, const Shape& shape) {
  const Extent extent = extent_of(message);
  try {
    if (model_.empty()) reject("load the model by its path, so that this file can be found");
    const std::filesystem::path path = resolve(extent.location);
    note_weights_file(model_, path);
    const std::uint64_t size = file_size(path);
    const auto count = static_cast<std::uint64_t>(shape.num_elements());
    if (extent.offset > size || count > (size - extent.offset) / size_of(dtype)) {
      reject("it has {} bytes, too few for {}{} at offset {}", size, to_string(dtype),
             to_string(shape), extent.offset);
    }
    const std::uint64_t bytes = count * size_of(dtype);
    if (extent.length.value_or(bytes) != bytes)
      reject("{}{} takes {} bytes, but its length is given as {}", to_string(dtype),
             to_string(shape), bytes, *extent.length);
    if (const std::uint64_t total = bytes_read_[path] += bytes; total > size)
      allowance_.spend_bytes(static_cast<std::int64_t>(std::min(bytes, total - size)));
    Tensor tensor(dtype, shape);
    const OpenFile file(std::fopen(path.c_str(), "re"));
    if (!file || fseeko(file.get(), static_cast<off_t>(extent.offset), SEEK_SET) != 0)
      fail_to("read", last_error());
    if (std::fread(tensor.mutable_data(), 1, bytes, file.get()) != bytes)
      fail(ErrorCode::kIo, "it could not be read to the end of the tensor");
    return tensor;
  } catch (...) {
    rethrow_in(fmt::format("external data '{}'", extent.location));
  }
}

}  // namespace headrace::onnx
