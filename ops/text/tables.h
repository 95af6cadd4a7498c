#pragma once

#include <headrace/node.h>

// What the graph says of lookup tables.
namespace headrace {

/// On a lookup or a size: its table is immutable and has been filled, so the node has no effect and
/// gives the same whenever it runs. The kernel refuses a mutable table.
inline constexpr const char* kFixedTableAttr = "_fixed_table";

/// Whether the node gives a table that has a name in its session.
inline bool is_named_table(const Node& node) {
  return node.def->defaults.contains("use_node_name_sharing");
}

/// Whether it gives a table that is filled once and never changes.
inline bool is_immutable_table(const Node& node) {
  return node.op == "HashTable" || node.op == "HashTableV2" || node.op == "AnonymousHashTable";
}

inline bool imports_table(const Node& node) {
  return node.op == "LookupTableImport" || node.op == "LookupTableImportV2";
}

/// Whether the node gives its contents to the table that is its first input.
inline bool fills_table(const Node& node) {
  return !node.has(kUnknownOp) && (imports_table(node) || node.op.starts_with("InitializeTable"));
}

/// Whether it is one of the nodes that can have `kFixedTableAttr`.
inline bool reads_table(const Node& node) {
  return node.op == "LookupTableFindV2" || node.op == "LookupTableSizeV2";
}

inline bool reads_fixed_table(const Node& node) {
  return reads_table(node) && node.attrs.contains(kFixedTableAttr);
}

}  // namespace headrace
