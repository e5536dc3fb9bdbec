// The ops in bytecode. In a portable artifact, VHLO's `name_v1`, `name_v2`, ... all become
// StableHLO's `name`.
#include "compiler/import/stablehlo/read/ReadBytecode.h"

#include "compiler/import/stablehlo/read/AttributeParser.h"
#include "compiler/import/stablehlo/read/BytecodeTables.h"
#include "compiler/import/stablehlo/read/Properties.h"

#include "llvm/ADT/StringExtras.h"

namespace tensmith::program {
namespace {

constexpr std::string_view kMagic = "ML\xefR";

/// Which parts an op has.
enum Part : uint8_t {
  HasAttributes = 1,
  HasResults = 2,
  HasOperands = 4,
  HasSuccessors = 8,
  HasRegions = 16,
  HasUseOrders = 32,
  HasProperties = 64,
};

class OpReader {
public:
  explicit OpReader(const MappedFile &bytecode) : tables(bytecode) {}

  Program program() {
    ByteReader in{tables.ops};
    Scope scope;
    Program result;
    for (Op &op : block(in, scope, 0).ops)
      result.add(std::move(op));
    return result;
  }

private:
  /// The values that operands can number: those of the enclosing regions, up to an isolated one.
  using Scope = std::vector<ValueId>;

  static void skipUseOrders(ByteReader &in, size_t valueCount) {
    for (size_t lists = valueCount > 1 ? in.count() : 1; lists > 0; --lists) {
      if (valueCount > 1)
        in.number();
      for (uint64_t uses = in.numberAndFlag().first; uses > 0; --uses)
        in.number();
    }
  }

  Region region(ByteReader &in, Scope &scope) {
    Nesting nesting(depth);
    size_t blockCount = in.count();
    if (blockCount == 0)
      return {};
    if (blockCount > 1)
      fail("a region with several blocks is not supported");
    size_t outerCount = scope.size();
    for (size_t count = in.count(); count > 0; --count)
      scope.push_back(nextId++);
    Region result = block(in, scope, outerCount);
    scope.resize(outerCount);
    return result;
  }

  /// Its values are `scope[next]` and on.
  Region block(ByteReader &in, Scope &scope, size_t next) {
    Region result;
    auto [opCount, hasArguments] = in.numberAndFlag();
    if (hasArguments) {
      for (size_t count = in.count(); count > 0; --count) {
        auto [type, hasLocation] = in.numberAndFlag();
        result.arguments.push_back({checkedAt(scope, next++), tables.type(type),
                                    hasLocation ? tables.nameOfLocation(in.number()) : ""});
      }
      if (in.byte())
        skipUseOrders(in, result.arguments.size());
    }
    for (; opCount > 0; --opCount)
      result.ops.push_back(operation(in, scope, next));
    return result;
  }

  Op operation(ByteReader &in, Scope &scope, size_t &next) {
    Op op{tables.opName(in.number())};
    uint8_t parts = in.byte();
    if (std::string origin = tables.nameOfLocation(in.number()); !origin.empty())
      op.place = fmt::format(": node {:?}", origin);
    if (parts & HasAttributes)
      if (const auto *entries = tables.attribute(in.number()).as<Attributes>())
        op.attributes = *entries;
    ByteReader properties{parts & HasProperties ? tables.properties(in.number()) : ""};
    if (op.name.starts_with("vhlo."))
      adoptPortable(op, properties);
    else if (parts & HasProperties)
      adoptPlain(op, properties);
    for (size_t count = parts & HasResults ? in.count() : 0; count > 0; --count)
      op.results.push_back({checkedAt(scope, next++), tables.type(in.number())});
    for (size_t count = parts & HasOperands ? in.count() : 0; count > 0; --count)
      op.operands.push_back(checkedAt(scope, in.number()));
    if (parts & HasSuccessors)
      fail("{} is not supported", op.name);
    if (parts & HasUseOrders)
      skipUseOrders(in, op.results.size());
    if (parts & HasRegions) {
      auto [count, isIsolated] = in.numberAndFlag();
      ByteReader section{isIsolated ? in.section().second : ""};
      Scope isolated;
      for (; count > 0; --count)
        op.regions.push_back(isIsolated ? region(section, isolated) : region(in, scope));
    }
    return op;
  }

  void adoptPortable(Op &op, ByteReader properties) {
    std::string versioned = op.name.substr(op.name.find('.') + 1);
    std::string name = versioned.substr(0, versioned.rfind("_v"));
    op.name = (name == "func" || name == "call" ? "func." : "stablehlo.") + name;
    readProperties(portableProperties(versioned), properties, op.attributes);
  }

  void adoptPlain(Op &op, ByteReader properties) {
    llvm::StringRef names = plainProperties(op.name);
    size_t count = 0;
    for (ByteReader rest = properties; !names.empty() && !rest.rest.empty(); ++count)
      rest.number();
    if (!names.empty() && count != names.count(' ') + 1)
      fail("{} is laid out as by another release of StableHLO; serialize the program as a portable "
           "artifact, or give the text",
           op.name);
    readProperties(names, properties, op.attributes);
  }

  void readProperties(llvm::StringRef names, ByteReader in, Attributes &into) {
    for (; !names.empty(); names = names.split(' ').second) {
      llvm::StringRef name = names.split(' ').first;
      auto [index, isPresent] =
          name.consume_back("?") ? in.numberAndFlag() : std::pair(in.number(), true);
      if (isPresent && name != "-")
        setFlattened(into, name, tables.attribute(index));
    }
  }

  BytecodeTables tables;
  ValueId nextId = 0;
  int depth = 0;
};

/// Zero past the end.
template <typename Integer>
int64_t integerAt(std::string_view file, uint64_t offset) {
  Integer value = 0;
  if (offset < file.size() && sizeof value <= file.size() - offset)
    std::memcpy(&value, file.data() + offset, sizeof value);
  return value;
}

} // namespace

// A `jax.export` is a FlatBuffer without an identifier, so only the field itself tells.
std::optional<std::string_view> findBytecode(std::string_view file) {
  if (file.starts_with(kMagic))
    return file;
  constexpr int64_t kModuleEntry = 30;
  int64_t table = integerAt<uint32_t>(file, 0), entries = table - integerAt<int32_t>(file, table);
  if (integerAt<uint16_t>(file, entries) <= kModuleEntry)
    return std::nullopt;
  int64_t field = table + integerAt<uint16_t>(file, entries + kModuleEntry);
  uint64_t vector = field + integerAt<uint32_t>(file, field);
  std::string_view bytes =
      file.substr(std::min(vector + 4, file.size()), integerAt<uint32_t>(file, vector));
  return bytes.starts_with(kMagic) ? std::optional(bytes) : std::nullopt;
}

bool hasStablehloBytecode(std::string_view bytecode) {
  BytecodeTables tables({bytecode});
  return tables.hasDialect("vhlo") || tables.hasDialect("stablehlo") || tables.hasDialect("chlo") ||
         tables.hasDialect("sdy");
}

Program readBytecode(const MappedFile &bytecode) { return OpReader(bytecode).program(); }

} // namespace tensmith::program
