#include "datasets/state/archive.h"

#include <algorithm>

#include "core/fail.h"
#include "datasets/sources/list_source.h"
#include "ops/runtime/ragged.h"
#include "ops/runtime/sparse.h"

namespace headrace {
namespace {

constexpr std::size_t kWordBytes = sizeof(std::uint64_t);

[[noreturn]] void reject_archive() { fail(ErrorCode::kIo, "it is damaged or cut off"); }

enum HandleKind : std::uint8_t { kNoHandle, kSparsePart, kRaggedRows, kWindow };

}  // namespace

std::size_t Archive::agree_on_count(std::size_t count) {
  count = agree(count);
  if (is_loading() && count > rest_.size() / kWordBytes) reject_archive();
  return count;
}

void Archive::transfer_bytes(void* bytes, std::size_t count) {
  if (is_saving()) written_->append(static_cast<const char*>(bytes), count);
  if (!is_loading()) return;
  if (count > rest_.size()) reject_archive();
  std::ranges::copy(rest_.substr(0, count), static_cast<char*>(bytes));
  rest_.remove_prefix(count);
}

void Archive::transfer(std::string& text) {
  const std::size_t size = agree(text.size());
  if (is_loading() && size > rest_.size()) reject_archive();
  if (is_loading()) text.resize(size);
  transfer_bytes(text.data(), size);
}

void Archive::transfer(Tensor& tensor) {
  if (!is_saving() && !is_loading()) return;
  const std::string name = agree(std::string(tensor.has_value() ? to_string(tensor.dtype()) : ""));
  if (name.empty()) return tensor.clear();
  const auto dims = agree(std::vector(tensor.shape().begin(), tensor.shape().end()));
  if (is_loading()) {
    const std::optional<DType> dtype = parse_dtype(name);
    if (!dtype) reject_archive();
    const Tensor described = Tensor::view(*dtype, Shape(std::span(dims)), nullptr);
    const std::size_t least = std::min(size_of(*dtype), kWordBytes);
    if (static_cast<std::size_t>(described.size()) > rest_.size() / least) reject_archive();
    tensor = Tensor(*dtype, described.shape());
  }
  // Saving must not copy what is shared, and writes nothing through this.
  const auto elements = [&]<class T>(T* /*type*/) {
    return std::span(static_cast<T*>(const_cast<void*>(tensor.data())), tensor.size());
  };
  if (tensor.dtype() == DType::kString) {
    for (std::string& text : elements(static_cast<std::string*>(nullptr))) transfer(text);
  } else if (is_handle(tensor.dtype())) {
    // Each level takes stack, and a few bytes can ask for any number of them.
    constexpr int kMostHandleDepth = 100;
    if (++handle_depth_ > kMostHandleDepth) {
      if (is_loading()) reject_archive();
      fail(ErrorCode::kUnimplemented, "windows that are nested so deep cannot be stored");
    }
    for (Handle& handle : elements(static_cast<Handle*>(nullptr))) transfer_handle(handle);
    --handle_depth_;
  } else {
    const std::span bytes = elements(static_cast<std::uint8_t*>(nullptr));
    transfer_bytes(bytes.data(), tensor.byte_size());
    const auto is_no_bool = [](std::uint8_t byte) { return byte > 1; };
    if (is_loading() && tensor.dtype() == DType::kBool && std::ranges::any_of(bytes, is_no_bool))
      reject_archive();
  }
}

void Archive::transfer_handle(Handle& handle) {
  const Tensor* part = packed_tensor(handle);
  const Ragged* rows = packed_ragged(handle);
  const ListedElements* window = listed_elements(handle);
  if (handle && !part && !rows && !window)
    fail(ErrorCode::kUnimplemented, "a resource or a dataset cannot be stored");
  switch (agree<int>(part ? kSparsePart : rows ? kRaggedRows : window ? kWindow : kNoHandle)) {
    case kNoHandle:
      return;
    case kSparsePart: {
      auto packed = std::make_shared<PackedTensor>();
      packed->tensor = agree(part ? *part : Tensor());
      if (is_loading()) handle = std::move(packed);
      return;
    }
    case kRaggedRows: {
      Ragged ragged = rows ? *rows : Ragged();
      (*this)(ragged.splits, ragged.values);
      if (is_loading()) handle = pack_ragged(std::move(ragged));
      return;
    }
    case kWindow: {
      ListedElements listed = window ? *window : ListedElements();
      (*this)(listed.components, listed.width);
      if (is_loading())
        handle = listed_dataset(std::move(listed.components), listed.width).handle();
      return;
    }
    default:
      reject_archive();
  }
}

void Archive::transfer(std::exception_ptr& error) {
  if (!agree(error != nullptr)) {
    error = nullptr;
    return;
  }
  int code = static_cast<int>(ErrorCode::kResourceExhausted);
  std::string message;
  try {
    if (!is_loading()) std::rethrow_exception(error);
  } catch (const Error& caught) {
    code = static_cast<int>(caught.code());
    message = caught.what();
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  }
  (*this)(code, message);
  if (is_loading()) error = std::make_exception_ptr(Error(static_cast<ErrorCode>(code), message));
}

}  // namespace headrace
