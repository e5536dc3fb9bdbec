// Control flow, and the instructions that touch memory. Every address is checked here.
#include "runtime/device/portable/Interpreter.h"

#include "runtime/device/portable/Lanes.h"

namespace tensmith::runtime::portable {
namespace {

/// Moves one instruction's lanes between their register and a buffer of `Stored`.
template <typename Stored>
class Access {
public:
  Access(Op op, Instruction it, const Buffer &buffer)
      : it(it), strip(it[0]), lanes(it.lanes()), memory(buffer.data),
        isStore(op == Op::Store || op == Op::Scatter),
        count(isAligned(memory, sizeof(Stored)) && !(isStore && buffer.isReadOnly)
                  ? buffer.bytes / sizeof(Stored)
                  : 0) {}

  /// Lane `n` of those in [first, end) is at `offset + n * stride`.
  bool strided() const {
    auto bound = [&](size_t field) {
      return size_t(std::clamp<int64_t>(get<int64_t>(it[field]), 0, int64_t(lanes)));
    };
    size_t first = bound(4), end = std::max(first, bound(5));
    auto stride = get<uint64_t>(it[3]), index = get<uint64_t>(it[2]) + first * stride;
    if (!isStore && end - first != lanes)
      std::memset(strip, 0, lanes * sizeof(Lane));
    if (sizeof(Stored) == sizeof(Lane) && stride == 1 && end - first > 1) {
      if (!fitsWithin(index, end - first, count))
        return false;
      std::byte *inside = strip + first * sizeof(Lane), *outside = memory + index * sizeof(Lane);
      std::memcpy(isStore ? outside : inside, isStore ? inside : outside,
                  (end - first) * sizeof(Lane));
      return true;
    }
    for (size_t lane = first; lane != end; ++lane, index += stride)
      if (!move(lane, index))
        return false;
    return true;
  }

  bool indexed() const {
    const std::byte *indices = it[2], *mask = it[3];
    for (size_t lane = 0; lane != lanes; ++lane) {
      if (get<uint32_t>(mask, lane)) {
        if (!move(lane, get<uint64_t>(indices, lane)))
          return false;
      } else if (!isStore) {
        put<Lane>(strip, lane, 0);
      }
    }
    return true;
  }

private:
  using Lane = std::conditional_t<sizeof(Stored) == 8, int64_t, int32_t>;

  /// A negative index, as unsigned, never fits.
  bool move(size_t lane, uint64_t index) const {
    if (index >= count)
      return false;
    if (isStore)
      put(memory, index, Stored(get<Lane>(strip, lane)));
    else
      put<Lane>(strip, lane, get<Stored>(memory, index));
    return true;
  }

  Instruction it;
  std::byte *strip;
  size_t lanes;
  std::byte *memory;
  bool isStore;
  /// The elements that it may touch.
  uint64_t count;
};

template <typename Stored>
bool access(Op op, Instruction it, const Buffer &buffer) {
  Access<Stored> moved(op, it, buffer);
  return op == Op::Load || op == Op::Store ? moved.strided() : moved.indexed();
}

[[gnu::noinline]] bool access(Op op, Instruction it, size_t elementBytes, const Buffer &buffer) {
  return elementBytes == 4   ? access<int32_t>(op, it, buffer)
         : elementBytes == 8 ? access<int64_t>(op, it, buffer)
         : elementBytes == 2 ? access<int16_t>(op, it, buffer)
                             : access<int8_t>(op, it, buffer);
}

/// Multiplies row-major matrices in scratch memory: kTileRows x depth, by depth x lanes.
template <typename T>
[[gnu::noinline]] bool multiply(Instruction it, const Buffer &scratch) {
  size_t columns = it.lanes();
  uint64_t count = scratch.bytes / sizeof(T), depth = get<uint64_t>(it[3]);
  auto locate = [&](size_t field, uint64_t elements) {
    auto offset = get<uint64_t>(it[field]);
    return fitsWithin(offset, elements, count) ? scratch.data + offset * sizeof(T) : nullptr;
  };
  std::byte *result = locate(0, kTileRows * columns), *lhs = locate(1, kTileRows * depth);
  std::byte *rhs = locate(2, depth * columns);
  if (depth > count || !result || !lhs || !rhs)
    return false;
  using Row = std::array<T, kTileColumns>;
  // Spelled out, so that the sums stay in registers whatever a compiler thinks of unrolling.
  auto add = []<size_t... n>(Row &sum, T factor, const Row &row, std::index_sequence<n...>) {
    ((sum[n] += factor * row[n]), ...);
  };
  [&]<size_t... row>(std::index_sequence<row...>) {
    for (size_t column = 0; column != columns; column += kTileColumns) {
      Row sums[kTileRows] = {};
      for (size_t k = 0; k != depth; ++k) {
        auto terms = get<Row>(rhs + (k * columns + column) * sizeof(T));
        (add(sums[row], get<T>(lhs, row * depth + k), terms,
             std::make_index_sequence<kTileColumns>()),
         ...);
      }
      (put(result + (row * columns + column) * sizeof(T), 0, sums[row]), ...);
    }
  }(std::make_index_sequence<kTileRows>());
  return true;
}

bool multiply(Op op, Instruction it, size_t elementBytes, const Buffer &scratch) {
  if (op == Op::MatMul)
    return elementBytes == 4 && multiply<uint32_t>(it, scratch);
  return elementBytes == 4 ? multiply<float>(it, scratch) : multiply<double>(it, scratch);
}

bool isAnySet(Instruction it) {
  for (size_t lane = 0; lane != it.lanes(); ++lane)
    if (get<uint32_t>(it[0], lane))
      return true;
  return false;
}

/// Runs from `at` to an `end`, and adds to `taken`. It stops early once that is too many. False if
/// an access was refused.
bool run(const Call &call, const uint32_t *at, std::byte *frame, uint64_t &taken) {
  const uint32_t *code = call.kernel.code;
  Buffer scratch{frame + call.scratchOffset, call.scratchBytes};
  uint64_t steps = taken;
  for (bool isDone = false; !isDone;) {
    auto head = std::bit_cast<Head>(*at);
    auto op = static_cast<Op>(head.opcode);
    Instruction it{at, frame};
    steps += head.lanes;
    if (isArithmetic(op)) {
      at = head.elementBytes == 8 ? compute<uint64_t>(op, it) : compute<uint32_t>(op, it);
      continue;
    }
    if (isAccess(op)) {
      bool isScratch = it.word(1) == call.buffers.size();
      if (!access(op, it, head.elementBytes, isScratch ? scratch : call.buffers[it.word(1)]))
        return false;
      at = op < Op::Gather ? it.next<Op::Load>() : it.next<Op::Gather>();
    } else if (op == Op::Loop) {
      uint64_t counter = get<uint64_t>(it[0]) + 1;
      put(it[0], 0, counter);
      at = int64_t(counter) < get<int64_t>(it[1]) ? code + it.word(2) : it.next<Op::Loop>();
    } else if (op == Op::JumpIfNone) {
      at = isAnySet(it) ? it.next<Op::JumpIfNone>() : code + it.word(1);
    } else if (op == Op::Jump) {
      at = code + it.word(0);
    } else if (op != Op::End) {
      steps += kTileRows * it.lanes() * std::min<uint64_t>(get<uint64_t>(it[3]), scratch.bytes);
      if (steps <= call.mostSteps && !multiply(op, it, head.elementBytes, scratch))
        return false;
      at = it.next<Op::MatMul>();
    }
    isDone = op == Op::End || steps > call.mostSteps;
  }
  taken = steps;
  return true;
}

} // namespace

void interpret(const Call &call, int64_t begin, int64_t end, Worker &worker) {
  auto *frame = reinterpret_cast<std::byte *>(&worker + 1);
  if (!std::exchange(worker.isSetUp, true)) {
    for (size_t n = 0; n < call.scalars.size(); ++n)
      put(frame, 1 + n, call.scalars[n]);
    // The launch is charged for one setup, however many workers it has.
    uint64_t uncounted = 0;
    run(call, call.kernel.code, frame, uncounted);
  }
  for (int64_t task = begin; task < end && !worker.hasFaulted && worker.steps <= call.mostSteps;
       ++task) {
    put(frame, 0, task);
    worker.hasFaulted = !run(call, call.kernel.code + call.kernel.task, frame, worker.steps);
  }
}

} // namespace tensmith::runtime::portable
