// The ops of a portable artifact. VHLO's `name_v1`, `name_v2`, ... all become StableHLO's `name`.
#include "compiler/import/stablehlo/read/ReadBytecode.h"

#include "compiler/import/stablehlo/read/BytecodeTables.h"

#include "llvm/ADT/StringExtras.h"

namespace tensmith::program {
namespace {

constexpr std::string_view kMagic = "ML\xefR";

/// An op's properties are its attributes in alphabetical order, without their names. A row ends at
/// the last one that a rule reads, and has `-` for the others. A row without a version serves all.
const std::map<std::string_view, std::string_view> kProperties = {
    {"batch_norm_grad", "epsilon feature_index"},
    {"batch_norm_inference", "epsilon feature_index"},
    {"batch_norm_training", "epsilon feature_index"},
    {"broadcast", "broadcast_sizes"},
    {"broadcast_in_dim", "broadcast_dimensions"},
    {"call", "callee"},
    {"cholesky", "lower"},
    {"compare", "compare_type comparison_direction"},
    {"composite", "composite_attributes decomposition name"},
    {"concatenate", "dimension"},
    {"constant", "value"},
    {"convolution",
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions padding - rhs_dilation window_reversal window_strides"},
    {"custom_call", "- backend_config call_target_name called_computations"},
    {"dot_general_v1", "lhs_batching_dimensions lhs_contracting_dimensions - "
                       "rhs_batching_dimensions rhs_contracting_dimensions"},
    {"dot_general_v2", "- - lhs_batching_dimensions - lhs_contracting_dimensions - - - "
                       "rhs_batching_dimensions - rhs_contracting_dimensions"},
    {"dynamic_broadcast_in_dim", "broadcast_dimensions"},
    {"dynamic_conv_v2",
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions - rhs_dilation window_reversal window_strides"},
    {"dynamic_gather_v1", "collapsed_slice_dims index_vector_dim - offset_dims start_index_map"},
    {"dynamic_gather_v2", "collapsed_slice_dims index_vector_dim - offset_dims "
                          "operand_batching_dims start_index_map start_indices_batching_dims"},
    {"dynamic_iota", "iota_dimension"},
    {"dynamic_slice", "slice_sizes"},
    {"einsum", "einsum_config"},
    {"fft", "fft_length fft_type"},
    {"func", "arg_attrs - - sym_name sym_visibility"},
    {"gather_v1",
     "collapsed_slice_dims index_vector_dim - offset_dims slice_sizes start_index_map"},
    {"gather_v2", "collapsed_slice_dims index_vector_dim - offset_dims operand_batching_dims "
                  "slice_sizes start_index_map start_indices_batching_dims"},
    {"get_dimension_size", "dimension"},
    {"get_tuple_element", "index"},
    {"iota", "iota_dimension"},
    {"pad", "edge_padding_high edge_padding_low interior_padding"},
    {"reduce", "dimensions"},
    {"reduce_precision", "exponent_bits mantissa_bits"},
    {"reduce_window", "base_dilations padding window_dilations window_dimensions window_strides"},
    {"reverse", "dimensions"},
    {"rng", "rng_distribution"},
    {"rng_bit_generator", "rng_algorithm"},
    {"scatter_v1", "index_vector_dim - inserted_window_dims scatter_dims_to_operand_dims - "
                   "update_window_dims"},
    {"scatter_v2",
     "index_vector_dim - input_batching_dims inserted_window_dims "
     "scatter_dims_to_operand_dims scatter_indices_batching_dims - update_window_dims"},
    {"select_and_scatter", "padding window_dimensions window_strides"},
    {"set_dimension_size", "dimension"},
    {"slice", "limit_indices start_indices strides"},
    {"sort", "dimension"},
    {"torch_index_select", "batch_dims dim"},
    {"transpose", "permutation"},
    {"triangular_solve", "left_side lower transpose_a unit_diagonal"},
    {"unary_einsum", "einsum_config"},
};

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
    if (tables.hasDialect("stablehlo") || tables.hasDialect("chlo"))
      fail("the bytecode is not a portable artifact; serialize it as one, or give the text");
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
      adopt(op, properties);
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

  void adopt(Op &op, ByteReader properties) {
    std::string versioned = op.name.substr(op.name.find('.') + 1);
    std::string name = versioned.substr(0, versioned.rfind("_v"));
    op.name = (name == "func" || name == "call" ? "func." : "stablehlo.") + name;
    auto row = kProperties.find(kProperties.contains(versioned) ? versioned : name);
    if (row == kProperties.end())
      return;
    for (llvm::StringRef attribute : llvm::split(row->second, ' '))
      if (uint64_t index = properties.number(); attribute != "-")
        op.attributes.set(attribute, tables.attribute(index));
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
  return tables.hasDialect("vhlo") || tables.hasDialect("stablehlo") || tables.hasDialect("chlo");
}

Program readBytecode(const MappedFile &bytecode) { return OpReader(bytecode).program(); }

} // namespace tensmith::program
