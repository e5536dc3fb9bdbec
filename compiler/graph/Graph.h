// The graph dialect's classes. Graph.td describes them.
#pragma once

#include "compiler/graph/Domain.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace tensmith::graph {
mlir::LogicalResult verifyComputeOp(mlir::Operation *op);
} // namespace tensmith::graph

#include "compiler/graph/GraphDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/graph/GraphAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "compiler/graph/GraphInterfaces.h.inc"
#include "compiler/graph/GraphTypes.h.inc"
#define GET_OP_CLASSES
#include "compiler/graph/GraphOps.h.inc"

namespace tensmith {
using Values = llvm::SmallVector<mlir::Value>;
} // namespace tensmith

namespace tensmith::graph {

inline TensorType typeOf(mlir::Value tensor) { return mlir::cast<TensorType>(tensor.getType()); }
inline const Exprs &shapeOf(mlir::Value tensor) { return typeOf(tensor).getShape(); }
inline mlir::OperandRange yieldedBy(mlir::Block &block) {
  return block.getTerminator()->getOperands();
}
inline mlir::OperandRange yieldedBy(mlir::Region &region) { return yieldedBy(region.front()); }

/// The read that is all that `region` does, if there is one.
ReadOp soleRead(mlir::Region &region);
/// The read that a map only passes on, if the map is such a view.
ReadOp viewedRead(mlir::Operation *op);
llvm::SmallVector<ReadOp> readsOf(mlir::Operation *op);
/// The op that a use of a tensor belongs to: for a read, the compute op around it.
mlir::Operation *consumerOf(mlir::OpOperand &use);
/// Where a read falls in its row-major tensor, in elements.
Expr addressOf(ReadOp read);
bool usesIndex(IndexedOp op, unsigned index);
bool usesIndex(mlir::Region &region, unsigned index);

inline bool isConstant(ReadOp read) {
  return read.getTensor().getDefiningOp<ConstantOp>() != nullptr;
}
/// Whether the op is a view that leaves every element at its address.
bool isReshape(mlir::Operation *op);
/// The ops on whole tensors, in program order: all but those inside compute ops.
std::vector<mlir::Operation *> graphOpsOf(mlir::func::FuncOp function);
/// Visits each expression of an op and its regions, those of its results' types included.
void walkExprs(mlir::Operation *op, llvm::function_ref<void(const Expr &)> visit);
/// Hashes and compares ops by what they compute, regions included.
struct EqualOps : llvm::DenseMapInfo<mlir::Operation *> {
  static unsigned getHashValue(const mlir::Operation *key);
  static bool isEqual(const mlir::Operation *a, const mlir::Operation *b);
};

/// The index of an attention's result that only its queries and scores use, and the one that only
/// its values use.
std::optional<unsigned> queryIndexOf(AttentionOp op);
std::optional<unsigned> featureIndexOf(AttentionOp op);

/// Of all its inputs, and then its results.
Exprs dimensionsOf(CallOp call);
/// The input that each result is tied to, or -1.
llvm::SmallVector<int64_t> tiesOf(CallOp call);

/// The model's nodes that an op came from, for people to read.
std::string labelOf(mlir::Location location);
/// The file and the node of the first of them, and a colon; or nothing.
std::string errorPrefixOf(mlir::Location location);

/// A constant's elements as stored: row-major, a byte for each bool.
llvm::ArrayRef<char> bytesOf(mlir::ElementsAttr value);
/// A constant that refers to `bytes`, which stay valid for as long as `owner` lives.
ConstantOp createConstant(mlir::OpBuilder &builder, mlir::Location location, TensorType type,
                          llvm::ArrayRef<char> bytes, std::shared_ptr<const void> owner);

} // namespace tensmith::graph
