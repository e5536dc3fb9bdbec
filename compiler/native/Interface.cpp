#include "compiler/native/Interface.h"

#include "compiler/import/linalg/read/Lower.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace tensmith::native {
namespace {

using llvm::dyn_cast;

static_assert(kAny == mlir::ShapedType::kDynamic);

std::string textOf(mlir::Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

std::vector<std::string> namesOf(mlir::Type element) {
  if (auto vector = dyn_cast<mlir::VectorType>(element)) {
    std::vector<std::string> names = namesOf(vector.getElementType());
    for (std::string &name : names)
      name = fmt::format("vector<{}x{}>", fmt::join(vector.getShape(), "x"), name);
    return names;
  }
  if (element.isIndex())
    return {"si64", "ui64"};
  bool isBits = element.isInteger() || (element.isFloat() && element.getIntOrFloatBitWidth() <= 8);
  if (!isBits || element.isInteger(1))
    return {textOf(element)};
  uint64_t bits = llvm::PowerOf2Ceil(std::max(element.getIntOrFloatBitWidth(), 8u));
  std::vector<std::string> names;
  if (element.isInteger() && !element.isUnsignedInteger())
    names.push_back(fmt::format("si{}", bits));
  if (!element.isSignedInteger())
    names.push_back(fmt::format("ui{}", bits));
  return names;
}

Layout layoutOf(mlir::MemRefType type) {
  auto [strides, offset] = type.getStridesAndOffset();
  return {type.getShape().vec(),
          {strides.begin(), strides.end()},
          offset,
          type.getLayout().isIdentity()};
}

Type describe(mlir::Type type) {
  auto memref = dyn_cast<mlir::BaseMemRefType>(type);
  if (!memref)
    return {Type::Scalar, textOf(type), namesOf(type)};
  Type described{Type::Unranked, textOf(type), namesOf(memref.getElementType())};
  if (auto ranked = dyn_cast<mlir::MemRefType>(type)) {
    described.kind = Type::Ranked;
    described.layouts = {layoutOf(ranked)};
  }
  return described;
}

/// The number of the argument that `value` is, under any casts.
std::optional<size_t> argumentBehind(mlir::Value value) {
  while (auto cast = value.getDefiningOp<mlir::memref::CastOp>())
    value = cast.getSource();
  auto argument = dyn_cast<mlir::BlockArgument>(value);
  return argument ? std::optional<size_t>(argument.getArgNumber()) : std::nullopt;
}

void noteEqualExtents(mlir::Operation &op, llvm::ArrayRef<mlir::AffineMap> maps,
                      Function &function) {
  llvm::DenseMap<mlir::AffineExpr, Extent> first;
  for (auto [operand, map] : llvm::zip(op.getOperands(), maps)) {
    std::optional<size_t> argument = argumentBehind(operand);
    for (auto [axis, index] : llvm::enumerate(map.getResults())) {
      if (!argument || !llvm::isa<mlir::AffineDimExpr>(index))
        continue;
      Extent extent{*argument, axis};
      if (auto [entry, isNew] = first.try_emplace(index, extent); !isNew)
        function.equalExtents.emplace_back(entry->second, extent);
    }
  }
}

/// Only the ops of the entry block are sure to run.
void noteDemands(mlir::Block &entry, Function &function) {
  for (mlir::Operation &op : entry) {
    if (auto cast = dyn_cast<mlir::memref::CastOp>(op)) {
      auto ranked = dyn_cast<mlir::MemRefType>(cast.getType());
      if (std::optional<size_t> argument = argumentBehind(cast); argument && ranked)
        function.arguments[*argument].layouts.push_back(layoutOf(ranked));
    } else if (std::optional<program::Structure> structure = program::structureOf(&op)) {
      noteEqualExtents(op, structure->maps, function);
    }
  }
}

} // namespace

std::vector<Function> interfaceOf(mlir::ModuleOp module) {
  std::vector<Function> functions;
  for (auto source : module.getOps<mlir::func::FuncOp>()) {
    if (!source->hasAttr(mlir::LLVM::LLVMDialect::getEmitCWrapperAttrName()))
      continue;
    Function &function = functions.emplace_back(source.getName().str());
    llvm::transform(source.getArgumentTypes(), std::back_inserter(function.arguments), describe);
    llvm::transform(source.getResultTypes(), std::back_inserter(function.results), describe);
    function.isDeclaration = source.isExternal();
    if (!function.isDeclaration)
      noteDemands(source.front(), function);
  }
  return functions;
}

} // namespace tensmith::native
