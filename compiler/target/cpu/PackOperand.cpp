// An operand's arithmetic is cut where the fewest bits cross: for a block format, at the 4-bit
// codes and at each block's scales, however the model spells them. Each value at the cut is packed
// as [batch..., panel, taps..., step, column in panel, element in group], with a step for each
// group, or each block in which the value stays the same. Codes under a byte share a word with
// those of the next steps, so that a shift and a mask give a whole vector.
#include "compiler/target/cpu/PackOperand.h"

#include "compiler/codegen/cpu/IntegerRow.h"
#include "compiler/graph/Ranges.h"
#include "compiler/graph/Scalars.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

struct Leaf {
  Value value;
  /// An integer is stored less `offset`, as unsigned or, with `isSigned`, as it is.
  int64_t bits = 0, offset = 0;
  bool isSigned = false;
  /// Of the run, in which the value stays the same. Zero for all of it.
  int64_t block = 1;
  double bitsPerWeight = 0;
  Order axes;
  /// Even codes of a byte share a word.
  bool isInWords = false;
};

using Cut = llvm::SetVector<Value>;

class Packer {
public:
  Packer(ContractOp op, const Dot &dot)
      : op(op), dot(dot), domain(cast<ComputeOp>(*op).getDomain()),
        column(op.getShape().size() - 1), run(domain.size() - 1) {}

  /// Empty if there is nothing to gain.
  Cut cheapestCut(Value value) {
    constexpr double kSmallWeights = 1 << 16, kManyUses = 8;
    double weights = estimate(product(pick(domain.extents(), indicesUsedBy(op.getRhs()))));
    // Small integer weights stay in cache, where widening them again and again would only cost
    // time.
    if (!llvm::all_of(op.getRhs().getOps<ReadOp>(), isConstant) ||
        (dot.group > 1 && weights <= kSmallWeights &&
         estimate(product(domain.extents())) >= kManyUses * weights))
      return {};
    const Cut &cut = cutOf(value);
    return costOf(cut) < double(value.getType().getIntOrFloatBitWidth()) ? cut : Cut();
  }

  void pack(const Machine &machine, Stager &stager) {
    Block &block = op.getRhs().front();
    auto ir = ImplicitLocOpBuilder::atBlockTerminator(op.getLoc(), &block);
    Value narrow = dot.narrowed(ir, yieldedBy(block).front());
    std::vector<Leaf> leaves;
    for (Value value : cheapestCut(narrow))
      leaves.push_back(describe(value));
    if (leaves.empty())
      leaves.push_back({narrow, int64_t(narrow.getType().getIntOrFloatBitWidth()), 0, true});

    if (machine.roundsRows && dot.group == 1)
      putCodesInWords(narrow, leaves);
    block.getTerminator()->setOperand(0, dot.widened(ir, narrow, false));
    std::vector<Values> planes;
    for (Leaf &leaf : leaves) {
      leaf.axes = outerAxesOf(leaf.value);
      planes.push_back(store(leaf, stager));
    }
    ir.setInsertionPointToStart(&block);
    RegionWriter writer(ir, domain);
    for (auto [leaf, tensors] : llvm::zip(leaves, planes))
      leaf.value.replaceAllUsesWith(load(writer, leaf, tensors));
    tidy(block);
  }

private:
  /// If `weight` is `(leaf - constant) * scale`, with a leaf of up to 8 bits and a block's scale,
  /// packs it for IntegerRow.h. Products of several rows are packed alike, to share the weights.
  void putCodesInWords(Value weight, std::vector<Leaf> &leaves) {
    auto product = weight.getDefiningOp<arith::MulFOp>();
    for (unsigned n = 0; product && n < 2; ++n) {
      Operation *real = product.getOperand(n).getDefiningOp();
      double zeroPoint = 0;
      if (isa<arith::SubFOp>(real)) {
        zeroPoint = floatConstantOf(real->getOperand(1)).value_or(HUGE_VAL);
        real = real->getOperand(0).getDefiningOp();
      }
      if (!isa<arith::SIToFPOp, arith::UIToFPOp>(real) || zeroPoint != std::floor(zeroPoint))
        continue;
      auto code = std::ranges::find(leaves, real->getOperand(0), &Leaf::value);
      if (code == leaves.end() || code->block != 1 || !llvm::is_contained({2, 4, 8}, code->bits) ||
          blockOf(product.getOperand(1 - n)) < 16)
        continue;
      bool isUnsigned = isa<arith::UIToFPOp>(real), isByte = code->value.getType().isInteger(8);
      int64_t low = !code->isSigned ? code->offset : isUnsigned && isByte ? 0 : INT8_MIN;
      if ((isUnsigned && low < 0) || std::abs(double(low) - zeroPoint) > UINT8_MAX)
        continue;
      std::tie(code->isSigned, code->offset, code->isInWords) = std::tuple(false, low, true);
      op->setDiscardableAttr(
          kCodesInWords,
          DenseI64ArrayAttr::get(op.getContext(), {code->bits, low - int64_t(zeroPoint)}));
    }
  }

  int64_t blockOf(Value value) const {
    if (!usesIndex(value, run))
      return 0;
    constexpr int64_t kLargestBlock = 1024;
    int64_t block = kLargestBlock;
    for (Operation *scalar : sliceOf(value)) {
      auto indexed = dyn_cast<IndexedOp>(scalar);
      if (!indexed)
        continue;
      for (const Expr &expr : llvm::concat<const Expr>(indexed.getIndices(), indexed.getGuards()))
        while (block > 1 && !isSameInBlock(expr, domain, block))
          block /= 2;
    }
    // Two codes in one byte make no block.
    constexpr int64_t kSmallestBlock = 8;
    return block < kSmallestBlock ? 1 : block;
  }

  Leaf describe(Value value) const {
    Leaf leaf{value, int64_t(value.getType().getIntOrFloatBitWidth()), 0, true, blockOf(value)};
    if (value.getType().isInteger() && leaf.bits > 1) {
      Interval range = rangeOf(value);
      double span = range.high - range.low;
      if (span < 64 && leaf.block == 1)
        leaf = {value, span < 4 ? 2 : span < 16 ? 4 : 6, int64_t(range.low), false, 1};
      else if (range.within(Interval::ofSigned(8)))
        leaf.bits = 8;
      else if (span < 256)
        leaf = {value, 8, int64_t(range.low), false, leaf.block};
    }
    double sharers = leaf.block ? double(leaf.block) : estimate(domain.extents()[run]);
    for (unsigned tap = column + 1; tap < run; ++tap)
      sharers *= usesIndex(value, tap) ? 1 : estimate(domain.extents()[tap]);
    leaf.bitsPerWeight = double(leaf.bits) / sharers;
    return leaf;
  }

  double costOf(const Cut &cut) {
    double total = 0;
    for (Value value : cut) {
      auto [cost, isNew] = costs.try_emplace(value);
      if (isNew)
        cost->second = describe(value).bitsPerWeight;
      total += cost->second;
    }
    return total;
  }

  const Cut &cutOf(Value value) {
    if (auto found = cuts.find(value.getAsOpaquePointer()); found != cuts.end())
      return found->second;
    Operation *scalar = value.getDefiningOp();
    Cut own, below;
    if (!isa<arith::ConstantOp>(scalar))
      own.insert(value);
    // More arithmetic in the kernel must save a fair share of the bytes.
    constexpr double kLargestShare = 0.95;
    auto indexed = dyn_cast<IndexedOp>(scalar);
    bool isLookUp = indexed && !indexed.getDynamic().empty() && indexed.getGuards().empty() &&
                    llvm::none_of(indexed.getIndices(),
                                  [](const Expr &index) { return index.uses(AtomKind::Index); });
    if (!indexed || isLookUp) {
      for (Value operand : indexed ? indexed.getDynamic() : scalar->getOperands())
        below.insert_range(cutOf(operand));
      bool readsPosition = llvm::any_of(below, [](Value leaf) {
        return isa<IndexOp, HoldsOp>(leaf.getDefiningOp()) || leaf.getType().isInteger(1);
      });
      if (!readsPosition && costOf(below) < kLargestShare * costOf(own))
        own = below;
    }
    return cuts[value.getAsOpaquePointer()] = own;
  }

  /// One tensor's share of a leaf: `bits` of it, from `firstBit` on.
  struct Plane {
    int64_t firstBit, bits, perWord;
  };

  std::vector<Plane> planesOf(const Leaf &leaf) const {
    int64_t wordBits = std::max<int64_t>(32 / dot.group, 8);
    if (leaf.isSigned || (leaf.bits == 8 && !leaf.isInWords))
      return {{0, leaf.bits, 1}};
    if (leaf.bits == 6)
      return {{0, 4, wordBits / 4}, {4, 2, wordBits / 2}};
    return {{0, leaf.bits, wordBits / leaf.bits}};
  }

  /// The batch and tap indices that the leaf uses, with the column among them.
  Order outerAxesOf(Value leaf) const {
    Order axes = orderRange(0, run);
    std::erase_if(axes, [&](unsigned axis) { return axis != column && !usesIndex(leaf, axis); });
    return axes;
  }

  /// How much of the run one step of a plane covers.
  Expr strideOf(const Leaf &leaf, const Plane &plane) const {
    if (leaf.block == 0)
      return max(roundUp(domain.extents()[run], dot.group), 1);
    return leaf.block > 1 ? leaf.block : dot.group * plane.perWord;
  }

  Values store(const Leaf &leaf, Stager &stager) {
    const Order &axes = leaf.axes;
    Exprs extents = domain.extents();
    extents[column] = ceilDiv(extents[column], kPanelWidth);
    Values tensors;
    for (const Plane &plane : planesOf(leaf)) {
      Exprs shape = pick(extents, axes), source(domain.size());
      Expr stride = strideOf(leaf, plane);
      llvm::append_values(shape, leaf.block ? ceilDiv(extents[run], stride) : 1, kPanelWidth,
                          dot.group);
      for (auto [position, axis] : llvm::enumerate(axes))
        source[axis] = Expr::index(position);
      source[column] = source[column] * kPanelWidth + Expr::index(axes.size() + 1);
      Expr first =
          Expr::index(axes.size()) * stride + (leaf.block == 1 ? Expr::index(axes.size() + 2) : 0);
      tensors.push_back(stager.createMap(op, shape, [&](RegionWriter &writer) {
        auto element = [&](int64_t slot) {
          source[run] = first + slot * dot.group;
          return copyValue(
              writer, leaf.value, source,
              {op.getShape()[column] - 1 - source[column], extents[run] - 1 - source[run]});
        };
        return Values{encode(writer.ir, leaf, plane, element)};
      }));
    }
    return tensors;
  }

  static Value constantLike(ImplicitLocOpBuilder &ir, Value like, int64_t number) {
    return arith::ConstantOp::create(ir, ir.getIntegerAttr(like.getType(), number));
  }

  /// `bits` of `word`, from `first` on, moved to `target`.
  static Value field(ImplicitLocOpBuilder &ir, Value word, Value first, int64_t bits,
                     int64_t target) {
    word = ir.createOrFold<arith::ShRUIOp>(word, first);
    word = arith::AndIOp::create(ir, word, constantLike(ir, word, (1 << bits) - 1));
    return ir.createOrFold<arith::ShLIOp>(word, constantLike(ir, word, target));
  }

  static Value encode(ImplicitLocOpBuilder &ir, const Leaf &leaf, const Plane &plane,
                      function_ref<Value(int64_t slot)> element) {
    if (!leaf.value.getType().isInteger())
      return element(0);
    Value word;
    for (int64_t slot = 0; slot < plane.perWord; ++slot) {
      Value code = resized(ir, plus(ir, element(slot), -leaf.offset), plane.bits * plane.perWord);
      if (plane.perWord > 1)
        code =
            field(ir, code, constantLike(ir, code, plane.firstBit), plane.bits, slot * plane.bits);
      word = word ? arith::OrIOp::create(ir, word, code) : code;
    }
    return word;
  }

  Value load(RegionWriter &writer, const Leaf &leaf, ValueRange tensors) {
    ImplicitLocOpBuilder &ir = writer.ir;
    Expr k = Expr::index(run);
    Value code;
    for (auto [plane, tensor] : llvm::zip(planesOf(leaf), tensors)) {
      Exprs indices = indexRange(run);
      indices[column] = floorDiv(indices[column], kPanelWidth);
      indices = pick(indices, leaf.axes);
      llvm::append_values(indices, leaf.block ? floorDiv(k, strideOf(leaf, plane)) : 0,
                          mod(Expr::index(column), kPanelWidth), mod(k, dot.group));
      Value part = writer.read(tensor, indices);
      if (plane.perWord > 1) {
        Value first = writer.valueOf(mod(floorDiv(k, dot.group), plane.perWord) * plane.bits);
        part = field(ir, part, resized(ir, first, plane.bits * plane.perWord), plane.bits,
                     plane.firstBit);
      }
      code = code ? arith::OrIOp::create(ir, code, part) : part;
    }
    Type type = leaf.value.getType();
    if (!type.isInteger())
      return code;
    if (!leaf.isSigned && code.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
      code = arith::ExtUIOp::create(ir, type, code);
    return plus(ir, resized(ir, code, type.getIntOrFloatBitWidth()), leaf.offset);
  }

  ContractOp op;
  const Dot &dot;
  Domain domain;
  unsigned column, run;
  std::map<const void *, Cut> cuts;
  DenseMap<Value, double> costs;
};

} // namespace

bool isNarrowWeight(ContractOp op) {
  Value weight = yieldedBy(op.getRhs()).front();
  return !Packer(op, {weight.getType()}).cheapestCut(weight).empty();
}

void packOperand(ContractOp op, const Dot &dot, const Machine &machine, Stager &stager) {
  Packer(op, dot).pack(machine, stager);
}

} // namespace tensmith::cpu
