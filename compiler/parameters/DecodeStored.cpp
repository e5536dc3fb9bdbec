#include "compiler/parameters/DecodeStored.h"

#include "compiler/builder/BlockFormats.h"
#include "compiler/builder/BuilderState.h"
#include "compiler/builder/Elementwise.h"

namespace tensmith {
namespace {

using enum ElementType;

std::string formatOf(const runtime::StoredType &type) { return llvm::StringRef(type.name).lower(); }

std::optional<ElementType> halfTypeOf(const runtime::StoredType &type) {
  for (ElementType half : {F16, BF16})
    if (nameOf(half) == type.name)
      return half;
  return std::nullopt;
}

} // namespace

bool canDecode(const runtime::Parameter &parameter, ElementType type,
               std::span<const int64_t> dims) {
  const runtime::StoredType *stored = parameter.type;
  if (!stored || parameter.isSplat || !std::ranges::equal(parameter.dims, dims))
    return false;
  return halfTypeOf(*stored)
             ? type == F32
             : isFloat(type) && llvm::is_contained(blockFormatNames(), formatOf(*stored));
}

void replaceByDecoded(graph::ConstantOp constant, ElementType type,
                      const runtime::Parameter &parameter, std::shared_ptr<const void> owner) {
  Builder::State state(constant->getParentOfType<mlir::ModuleOp>());
  state.ir.setInsertionPoint(constant);
  state.ir.setLoc(constant.getLoc());
  Builder builder(state);

  std::optional<ElementType> half = halfTypeOf(*parameter.type);
  std::vector<int64_t> dims(parameter.dims.begin(), parameter.dims.end());
  Tensor stored =
      builder.constant(half.value_or(U8), half ? dims : std::vector{std::ssize(parameter.stored)},
                       parameter.stored, std::move(owner));
  Tensor decoded = convert(
      half ? stored : dequantizeBlocks(stored, formatOf(*parameter.type), graph::shapeOf(constant)),
      type);
  constant.replaceAllUsesWith(irValueOf(decoded));
  constant.erase();
}

} // namespace tensmith
