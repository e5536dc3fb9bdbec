// Work on parameters alone, such as packing, runs once when the module loads.
//
// `fold-constants` moves such ops to one function for the whole module, where equal ones merge, and
// leaves external constants in their place. The function waits in a nested module, out of the other
// passes' way:
//
//   module @weights {
//     func.func @tensmith.prepare() -> ...
//         attributes {graph.prepared = [dense_resource<prepared1>]}
//   }
#pragma once

#include "compiler/graph/Graph.h"
#include "compiler/package/Package.h"

namespace tensmith {

/// Replaces `needed`, which are results of `ops`, by constants that are prepared at load. The ops
/// are in order, and read only each other and constants.
void prepareAtLoad(mlir::func::FuncOp function, llvm::ArrayRef<mlir::Operation *> ops,
                   mlir::ValueRange needed);

/// Makes the preparing function one of the module's own, with only the results that the others
/// still read. Null if there are none.
mlir::func::FuncOp takePreparation(mlir::ModuleOp module);

/// The external constants of a module that has been through `takePreparation`. `ordinals` says
/// which are parameters.
package::ExternalWeights
listExternalWeights(mlir::ModuleOp module,
                    const llvm::DenseMap<mlir::Attribute, int32_t> &ordinals);

/// Makes the preparing function of `module`'s host program write to the weights that it stands for.
void redirectPreparedResults(mlir::ModuleOp module, mlir::ModuleOp host);

} // namespace tensmith
