// ParseExample and its kin, on any bytes, and against protobuf on those that it can read. The
// parsers of SequenceExamples and tensors get the same bytes.
#include <fmt/format.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/text_format.h>

#include "ops/cpu/data/tensor_wire.h"
#include "test/fuzz/frame/file_datasets.h"

namespace headrace {
namespace {

using google::protobuf::Message;

/// The map is a list of entries here, to keep their order and those with the same key.
constexpr const char* kExampleProto = R"(name: "example.proto" syntax: "proto3"
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
message_type { name: "Features"
  field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_BYTES }
  field { name: "value" number: 2 type_name: "Feature" } }
message_type { name: "Feature" oneof_decl { name: "kind" }
  field { name: "bytes_list" number: 1 type_name: "Bytes" oneof_index: 0 }
  field { name: "float_list" number: 2 type_name: "Floats" oneof_index: 0 }
  field { name: "int64_list" number: 3 type_name: "Ints" oneof_index: 0 } }
message_type { name: "Bytes" field { name: "v" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "v" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Ints" field { name: "v" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } })";

std::unique_ptr<Message> new_example() {
  static google::protobuf::DescriptorPool pool;
  static google::protobuf::DynamicMessageFactory factory;
  static const Message* const prototype = [] {
    google::protobuf::FileDescriptorProto file;
    require(google::protobuf::TextFormat::ParseFromString(kExampleProto, &file), "it is a schema");
    return factory.GetPrototype(pool.BuildFile(file)->message_type(0));
  }();
  return std::unique_ptr<Message>(prototype->New());
}

const Message& part_of(const Message& message, int index) {
  return message.GetReflection()->GetMessage(message, message.GetDescriptor()->field(index));
}

template <class T>
Tensor values_in(const Message& list) {
  const auto values =
      list.GetReflection()->GetRepeatedFieldRef<T>(list, list.GetDescriptor()->field(0));
  std::vector<T> copies(values.size());
  for (int i = 0; i < values.size(); ++i) copies[i] = values.Get(i);
  return Tensor::of(copies);
}

/// The last list under the key "a", or no value.
Tensor feature_a(const Message& example) {
  const Message& features = part_of(example, 0);
  const auto* entries = features.GetDescriptor()->field(0);
  for (int i = features.GetReflection()->FieldSize(features, entries) - 1; i >= 0; --i) {
    const Message& entry = features.GetReflection()->GetRepeatedMessage(features, entries, i);
    const Message& feature = part_of(entry, 1);
    const auto* kind = feature.GetReflection()->GetOneofFieldDescriptor(
        feature, feature.GetDescriptor()->oneof_decl(0));
    if (!kind || entry.GetReflection()->GetString(entry, entry.GetDescriptor()->field(0)) != "a")
      continue;
    const Message& list = part_of(feature, kind->index());
    if (kind->index() == 0) return values_in<std::string>(list);
    return kind->index() == 1 ? values_in<float>(list) : values_in<std::int64_t>(list);
  }
  return {};
}

struct Parser {
  DType dtype;
  Callable of_any_length;
  Callable of_pairs;   // in a batch, beside another feature
  Callable of_sparse;  // these give the feature's values
  Callable of_ragged;
  Callable of_sequences;
};

Parser parser_of(DType dtype, const char* value) {
  const std::string inputs = fmt::format(R"(
x = Placeholder() dtype=string
a = Const() value=string<1>["a"]
b = Const() value=string<1>["b"]
c = Const() value=string<1>["c"]
yes = Const() value=bool<1>[true]
none = Const() value=string<0>[]
keys = Const() value=string<2>["a","a longer key"]
one = Const() value={0}<>[{1}]
two = Const() value={0}<2>[{1},{1}]
)",
                                         to_string(dtype), value);
  const auto parser = [&](const std::string& nodes) {
    return callable_of(inputs + fmt::format(fmt::runtime(nodes), to_string(dtype)), {"x"});
  };
  return {
      dtype,
      parser(R"(y = ParseSingleExample(x, one) dense_keys=["a"] dense_shapes=[<?>])"),
      parser("y = ParseExampleV2(x, none, none, keys, none, two, one) dense_shapes=[<2>,<?,2>]"),
      parser("p = ParseExampleV2(x, none, a, none, none) dense_shapes=[] num_sparse=1 "
             "sparse_types=[{}]\ny = Identity(p:1)"),
      parser("y = ParseExampleV2(x, none, none, none, a) dense_shapes=[] ragged_value_types=[{}] "
             "ragged_split_types=[int32]"),
      parser("y = ParseSequenceExampleV2(x, none, a, none, none, a, b, c, yes) Ncontext_sparse=1 "
             "context_sparse_types=[{0}] Nfeature_list_sparse=1 feature_list_sparse_types=[{0}] "
             "Nfeature_list_dense=1 feature_list_dense_types=[{0}] feature_list_dense_shapes=[<2>] "
             "feature_list_ragged_value_types=[{0}] feature_list_ragged_split_types=[int64]")};
}

/// The second byte of a serialized tensor is usually its dtype.
void check_tensor(const std::string& bytes) {
  const auto dtype = static_cast<DType>(bytes.size() > 1 ? bytes[1] : 0);
  Tensor parsed;
  if (!is_accepted([&] { parsed = cpu::parse_tensor(bytes, dtype); })) return;
  for (const auto form : {cpu::StringForm::kListed, cpu::StringForm::kPacked}) {
    const std::string written = cpu::serialize_tensor(parsed, form);
    require(cpu::serialize_tensor(cpu::parse_tensor(written, dtype), form) == written,
            "a tensor is read as it was written");
  }
}

void check_example(const std::string& bytes) {
  static const std::array kParsers = {parser_of(DType::kString, "\"\""),
                                      parser_of(DType::kFloat32, "0"),
                                      parser_of(DType::kInt64, "0")};
  const Tensor batch = Tensor::of<std::string>({bytes, "", bytes.substr(bytes.size() / 2)});
  for (const Parser& parser : kParsers) {
    for (const Callable* callable : {&parser.of_any_length, &parser.of_pairs, &parser.of_sparse,
                                     &parser.of_ragged, &parser.of_sequences}) {
      is_accepted([&] { (*callable)({Tensor::scalar(bytes)}); });
      is_accepted([&] { (*callable)({batch}); });
    }
  }
  // As TensorFlow's parser does, ours refuses unknown fields and does not merge repeated messages.
  const std::unique_ptr<Message> example = new_example();
  if (!example->ParseFromString(bytes)) return;
  example->DiscardUnknownFields();
  const Tensor written = Tensor::scalar(example->SerializeAsString());
  const Tensor wanted = feature_a(*example);
  for (const Parser& parser : kParsers) {
    for (const Callable* callable : {&parser.of_any_length, &parser.of_sparse, &parser.of_ragged}) {
      Tensor got;
      const bool is_parsed = is_accepted([&] { got = (*callable)({written})[0]; });
      if (!wanted.has_value()) {
        require(is_parsed && got.size() == 0, "a missing feature is empty");
      } else {
        require(wanted.dtype() == parser.dtype ? got == wanted : !is_parsed,
                "it agrees with protobuf");
      }
    }
  }
}

}  // namespace
}  // namespace headrace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(headrace::as_text(data, size));
  headrace::check_example(bytes);
  headrace::check_tensor(bytes);
  return 0;
}
