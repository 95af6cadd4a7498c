#include <random>

#include <fmt/format.h>

#include "test/support/helpers.h"

// What the recorded cases leave out: messages, large batches and refusals.
namespace headrace {
namespace {

std::string delimited_field(int number, const std::string& payload) {
  return fmt::format("{:c}{:c}{}", number << 3 | 2, static_cast<int>(payload.size()), payload);
}

/// An Example with one list of small integers, each given as a byte.
std::string int_example(const std::string& key, const std::string& values) {
  const std::string feature = delimited_field(3, delimited_field(1, values));
  return delimited_field(1,
                         delimited_field(1, delimited_field(1, key) + delimited_field(2, feature)));
}

Tensor parse_feature_a(const Tensor& records, const Shape& shape, const Tensor& fallback) {
  return run_op(
      "ParseSingleExample", {records, fallback},
      {{"dense_keys", std::vector<std::string>{"a"}}, {"dense_shapes", std::vector{shape}}}, 4);
}

TEST(Parsing, PadsALargeBatchOfAnyRankToItsLongestRow) {
  std::vector<std::string> records;
  std::vector<std::int64_t> wanted;
  for (int i = 0; i < 6000; ++i) {
    const int length = i == 5000 ? 3 : i % 3;
    records.push_back(int_example("a", std::string(length, static_cast<char>(i % 100))));
    for (int j = 0; j < 3; ++j) wanted.push_back(j < length ? i % 100 : -1);
  }
  EXPECT_EQ(parse_feature_a(Tensor::of({2, 3000}, records), {kUnknownDim}, tensor("int64<>[-1]")),
            Tensor::of({2, 3000, 3}, wanted));
}

TEST(Parsing, NamesTheFirstBadRecordWhateverTheThreads) {
  std::vector<std::string> records(20'000, int_example("a", "\1"));
  std::fill(records.begin() + 9990, records.end(), int_example("b", "\1"));
  EXPECT_THAT(error_of([&] { parse_feature_a(Tensor::of(records), {}, tensor("int64<0>[]")); }),
              HasSubstr("example 9990: feature 'a': it is missing, and has no default"));
  std::vector<std::string> lines(20'000, "1");
  std::fill(lines.begin() + 9990, lines.end(), "x");
  EXPECT_THAT(error_of([&] { run_op("DecodeCSV", {Tensor::of(lines), Tensor::scalar(0)}, {}, 4); }),
              HasSubstr("record 9990: field 0 is 'x', which is not a valid int32"));
}

TEST(Parsing, RejectsEveryCutOfAnExample) {
  const std::string whole = int_example("a", "\1\2");
  for (std::size_t size = 1; size < whole.size(); ++size) {
    const Tensor cut = Tensor::scalar(whole.substr(0, size));
    EXPECT_THAT(error_of([&] { parse_feature_a(cut, {2}, tensor("int64<2>[0]")); }),
                HasSubstr("not a valid serialized Example"));
  }
}

TEST(Parsing, NamesTheRecordAndTheStepOfABadFeatureList) {
  const std::string steps = delimited_field(1, delimited_field(3, delimited_field(1, "\1"))) +
                            delimited_field(1, delimited_field(3, ""));
  const std::string record =
      delimited_field(2, delimited_field(1, delimited_field(1, "a") + delimited_field(2, steps)));
  const std::vector<std::string> none;
  const std::vector<std::string> keys = {"a"};
  const Attrs attrs = {{"feature_list_dense_missing_assumed_empty", keys},
                       {"context_sparse_keys", none},
                       {"context_dense_keys", none},
                       {"feature_list_sparse_keys", none},
                       {"feature_list_dense_keys", keys},
                       {"Nfeature_list_dense", 1},
                       {"feature_list_dense_types", std::vector{DType::kInt64}},
                       {"feature_list_dense_shapes", std::vector{Shape()}}};
  const Tensor records = Tensor::of<std::string>({"", record});
  EXPECT_THAT(error_of([&] { run_op("ParseSequenceExample", {records, Tensor::of(none)}, attrs); }),
              HasSubstr("example 1: feature list 'a': step 1: it has 0 values"));
}

TEST(Parsing, RefusesASmallRecordThatStandsForAHugeTensor) {
  const std::string shape = delimited_field(2, delimited_field(2, "\x08\x80\x80\x80\x80\x04"));
  const auto parse_floats = [&] {
    run_op("ParseTensor", {Tensor::scalar("\x08\x01" + shape)}, {{"out_type", DType::kFloat32}});
  };
  EXPECT_THAT(error_of(parse_floats, ErrorCode::kResourceExhausted), HasSubstr("[1073741824]"));
}

TEST(Parsing, RoundsDecimalsAsTheCLibraryDoes) {
  std::mt19937_64 engine(1);
  std::vector<std::string> texts;
  std::vector<float> floats;
  std::vector<double> doubles;
  for (int i = 0; i < 20'000; ++i) {
    std::string text = std::to_string(engine() >> (20 + engine() % 44));
    text.insert(engine() % (text.size() + 1), ".");
    texts.push_back(i % 2 == 0 ? text : "-" + text);
    floats.push_back(std::stof(texts.back()));
    doubles.push_back(std::stod(texts.back()));
  }
  EXPECT_EQ(run_op("StringToNumber", {Tensor::of(texts)}), Tensor::of(floats));
  EXPECT_EQ(run_op("StringToNumber", {Tensor::of(texts)}, {{"out_type", DType::kFloat64}}),
            Tensor::of(doubles));
}

}  // namespace
}  // namespace headrace
