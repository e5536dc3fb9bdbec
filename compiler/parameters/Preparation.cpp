#include "compiler/parameters/Preparation.h"

#include "compiler/graph/External.h"
#include "compiler/graph/Inline.h"
#include "compiler/host/Host.h"
#include "format/FileHeader.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith {
namespace {

constexpr StringLiteral kHolder = "weights", kPrepared = "graph.prepared";
using package::kPrepareFunction;

/// Each of the function's results, by the value of the constants that stand for it.
using Results = llvm::MapVector<Attribute, Value>;

Results resultsOf(func::FuncOp preparation) {
  Results results;
  for (auto [value, result] : llvm::zip_equal(preparation->getAttrOfType<ArrayAttr>(kPrepared),
                                              yieldedBy(preparation.front())))
    results[value] = result;
  return results;
}

void setResults(func::FuncOp preparation, const Results &results) {
  Builder builder(preparation);
  Values values = llvm::to_vector_of<Value>(llvm::make_second_range(results));
  preparation.front().getTerminator()->setOperands(values);
  preparation.setType(builder.getFunctionType({}, ValueRange(values).getTypes()));
  preparation->setAttr(kPrepared, builder.getArrayAttr(llvm::to_vector_of<Attribute>(
                                      llvm::make_first_range(results))));
}

func::FuncOp findOrCreatePreparation(ModuleOp module) {
  for (ModuleOp holder : module.getOps<ModuleOp>())
    return *holder.getOps<func::FuncOp>().begin();
  // At the front, where a pass that is going through the functions has been already.
  auto ir = ImplicitLocOpBuilder::atBlockBegin(module.getLoc(), module.getBody());
  ir.setInsertionPointToEnd(ModuleOp::create(ir, kHolder).getBody());
  auto preparation = func::FuncOp::create(ir, kPrepareFunction, ir.getFunctionType({}, {}));
  ir.setInsertionPointToEnd(preparation.addEntryBlock());
  func::ReturnOp::create(ir);
  setResults(preparation, {});
  return preparation;
}

/// Differs whenever the same parameters could give other weights.
uint64_t fingerprintOf(func::FuncOp preparation) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  preparation->print(stream, OpPrintingFlags().useLocalScope());
  uint64_t hash = checksumOf(std::as_bytes(std::span(text)));
  for (ConstantOp constant : preparation.getOps<ConstantOp>())
    hash = checksumOf(std::as_bytes(std::span(bytesOf(constant.getValue()))), hash);
  return hash;
}

} // namespace

void prepareAtLoad(func::FuncOp function, ArrayRef<Operation *> ops, ValueRange needed) {
  func::FuncOp preparation = findOrCreatePreparation(function->getParentOfType<ModuleOp>());
  Results results = resultsOf(preparation);
  DenseSet<Operation *, EqualOps> distinct;
  for (Operation &op : preparation.front().without_terminator())
    distinct.insert(&op);

  OpBuilder ir(preparation.front().getTerminator());
  IRMapping copies;
  auto copy = [&](Operation *op) {
    Operation *clone = ir.clone(*op, copies);
    if (auto [first, isNew] = distinct.insert(clone); !isNew) {
      copies.map(op->getResults(), (*first)->getResults());
      clone->erase();
    }
  };
  for (Operation *op : ops) {
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands()) {
        auto constant = operand.getDefiningOp<ConstantOp>();
        if (Value prepared = constant ? results.lookup(constant.getValue()) : nullptr)
          copies.map(operand, prepared);
        else if (constant && !copies.contains(operand))
          copy(constant);
      }
    });
    copy(op);
  }

  DenseMap<Value, Attribute> standIns;
  for (auto [value, result] : results)
    standIns[result] = value;
  for (Value value : needed) {
    Attribute &standIn = standIns[copies.lookup(value)];
    if (!standIn) {
      standIn = newExternal(typeOf(value), "prepared");
      results[standIn] = copies.lookup(value);
    }
    OpBuilder builder(value.getDefiningOp());
    value.replaceAllUsesWith(
        ConstantOp::create(builder, value.getLoc(), typeOf(value), cast<ElementsAttr>(standIn)));
  }
  setResults(preparation, results);
}

func::FuncOp takePreparation(ModuleOp module) {
  func::FuncOp preparation = findOrCreatePreparation(module);
  OwningOpRef<ModuleOp> holder = preparation->getParentOfType<ModuleOp>();
  holder.get()->remove();

  DenseSet<Attribute> read;
  module.walk([&](ConstantOp constant) { read.insert(constant.getValue()); });
  Results results = resultsOf(preparation);
  results.remove_if([&](const auto &result) { return !read.contains(result.first); });
  if (results.empty())
    return nullptr;
  setResults(preparation, results);
  eraseDeadOps(preparation);
  preparation->moveBefore(module.getBody(), module.end());
  return preparation;
}

package::ExternalWeights listExternalWeights(ModuleOp module,
                                             const DenseMap<Attribute, int32_t> &ordinals) {
  package::ExternalWeights list;
  DenseSet<Attribute> listed;
  // The preparing function is the last, so what it alone reads is found last.
  for (auto function : module.getOps<func::FuncOp>()) {
    bool isPreparation = function.getName() == StringRef(kPrepareFunction);
    function.walk([&](ConstantOp constant) {
      ElementsAttr value = constant.getValue();
      if (isExternal(value) && listed.insert(value).second)
        list.weights.push_back({value, uint64_t(typeOf(constant).getBytes().constantTerm()),
                                ordinals.lookup_or(value, -1), isPreparation});
    });
    if (isPreparation)
      list.fingerprint = fingerprintOf(function);
  }
  return list;
}

void redirectPreparedResults(ModuleOp module, ModuleOp host) {
  auto preparation = module.lookupSymbol<func::FuncOp>(kPrepareFunction);
  if (!preparation)
    return;
  auto values = preparation->getAttrOfType<ArrayAttr>(kPrepared);
  host.lookupSymbol(kPrepareFunction)->walk([&](host::ResultOp result) {
    OpBuilder builder(result);
    result.replaceAllUsesWith(
        host::ConstantOp::create(builder, result.getLoc(), result.getType(),
                                 cast<ElementsAttr>(values[result.getIndex()]))
            .getResult());
    result.erase();
  });
}

} // namespace tensmith
