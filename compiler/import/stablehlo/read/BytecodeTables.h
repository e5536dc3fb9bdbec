// The tables that the ops in MLIR's bytecode refer to by number, for the builtin dialect,
// VHLO, StableHLO, CHLO, Shardy and `quant`.
#pragma once

#include "compiler/base/MappedFile.h"
#include "compiler/import/stablehlo/read/ByteReader.h"
#include "compiler/import/stablehlo/read/CopyBudget.h"

namespace tensmith::program {

/// Entries are decoded when asked for, so those that no op needs may be of any dialect.
class BytecodeTables {
public:
  explicit BytecodeTables(const MappedFile &bytecode);

  bool hasDialect(std::string_view name) const { return std::ranges::count(dialects, name) > 0; }
  /// With its dialect.
  const std::string &opName(uint64_t index) const { return checkedAt(opNames, index); }
  std::string_view properties(uint64_t index) const { return checkedAt(propertyBlobs, index); }
  const Type &type(uint64_t index);
  const Attribute &attribute(uint64_t index);
  /// The outermost name in a location. May be empty.
  std::string nameOfLocation(uint64_t index);

  std::string_view ops;

private:
  template <typename Decoded>
  struct Entry {
    std::string_view dialect, bytes;
    std::optional<Decoded> decoded;
    /// What a copy takes from the budget.
    size_t cost = 0;
  };
  template <typename Decoded>
  const Decoded &use(Entry<Decoded> &entry);
  Type decode(const Entry<Type> &entry);
  Attribute decode(const Entry<Attribute> &entry);

  void readStrings(ByteReader section);
  void readDialects(ByteReader section);
  void readEntries(ByteReader offsets, ByteReader data);
  void readResources(ByteReader offsets, ByteReader data);

  Type vhloType(ByteReader in);
  Type builtinType(ByteReader in);
  Type tensorType(ByteReader in);
  Type tupleType(ByteReader in);
  Type complexType(ByteReader in);
  Type quantDialectType(ByteReader in);
  Type quantizedType(ByteReader in, bool perAxis);
  Attribute vhloAttribute(ByteReader in);
  Attribute builtinAttribute(ByteReader in);
  Attribute shardyAttribute(ByteReader in);
  Attribute array(ByteReader in);
  Attribute list(ByteReader in);
  Attribute dictionary(ByteReader in);
  Attribute number(ByteReader in);
  Attribute elements(ByteReader in);
  Attribute resource(ByteReader in);
  Attribute sparse(ByteReader in);

  std::shared_ptr<const void> owner;
  CopyBudget budget;
  std::vector<std::string_view> strings, dialects, propertyBlobs;
  std::vector<std::string> opNames;
  /// The name and the contents of each.
  std::vector<std::pair<std::string_view, std::string_view>> resources;
  std::vector<Entry<Attribute>> attributes;
  std::vector<Entry<Type>> types;
  int depth = 0;
};

} // namespace tensmith::program
