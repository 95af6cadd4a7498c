#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

/// Pure like any dataset: only its iterators open the files.
OpDef file_dataset(std::string name, const std::string& inputs) {
  return OpDef(std::move(name), "filenames: string, " + inputs + " -> handle: variant")
      .shape(scalar_shape);
}

}  // namespace

void add_file_ops(OpRegistry& ops) {
  const std::string stream = "compression_type: string, buffer_size: int64";
  ops.add(file_dataset("TextLineDataset", stream));
  ops.add(file_dataset("TFRecordDataset", stream));
  ops.add(file_dataset("TFRecordDatasetV2", stream + ", byte_offsets: int64"));

  const std::string fixed =
      "header_bytes: int64, record_bytes: int64, footer_bytes: int64, buffer_size: int64";
  ops.add(file_dataset("FixedLengthRecordDataset", fixed));
  ops.add(file_dataset("FixedLengthRecordDatasetV2", fixed + ", compression_type: string"));

  const std::string csv = stream +
                          ", header: bool, field_delim: string, use_quote_delim: bool, "
                          "na_value: string, select_cols: int64, record_defaults: *output_types";
  for (const char* name : {"CSVDataset", "ExperimentalCSVDataset"})
    ops.add(file_dataset(name, csv));
  ops.add(file_dataset("CSVDatasetV2", csv + ", exclude_cols: int64"));

  // Stateful here, though not in TensorFlow: files change between runs. Unbounded, as a file may be
  // a pipe; loading a SavedModel relies on that to open none.
  constexpr unsigned kReadsFiles = kStateful | kUnbounded;
  ops.add(
      OpDef("ReadFile", "filename: string -> contents: string", kReadsFiles).shape(scalar_shape));
  ops.add(OpDef("MatchingFiles", "pattern: string -> filenames: string", kReadsFiles)
              .shape([](const Node& /*node*/) { return Shape::of_rank(1); }));
}

}  // namespace headrace
