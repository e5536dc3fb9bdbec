// Loads and stores: joins neighbouring accesses, and converts between elements and words.
#include "compiler/codegen/gpu/KernelWriter.h"

using namespace mlir;

namespace tensmith::gpu {
namespace {

Value toUnit(ImplicitLocOpBuilder &ir, ValueRange parts) {
  if (parts.size() == 1)
    return parts.front();
  return vector::FromElementsOp::create(ir, VectorType::get(parts.size(), parts[0].getType()),
                                        parts);
}

Values partsOf(ImplicitLocOpBuilder &ir, Value unit) {
  auto type = dyn_cast<VectorType>(unit.getType());
  if (!type)
    return {unit};
  Values parts;
  for (int64_t n = 0; n < type.getNumElements(); ++n)
    parts.push_back(vector::ExtractOp::create(ir, unit, n));
  return parts;
}

} // namespace

/// Elements that lie side by side from an aligned address.
struct KernelWriter::Run {
  Expr address;
  Exprs guards;
  /// For each element, the accesses that want it.
  std::vector<SmallVector<size_t, 1>> users;
};

std::vector<KernelWriter::Run> KernelWriter::findRuns(const Array &array,
                                                      ArrayRef<Access> accesses) {
  struct Group {
    Expr base;
    Exprs guards;
    std::map<int64_t, SmallVector<size_t, 1>> offsets;
  };
  std::vector<Group> groups;
  Exprs guards;
  for (auto [n, access] : llvm::enumerate(accesses)) {
    Expr address = domain.simplify(array.start + access.address);
    Expr base = address - address.constantTerm();
    if (n == 0 || access.guards != accesses[n - 1].guards)
      guards = domain.simplifyGuards(access.guards);
    auto group = llvm::find_if(
        groups, [&](const Group &other) { return other.base == base && other.guards == guards; });
    Group &own = group == groups.end() ? groups.emplace_back(base, guards) : *group;
    own.offsets[address.constantTerm()].push_back(n);
  }

  bool isShared = array.memory == kShared;
  int64_t widest =
      std::max<int64_t>((isShared ? kQuadBytes : machine.accessBytes) / array.bytes, 1);
  std::vector<Run> runs;
  for (Group &group : groups) {
    while (!group.offsets.empty()) {
      int64_t first = group.offsets.begin()->first, length = widest;
      auto isWhole = [&] {
        return isMultipleOf(group.base + first, length) &&
               llvm::all_of(llvm::seq(length),
                            [&](int64_t n) { return group.offsets.contains(first + n); });
      };
      while (length > 1 && !isWhole())
        length /= 2;
      Run &run = runs.emplace_back(group.base + first, group.guards);
      for (int64_t n = 0; n < (length * array.bytes < kWordBytes ? 1 : length); ++n)
        run.users.push_back(group.offsets.extract(first + n).mapped());
    }
  }
  return runs;
}

Value KernelWriter::loadUnit(const Array &array, const Expr &index, int64_t words,
                             const Exprs &guards) {
  std::vector<intptr_t> key = {array.memory, words};
  for (const Expr &part : llvm::concat<const Expr>(ArrayRef(index), guards)) {
    Value variable = valueOf(part - part.constantTerm());
    llvm::append_values(key, intptr_t(variable.getAsOpaquePointer()), part.constantTerm());
  }
  Expr &known = loaded[key];
  if (array.isReadOnly && !known.isConstant() && isBound(known))
    return valueOf(known);
  Type type = words == 1 ? Type(ir.getI32Type()) : VectorType::get(words, ir.getI32Type());
  Value position = valueOf(index);
  Value unit = branch(
                   guards, [&] { return Values{primitives.load(array.memory, position, type)}; },
                   [&] { return Values{arith::ConstantOp::create(ir, ir.getZeroAttr(type))}; })
                   .front();
  known = operandFor(unit);
  return unit;
}

Values KernelWriter::load(const Array &array, ArrayRef<Access> accesses) {
  Values values(accesses.size());
  for (const Run &run : findRuns(array, accesses)) {
    int64_t length = std::ssize(run.users), bytes = length * array.bytes;
    Values elements;
    if (bytes >= kWordBytes) {
      Value unit = loadUnit(array, floorDiv(run.address, length), bytes / kWordBytes, run.guards);
      elements = fromWords(partsOf(ir, unit), array.element, array.bytes);
    } else {
      // The address is not negative where it is used, so shifts and masks will do.
      Value address = valueOf(run.address);
      int64_t perWord = kWordBytes / bytes;
      Expr index = operandFor(binary<arith::ShRUIOp>(address, valueOf(perWord / 2)));
      Value shift = binary<arith::MulIOp>(binary<arith::AndIOp>(address, valueOf(perWord - 1)),
                                          valueOf(8 * bytes));
      Value word = loadUnit(array, index, 1, run.guards);
      elements = {fromBits(binary<arith::ShRUIOp>(word, shift), array.element, bytes)};
    }
    for (auto [users, element] : llvm::zip(run.users, elements))
      for (size_t user : users)
        values[user] = element;
  }
  return values;
}

void KernelWriter::store(const Array &array, ArrayRef<Access> accesses, ValueRange values) {
  for (const Run &run : findRuns(array, accesses)) {
    int64_t length = std::ssize(run.users), bytes = length * array.bytes;
    Values elements = llvm::map_to_vector(
        run.users, [&](const auto &users) -> Value { return values[users.back()]; });
    Value unit =
        bytes < kWordBytes ? toBits(elements[0]) : toUnit(ir, toWords(elements, array.bytes));
    Value index = valueOf(floorDiv(run.address, length));
    when(run.guards, [&] {
      bytes < kWordBytes ? primitives.storeNarrow(array.memory, index, unit, bytes)
                         : primitives.store(array.memory, index, unit);
    });
  }
}

void KernelWriter::startCopy(const Expr &targetByte, graph::ReadOp read, const Exprs &indices,
                             Exprs guards) {
  const Array &array = bufferOf(read.getTensor());
  for (const Expr &guard : read.getGuards())
    guards.push_back(guard.substituteIndices(indices));
  Expr source = array.bytes * read.getIndices().front().substituteIndices(indices);
  auto quadAt = [&](const Expr &byte) {
    return valueOf(domain.simplify(floorDiv(byte, kQuadBytes)));
  };
  Value target = quadAt(targetByte), from = quadAt(source);
  primitives.startCopy(target, array.memory, from, holds(domain.simplifyGuards(guards)));
}

Value KernelWriter::shuffle(Value value, int64_t mask) {
  int64_t bytes = std::max(bytesOf(value.getType()), kWordBytes);
  Values words = llvm::map_to_vector(toWords(value, bytes),
                                     [&](Value word) { return primitives.shuffle(word, mask); });
  return fromWords(words, value.getType(), bytes).front();
}

/// In the low bits of a word, above which are zeros.
Value KernelWriter::toBits(Value value) {
  unsigned width = value.getType().getIntOrFloatBitWidth();
  if (isa<FloatType>(value.getType()))
    value = ir.createOrFold<arith::BitcastOp>(ir.getIntegerType(width), value);
  return width == 32 ? value : ir.createOrFold<arith::ExtUIOp>(ir.getI32Type(), value);
}

/// From the low `bytes` of a word.
Value KernelWriter::fromBits(Value word, Type element, int64_t bytes) {
  if (element.isInteger(1))
    return binary<arith::CmpIOp>(bytes == 1 ? binary<arith::AndIOp>(word, valueOf(0xff)) : word,
                                 valueOf(0), arith::CmpIPredicate::ne);
  if (unsigned width = element.getIntOrFloatBitWidth(); width < 32)
    word = arith::TruncIOp::create(ir, ir.getIntegerType(width), word);
  return word.getType() == element ? word : arith::BitcastOp::create(ir, element, word);
}

Values KernelWriter::toWords(ValueRange values, int64_t bytes) {
  Type i32 = ir.getI32Type();
  Values words;
  if (bytes > kWordBytes) {
    for (Value value : values)
      llvm::append_range(words, partsOf(ir, primitives.bitcast(value, VectorType::get(2, i32))));
    return words;
  }
  for (int64_t perWord = kWordBytes / bytes; !values.empty(); values = values.drop_front(perWord)) {
    ValueRange parts = values.take_front(perWord);
    Value word = unpacked.lookup(parts[0]).first;
    bool isIntact = word && perWord > 1 && !parts[0].getType().isInteger(1);
    for (auto [n, part] : llvm::enumerate(parts))
      isIntact &= unpacked.lookup(part) == std::pair(word, int64_t(n));
    Type type = parts[0].getType();
    if (!isIntact && perWord == 2 &&
        (type.isF16() ? machine.hasHalf : type.isBF16() && machine.hasBF16Matrices)) {
      word = primitives.bitcast(toUnit(ir, parts), i32);
    } else if (!isIntact) {
      word = valueOf(0);
      for (auto [n, part] : llvm::enumerate(parts))
        word = binary<arith::OrIOp>(
            binary<arith::ShLIOp>(toBits(part), valueOf(8 * bytes * int64_t(n))), word);
    }
    words.push_back(word);
  }
  return words;
}

Values KernelWriter::fromWords(ValueRange words, Type element, int64_t bytes) {
  Values values;
  for (; bytes > kWordBytes && !words.empty(); words = words.drop_front(2))
    values.push_back(primitives.bitcast(toUnit(ir, words.take_front(2)), element));
  for (Value word : words) {
    Values parts;
    if (bytes == 2 && element.isF16() && machine.hasHalf)
      parts = partsOf(ir, primitives.bitcast(word, VectorType::get(2, element)));
    else
      for (int64_t shift = 0; shift < 32; shift += 8 * bytes)
        parts.push_back(fromBits(binary<arith::ShRUIOp>(word, valueOf(shift)), element, bytes));
    for (auto [n, part] : llvm::enumerate(parts))
      if (bytes < kWordBytes)
        unpacked[part] = {word, n};
    llvm::append_range(values, parts);
  }
  return values;
}

} // namespace tensmith::gpu
