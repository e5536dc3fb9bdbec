#include "compiler/builder/Checkpoint.h"

#include "compiler/builder/BuilderState.h"

namespace tensmith {

struct Checkpoint::Position {
  mlir::Block *block;
  mlir::Operation *lastOp;
  mlir::Location place;
};

Checkpoint::Checkpoint(Builder &builder) : builder(builder) {
  mlir::ImplicitLocOpBuilder &ir = builder.state().ir;
  mlir::Block *block = ir.getInsertionBlock();
  position =
      std::make_unique<Position>(block, block->empty() ? nullptr : &block->back(), ir.getLoc());
}

Checkpoint::~Checkpoint() = default;

void Checkpoint::rollBack() {
  mlir::Block *block = position->block;
  while (!block->empty() && &block->back() != position->lastOp)
    block->back().erase();
  Builder::State &state = builder.state();
  state.ir.setInsertionPointToEnd(block);
  state.ir.setLoc(position->place);
  state.region = nullptr;
}

} // namespace tensmith
