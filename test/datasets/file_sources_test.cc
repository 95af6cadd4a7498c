#include <bit>
#include <random>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <headrace/datasets.h>

#include "datasets/dataset.h"
#include "datasets/sources/file_source.h"
#include "test/support/helpers.h"

namespace headrace {
namespace {

using Texts = std::vector<std::string>;
using testing::IsEmpty;
using testing::StartsWith;

/// One bit at a time, to share nothing with the reader.
std::string masked_crc_of(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 * 0x82F63B78U);
  }
  crc = std::rotr(~crc, 15) + 0xA282EAD8U;
  return {reinterpret_cast<const char*>(&crc), sizeof(crc)};
}

std::string tf_record_head(std::uint64_t length) {
  const std::string bytes(reinterpret_cast<const char*>(&length), sizeof(length));
  return bytes + masked_crc_of(bytes);
}

std::string tf_record_file(const Texts& records) {
  std::string bytes;
  for (const std::string& data : records)
    bytes += tf_record_head(data.size()) + data + masked_crc_of(data);
  return bytes;
}

std::string compressed_as(const std::string& type, std::string bytes) {
  if (type.empty()) return bytes;
  z_stream stream{};
  deflateInit2(&stream, 6, Z_DEFLATED, type == "GZIP" ? 31 : 15, 8, Z_DEFAULT_STRATEGY);
  std::string result(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(result.data());
  stream.avail_out = result.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  result.resize(stream.total_out);
  deflateEnd(&stream);
  return result;
}

Tensor text_scalar(const std::string& text) { return Tensor::scalar(text); }
Tensor count_scalar(std::int64_t count) { return Tensor::scalar(count); }

struct CsvOptions {
  std::vector<Tensor> defaults = {tensor("int32<0>[]"), text_scalar("none")};
  bool header = false;
  std::string delimiter = ",";
  bool quotes = true;
  std::vector<std::int64_t> select;
  std::vector<std::int64_t> exclude;
};

class FileSources : public testing::Test {
 protected:
  /// Named 0, 1 and so on.
  Tensor files(const Texts& contents) {
    Texts names;
    for (const std::string& bytes : contents)
      names.push_back(folder_.write(std::to_string(names.size()), bytes));
    return Tensor::of(names);
  }

  Tensor stream(const std::string& op, const Texts& contents, const std::string& type = "") {
    return run_op(op, {files(contents), text_scalar(type), count_scalar(INT64_MAX)});
  }
  Texts records(const Texts& contents, const std::string& type = "") {
    return outcomes(stream("TFRecordDataset", contents, type));
  }
  Texts lines(const Texts& contents, const std::string& type = "") {
    return outcomes(stream("TextLineDataset", contents, type));
  }
  Texts csv(const Texts& contents, const CsvOptions& options = {}) {
    std::vector inputs = {files(contents),
                          text_scalar(""),
                          count_scalar(1),
                          Tensor::scalar(options.header),
                          text_scalar(options.delimiter),
                          Tensor::scalar(options.quotes),
                          text_scalar("NA"),
                          Tensor::of(options.select)};
    inputs.insert(inputs.end(), options.defaults.begin(), options.defaults.end());
    inputs.push_back(Tensor::of(options.exclude));
    return outcomes(run_op("CSVDatasetV2", inputs));
  }

  /// Each element, or "!" and an error. They must be the same however they are asked for.
  Texts outcomes(const Tensor& dataset) {
    const std::unique_ptr<Iterator> iterator = dataset_of(dataset)->iterate();
    const Texts singly = read_all(*iterator, {0});
    for (const auto& sizes : {std::vector{100'000}, {2, 0, 3}}) {
      iterator->rewind();
      EXPECT_EQ(read_all(*iterator, sizes), singly);
    }
    return singly;
  }

  /// Takes blocks of the `sizes` in turn, where 0 stands for an element.
  Texts read_all(Iterator& iterator, const std::vector<int>& sizes) {
    Texts seen;
    Components parts;
    for (std::size_t call = 0;; ++call) {
      try {
        const int size = sizes[call % sizes.size()];
        const std::int64_t rows = size == 0 ? iterator.next(parts, cancellation_)
                                            : iterator.next_block(parts, size, cancellation_);
        if (rows == 0) return seen;
        for (std::int64_t row = 0; row < rows; ++row) seen.push_back(row_text(parts, row));
      } catch (const Error& error) {
        seen.push_back("!" + std::string(error.what()).substr((folder_ / "").size()));
      }
    }
  }

  static std::string row_text(const Components& parts, std::int64_t row) {
    Texts texts;
    for (const Tensor& part : parts) {
      texts.push_back(part.dtype() == DType::kString
                          ? part.values<std::string>()[row]
                          : std::to_string(part.values<std::int32_t>()[row]));
    }
    return fmt::to_string(fmt::join(texts, "|"));
  }

  ScratchFolder folder_;
  std::atomic<bool> cancelled_ = false;
  Cancellation cancellation_{cancelled_};
  const Texts sample_ = {"first", "", "the third is longer than the others"};
};

TEST_F(FileSources, ReadARecordThatTensorFlowWrote) {
  EXPECT_THAT(
      records({std::string(
          "\x03\x00\x00\x00\x00\x00\x00\x00\xb0\x99\x49\x0e\x61\x62\x63\x6e\x57\xf1\x21", 19)}),
      ElementsAre("abc"));
}

TEST_F(FileSources, ReadRecordsOfAnySizeAcrossBuffersFilesAndMembers) {
  std::mt19937 engine(1);
  Texts wanted;
  for (int i = 0; i < 400; ++i) {
    std::string& data = wanted.emplace_back(i == 200 ? 300'000 : engine() % 700, '\0');
    for (char& byte : data) byte = static_cast<char>(engine());
  }
  const std::string bytes = tf_record_file(wanted);
  wanted.emplace_back("last");
  for (const std::string type : {"", "GZIP", "ZLIB"}) {
    const std::string joined =
        compressed_as(type, bytes.substr(0, 1000)) + compressed_as(type, bytes.substr(1000));
    EXPECT_TRUE(records({joined, "", compressed_as(type, tf_record_file({"last"}))}, type) ==
                wanted)
        << type;
  }
}

TEST_F(FileSources, GiveTheOffsetOfEveryCutAndEveryFlippedByte) {
  const std::string whole = tf_record_file(sample_);
  const std::string next = tf_record_file({"next"});
  std::size_t start = 0;
  std::vector<testing::Matcher<std::string>> good;
  for (const std::string& data : sample_) {
    const auto then_error = [&](const std::string& cause) {
      auto wanted = good;
      wanted.emplace_back(StartsWith(fmt::format("!0: record at offset {}: {}", start, cause)));
      wanted.emplace_back("next");
      return testing::ElementsAreArray(wanted);
    };
    EXPECT_THAT(records({whole.substr(0, start)}), testing::ElementsAreArray(good));
    for (std::size_t at = start; at < start + data.size() + 16; ++at) {
      std::string flipped = whole;
      flipped[at] ^= 0x40;
      EXPECT_THAT(records({flipped, next}), then_error("it is corrupt"));
      if (at == start) continue;
      EXPECT_THAT(records({whole.substr(0, at), next}), then_error("it is cut off"));
    }
    start += data.size() + 16;
    good.emplace_back(data);
  }
}

TEST_F(FileSources, NoticeEveryCutAndFlippedByteOfACompressedFile) {
  for (const std::string type : {"GZIP", "ZLIB"}) {
    const std::string whole = compressed_as(type, tf_record_file(sample_));
    const auto expect_good_then_error = [&](Texts seen) {
      ASSERT_THAT(seen, Not(IsEmpty()));
      EXPECT_THAT(seen.back(), StartsWith("!0: record at offset"));
      seen.pop_back();
      ASSERT_LE(seen.size(), sample_.size());
      EXPECT_TRUE(std::equal(seen.begin(), seen.end(), sample_.begin()));
    };
    for (std::size_t at = 0; at < whole.size(); ++at) {
      SCOPED_TRACE(fmt::format("{} at {}", type, at));
      if (at > 0) expect_good_then_error(records({whole.substr(0, at)}, type));
      std::string flipped = whole;
      flipped[at] ^= 0x01;
      // Some bits, such as those of gzip's time stamp, have no bearing on the data.
      const Texts seen = records({flipped}, type);
      if (seen != sample_) expect_good_then_error(seen);
    }
    EXPECT_EQ(records({whole.substr(0, whole.size() - 1)}, type).size(), sample_.size() + 1);
  }
}

TEST_F(FileSources, DoNotTrustALength) {
  EXPECT_THAT(records({tf_record_head(UINT64_MAX - 8)}), ElementsAre(HasSubstr("limit of 1024")));
  EXPECT_THAT(records({tf_record_head(kMostRecordBytes) + "abc"}),
              ElementsAre(HasSubstr("ends after 15 of its")));
}

TEST_F(FileSources, NameAFileThatCannotBeReadAndGoOn) {
  const Texts names = {folder_ / "absent", folder_ / ".", folder_.write("a", "line")};
  EXPECT_THAT(
      outcomes(run_op("TextLineDataset", {Tensor::of(names), text_scalar(""), count_scalar(0)})),
      ElementsAre("!absent: cannot open the file: No such file or directory",
                  HasSubstr("Is a directory"), "line"));
  const std::string zipped = compressed_as("GZIP", tf_record_file(sample_));
  EXPECT_THAT(records({zipped}), ElementsAre(HasSubstr("'GZIP'")));
  EXPECT_THAT(lines({zipped}), ElementsAre(HasSubstr("'GZIP'")));
  EXPECT_THAT(lines({"plain"}, "GZIP"), ElementsAre(HasSubstr("is not GZIP")));
  const std::vector cut_short = {text_scalar(names[2] + '\0'), text_scalar(""), count_scalar(0)};
  EXPECT_THAT(error_of([&] { run_op("TextLineDataset", cut_short); }), HasSubstr("zero byte"));
  EXPECT_THAT(error_of([&] { lines({""}, "gzip"); }), HasSubstr("must be '', 'GZIP' or 'ZLIB'"));
}

TEST_F(FileSources, StartAtByteOffsets) {
  for (const std::string type : {"", "GZIP"}) {
    const std::string bytes = compressed_as(type, tf_record_file({"a", "b"}));
    EXPECT_THAT(
        outcomes(run_op("TFRecordDatasetV2", {files({bytes, bytes, bytes}), text_scalar(type),
                                              count_scalar(0), tensor("int64<3>[17,0,35]")})),
        ElementsAre("b", "a", "b", HasSubstr("ends before its byte offset")));
  }
}

TEST_F(FileSources, ReadFixedLengthRecordsBetweenHeaderAndFooter) {
  for (const std::string type : {"", "ZLIB"}) {
    Texts contents = {"Habcdef..", "H..", "Habcde..", "", "Hxyz.."};
    for (std::string& bytes : contents) bytes = compressed_as(type, bytes);
    EXPECT_THAT(outcomes(run_op("FixedLengthRecordDatasetV2",
                                {files(contents), count_scalar(1), count_scalar(3), count_scalar(2),
                                 count_scalar(0), text_scalar(type)})),
                ElementsAre("abc", "def", "abc", StartsWith("!2: record at offset 4"),
                            HasSubstr("within its header"), "xyz"));
  }
  EXPECT_THAT(error_of([&] {
                run_op("FixedLengthRecordDataset", {files({}), count_scalar(0), count_scalar(0),
                                                    count_scalar(0), count_scalar(0)});
              }),
              HasSubstr("record_bytes is 0"));
}

TEST_F(FileSources, ReadLinesAsPeopleSaveThem) {
  for (const char* text : {"a\n\nb c\n", "a\r\n\r\nb c\r\n", "a\n\nb c", "\uFEFFa\n\nb c\r"})
    EXPECT_THAT(lines({text}), ElementsAre("a", "", "b c")) << text;
  const std::string wide(200'000, 'x');
  EXPECT_TRUE(lines({compressed_as("GZIP", wide + "\na\rb\n")}, "GZIP") == (Texts{wide, "ab"}));
  EXPECT_THAT(lines({{"\xFF\xFEx\0", 4}, "a\rb\r", "", "z"}),
              ElementsAre(HasSubstr("UTF-16"), HasSubstr("carriage return alone"), "z"));
}

TEST_F(FileSources, LimitALineThatNeverEnds) {
  const std::string endless = "\"" + std::string(kMostLineBytes, 'x');
  EXPECT_THAT(read_all(*dataset_of(stream("TextLineDataset", {"a\n" + endless}))->iterate(), {9}),
              ElementsAre("a", StartsWith("!0: line 2: it does not end within the limit")));
}

TEST_F(FileSources, ReadCsvAsPeopleSaveIt) {
  for (const char* text : {"1,a\n2,\n", "1,a\r\n2,NA\r\n", "1,a\r2,\r", "1,a\n2,",
                           "\uFEFF1,a\n2,\n", "\"1\",\"a\"\n 2 ,\"\"", "1,a\r\n2,\r\n\r\n\r\n"})
    EXPECT_THAT(csv({text}), ElementsAre("1|a", "2|none")) << text;
  EXPECT_THAT(
      csv({"n;\"s\nt\"\n1;\"a;\"\"b\"\"\r\nc\"\n", "n;s"}, {.header = true, .delimiter = ";"}),
      ElementsAre("1|a;\"b\"\r\nc"));
  EXPECT_THAT(csv({"1,\"a\n"}, {.quotes = false}), ElementsAre("1|\"a"));
  EXPECT_THAT(csv({"a\n\nb\n"}, {.defaults = {text_scalar("none")}}),
              ElementsAre("a", "none", "b"));
  EXPECT_THAT(csv({"x,1,y,a,z\nx,2,y,b\nx,3,y"}, {.select = {1, 3}}),
              ElementsAre("1|a", "2|b", HasSubstr("expected 4 fields, but found 3")));
  EXPECT_THAT(csv({"x,1,a,z\nx,2,b\nx,3,c,z,z"}, {.exclude = {0, 3}}),
              ElementsAre("1|a", "2|b", HasSubstr("expected 4 fields, but found 5")));
}

TEST_F(FileSources, GiveTheLineAndCauseOfABadCsvRecordAndGoOn) {
  EXPECT_THAT(
      csv({"1,\"a\nb\"\nx,a\n,a\n\n2;a\n3,a,b\n4,a\"\n5,\"a\"b\"\n6,ok\n7,\"a\n8,b\n", "9,z"}),
      ElementsAre("1|a\nb", "!0: line 3: field 0 is 'x', which is not a valid int32",
                  "!0: line 4: field 0 is missing, and has no default",
                  StartsWith("!0: line 5: the line is blank"),
                  AllOf(StartsWith("!0: line 6"), HasSubstr("field_delim be ';'")),
                  StartsWith("!0: line 7: expected 2 fields, but found 3"),
                  "!0: line 8: field 1 has a quote in it, but is not quoted",
                  "!0: line 9: field 1 has a quote in it that is not doubled", "6|ok",
                  "!0: line 11: field 1 has no closing quote", "9|z"));
  EXPECT_THAT(csv({""}, {.header = true}), ElementsAre(HasSubstr("a header is expected")));
}

TEST_F(FileSources, ReadCsvWhereverTheBufferEnds) {
  const std::string tricky = "2,\"a\"\"\r\nb\"\r\n3,c\r\n";
  for (std::size_t shift = 0; shift <= tricky.size() + 2; ++shift) {
    const std::string filler((64 << 10) - 2 - shift, 'x');
    EXPECT_TRUE(csv({fmt::format("1,{}\r\n{}", filler, tricky)}) ==
                (Texts{"1|" + filler, "2|a\"\r\nb", "3|c"}))
        << shift;
  }
}

TEST_F(FileSources, ReuseTheirMemoryAndKeepBlocksSmall) {
  const std::string bytes = tf_record_file(Texts(1500, std::string(1000, 'x')));
  const auto iterator = dataset_of(stream("TFRecordDataset", {bytes}))->iterate();
  Components block;
  const std::int64_t rows = iterator->next_block(block, 1 << 20, cancellation_);
  EXPECT_NEAR(rows * 1000, kMostBlockBytes, 5000);
  EXPECT_EQ(count_allocations([&] { iterator->next_block(block, 1 << 20, cancellation_); }), 0);
  iterator->next(block, cancellation_);
  EXPECT_EQ(count_allocations([&] { iterator->next(block, cancellation_); }), 0);
}

TEST_F(FileSources, CanBeCancelledAtEveryByteOfAPipeAndGoOn) {
  const std::string pipe = folder_ / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRWXU), 0);
  const Tensor name = text_scalar(pipe);
  const Tensor two = count_scalar(2);
  const Tensor none = text_scalar("");
  const std::vector<std::pair<Tensor, std::string>> cases = {
      {run_op("TextLineDataset", {name, none, two}), "\uFEFFab\r\ncd"},
      {run_op("TFRecordDataset", {name, text_scalar("GZIP"), two}),
       compressed_as("GZIP", tf_record_file({"ab", "cd"}))},
      {run_op("FixedLengthRecordDataset", {name, two, two, two, two}), "HHabcdFF"},
      {run_op("CSVDataset",
              {name, none, two, Tensor::scalar(true), text_scalar(","), Tensor::scalar(true), none,
               tensor("int64<0>[]"), tensor("string<0>[]")}),
       "\uFEFFhead\r\n\"ab\"\r\ncd\n\n"}};
  for (const auto& [dataset, bytes] : cases) {
    DatasetIterator iterator(dataset);
    Texts seen;
    const auto read_what_has_come = [&](const std::function<bool()>& should_cancel) {
      for (Components element; iterator.next(element, should_cancel);)
        seen.push_back(row_text(element, 0));
    };
    const auto read_until_it_waits = [&] {
      error_of([&] { read_what_has_come([] { return true; }); }, ErrorCode::kCancelled);
    };
    read_until_it_waits();  // for a writer
    const int writer = open(pipe.c_str(), O_WRONLY | O_NONBLOCK);
    for (const char& byte : bytes) {
      ASSERT_EQ(write(writer, &byte, 1), 1);
      read_until_it_waits();
    }
    close(writer);
    read_what_has_come({});
    EXPECT_THAT(seen, ElementsAre("ab", "cd")) << bytes;
  }
}

TEST_F(FileSources, RefuseAHugeFileBeforeReadingIt) {
  const std::string huge = folder_.write("huge", "");
  std::filesystem::resize_file(huge, kMostRecordBytes + 1);
  EXPECT_THAT(
      error_of([&] { run_op("ReadFile", {text_scalar(huge)}); }, ErrorCode::kResourceExhausted),
      HasSubstr("larger than the limit of 1024 MiB"));
}

TEST_F(FileSources, AreListedAndReadWhole) {
  std::filesystem::create_directory(folder_ / "d");
  for (const char* name : {"b.csv", ".a.csv", "c.txt", "d/e.csv"}) folder_.write(name, name);
  const Texts patterns = {folder_ / "*/*.csv", folder_ / "*.csv", folder_ / "none/*"};
  EXPECT_EQ(run_op("MatchingFiles", {Tensor::of(patterns)}),
            Tensor::of(Texts{folder_ / ".a.csv", folder_ / "b.csv", folder_ / "d/e.csv"}));
  for (const char* op : {"MatchingFiles", "ReadFile"}) {
    const Tensor name = text_scalar(folder_ / "b.csv" + '\0');
    EXPECT_THAT(error_of([&] { run_op(op, {name}); }), HasSubstr("zero byte"));
  }
  const std::string big(200'000, '\0');
  EXPECT_TRUE(run_op("ReadFile", {text_scalar(folder_.write("big", big))}) == text_scalar(big));
  EXPECT_THAT(error_of([&] { run_op("ReadFile", {text_scalar(folder_ / "absent")}); },
                       ErrorCode::kNotFound),
              HasSubstr(folder_ / "absent"));
}

}  // namespace
}  // namespace headrace
