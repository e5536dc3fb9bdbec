#include "runtime/vm/Interpreter.h"

#include "format/ElementType.h"

#include <bit>
#include <cinttypes>
#include <functional>
#include <tuple>

namespace tensmith::runtime {
namespace {

/// Calls use the native stack.
constexpr size_t kMaxCallDepth = 200;
/// That of a collective lists ranks, and must leave room for the cause.
constexpr int kLongestName = 200;

/// Finds `bytes` at `offset` in `buffer`. A negative number, as unsigned, never fits.
Status locate(Buffer buffer, int64_t offset, int64_t bytes, void *&address) {
  if (!fitsWithin(offset, bytes, buffer.bytes))
    return Status::error(TENSMITH_CHECK_FAILED,
                         "%" PRId64 " bytes at offset %" PRId64 " lie outside a buffer of %zu",
                         bytes, offset, buffer.bytes);
  address = buffer.data + offset;
  return {};
}

Status overflow() {
  return Status::error(TENSMITH_CHECK_FAILED, "a size computed from these inputs overflows");
}

/// Out of line, to keep its buffer off the stack of every call.
[[gnu::noinline]] Status checkFailure(std::string_view format, std::span<const int64_t> values) {
  Message message;
  for (int64_t value : values) {
    size_t hole = format.find("{}");
    if (hole == format.npos)
      break;
    std::string_view before = format.substr(0, hole);
    message.append("%.*s%" PRId64, TENSMITH_TEXT(before), value);
    format.remove_prefix(hole + 2);
  }
  return Status::error(TENSMITH_CHECK_FAILED, "%s%.*s", message.str(), TENSMITH_TEXT(format));
}

} // namespace

Status Interpreter::call(Context &context, uint32_t ordinal, size_t depth) {
  if (depth == kMaxCallDepth)
    return Status::error(TENSMITH_OUT_OF_RESOURCES, "calls nest more than %zu deep", depth);
  if (depth == context.frames.size())
    TENSMITH_TRY(context.frames.resize(depth + 1));
  const schema::Function &function = *context.variant().functions()->Get(ordinal);
  Context::Frame &frame = context.frames[depth];
  uint64_t intCount = function.registers()->ints(), bufferCount = function.registers()->buffers();
  TENSMITH_TRY(context.budget.spend(intCount + bufferCount));
  if (uint64_t bytes = intCount * sizeof(int64_t) + bufferCount * sizeof(Buffer);
      bytes > frame.heldBytes) {
    TENSMITH_TRY(context.budget.hold(bytes - frame.heldBytes));
    frame.heldBytes = bytes;
  }
  TENSMITH_TRY(frame.reset(intCount, bufferCount));
  std::ranges::copy(context.passed.ints, frame.ints.begin());
  std::ranges::copy(context.passed.buffers, frame.buffers.begin());
  return Interpreter(context, depth, function.code()->data()).run();
}

Interpreter::Interpreter(Context &context, size_t depth, const uint32_t *code)
    : context(context), depth(depth), ints(context.frames[depth].ints.data()),
      buffers(context.frames[depth].buffers.data()), code(code), next(code) {}

template <Operand kind>
decltype(auto) Interpreter::read() {
  if constexpr (kind == Operand::Int)
    return ints[*next++];
  else if constexpr (kind == Operand::Buffer)
    return buffers[*next++];
  else if constexpr (kind == Operand::Immediate)
    return immediateAt(std::exchange(next, next + 2));
  else if constexpr (isList(kind)) {
    List list(next + 1, *next);
    next += 1 + list.size();
    return list;
  } else
    return uint32_t{*next++};
}

template <Opcode opcode>
auto Interpreter::operands() {
  return [&]<size_t... i>(std::index_sequence<i...>) {
    // Braces evaluate from left to right.
    return std::tuple<decltype(read<infoOf(opcode).operands[i]>())...>{
        read<infoOf(opcode).operands[i]>()...};
  }(std::make_index_sequence<infoOf(opcode).operandCount()>());
}

template <Opcode opcode, typename Operation>
void Interpreter::binary(Operation operation) {
  auto [target, a, b] = operands<opcode>();
  target = operation(a, b);
}

Status Interpreter::multiply() {
  auto [target, a, b] = operands<Opcode::Mul>();
  return __builtin_mul_overflow(a, b, &target) ? overflow() : Status();
}

template <Opcode opcode>
Status Interpreter::divide() {
  auto [target, a, b] = operands<opcode>();
  if (b == 0)
    return Status::error(TENSMITH_CHECK_FAILED, "a size computed from these inputs divides by 0");
  if (b == -1 && a == INT64_MIN)
    return overflow();
  if constexpr (opcode == Opcode::Rem)
    target = a % b;
  else
    target = a / b - (opcode == Opcode::FloorDiv && a % b != 0 && (a < 0) != (b < 0));
  return {};
}

Status Interpreter::run() {
  using enum Opcode;
  for (;;) {
    TENSMITH_TRY(context.budget.spend(1));
    switch (static_cast<Opcode>(*next++)) {
    case Set: {
      auto [target, value] = operands<Set>();
      target = value;
      break;
    }
    case Move: {
      auto [target, source] = operands<Move>();
      target = source;
      break;
    }
    case MoveBuffer: {
      auto [target, source] = operands<MoveBuffer>();
      target = source;
      break;
    }
      // clang-format off
    case Add:        binary<Add>(std::plus<uint64_t>()); break;
    case Sub:        binary<Sub>(std::minus<uint64_t>()); break;
    case Mul:        TENSMITH_TRY(multiply()); break;
    case Div:        TENSMITH_TRY(divide<Div>()); break;
    case FloorDiv:   TENSMITH_TRY(divide<FloorDiv>()); break;
    case Rem:        TENSMITH_TRY(divide<Rem>()); break;
    case Min:        binary<Min>(std::ranges::min); break;
    case Max:        binary<Max>(std::ranges::max); break;
    case And:        binary<And>(std::bit_and<>()); break;
    case Or:         binary<Or>(std::bit_or<>()); break;
    case Xor:        binary<Xor>(std::bit_xor<>()); break;
    case Eq:         binary<Eq>(std::equal_to<>()); break;
    case Ne:         binary<Ne>(std::not_equal_to<>()); break;
    case Lt:         binary<Lt>(std::less<>()); break;
    case Le:         binary<Le>(std::less_equal<>()); break;
    case LtUnsigned: binary<LtUnsigned>(std::less<uint64_t>()); break;
    case LeUnsigned: binary<LeUnsigned>(std::less_equal<uint64_t>()); break;
    case Call:       TENSMITH_TRY(callFunction()); break;
    case CallImport: TENSMITH_TRY(callImport()); break;
    case Check:      TENSMITH_TRY(check()); break;
    case GetResult:  TENSMITH_TRY(result()); break;
    case Copy:       TENSMITH_TRY(copy()); break;
    case Load:       TENSMITH_TRY(load()); break;
    case Launch:     TENSMITH_TRY(launch()); break;
    // clang-format on
    case Select: {
      auto [target, condition, ifTrue, ifFalse] = operands<Select>();
      target = condition ? ifTrue : ifFalse;
      break;
    }
    case SelectBuffer: {
      auto [target, condition, ifTrue, ifFalse] = operands<SelectBuffer>();
      target = condition ? ifTrue : ifFalse;
      break;
    }
    case Jump: {
      auto [target] = operands<Jump>();
      next = code + target;
      break;
    }
    case JumpIfZero: {
      auto [condition, target] = operands<JumpIfZero>();
      next = condition ? next : code + target;
      break;
    }
    case Return: {
      auto [intResults, bufferResults] = operands<Return>();
      return pass(intResults, bufferResults);
    }
    case GetConstant: {
      auto [target, ordinal] = operands<GetConstant>();
      TENSMITH_TRY(context.getConstant(ordinal, target));
      break;
    }
    case GetWeight: {
      auto [target, ordinal] = operands<GetWeight>();
      TENSMITH_TRY(context.getWeight(ordinal, target));
      break;
    }
    case GetWorkspace: {
      auto [target, slot, bytes] = operands<GetWorkspace>();
      TENSMITH_TRY(context.workspaces.get(slot, bytes, target));
      break;
    }
    case GetGlobal: {
      auto [target, slot, bytes] = operands<GetGlobal>();
      TENSMITH_TRY(context.workspaces.getZeroed(slot, bytes, target));
      break;
    }
    }
  }
}

Status Interpreter::pass(List intSources, List bufferSources) {
  Registers &passed = context.passed;
  TENSMITH_TRY(context.budget.spend(intSources.size() + bufferSources.size()));
  TENSMITH_TRY(passed.reset(intSources.size(), bufferSources.size()));
  std::ranges::transform(intSources, passed.ints.begin(), [&](uint32_t i) { return ints[i]; });
  std::ranges::transform(bufferSources, passed.buffers.begin(),
                         [&](uint32_t i) { return buffers[i]; });
  return {};
}

void Interpreter::receive(List intTargets, List bufferTargets, const Registers &values) {
  for (size_t i = 0; i < intTargets.size(); ++i)
    ints[intTargets[i]] = values.ints[i];
  for (size_t i = 0; i < bufferTargets.size(); ++i)
    buffers[bufferTargets[i]] = values.buffers[i];
}

Status Interpreter::gatherScalars(List sources) {
  TENSMITH_TRY(context.budget.spend(sources.size()));
  TENSMITH_TRY(context.scalars.resize(sources.size()));
  std::ranges::transform(sources, context.scalars.begin(), [&](uint32_t i) { return ints[i]; });
  return {};
}

const char *Interpreter::string(uint32_t ordinal) const {
  return context.variant().strings()->Get(ordinal)->c_str();
}

Status Interpreter::callFunction() {
  auto [intTargets, bufferTargets, callee, intSources, bufferSources] = operands<Opcode::Call>();
  TENSMITH_TRY(pass(intSources, bufferSources));
  TENSMITH_TRY(call(context, callee, depth + 1));
  receive(intTargets, bufferTargets, context.passed);
  return {};
}

Status Interpreter::callImport() {
  auto [intTargets, bufferTargets, callee, intSources, bufferSources] =
      operands<Opcode::CallImport>();
  if (!intTargets.empty() || !bufferTargets.empty())
    return Status::error(TENSMITH_INVALID_MODULE, "an import gives results only in its arguments");
  TENSMITH_TRY(pass(intSources, bufferSources));
  return context.imports.call(callee, context.passed, *context.queue)
      .in("import \"%.*s\"", kLongestName,
          context.variant().imports()->Get(callee)->name()->c_str());
}

Status Interpreter::check() {
  auto [condition, message, values] = operands<Opcode::Check>();
  if (condition)
    return {};
  TENSMITH_TRY(gatherScalars(values));
  return checkFailure(string(message), context.scalars);
}

Status Interpreter::result() {
  auto [target, index, dims] = operands<Opcode::GetResult>();
  TENSMITH_TRY(gatherScalars(dims));
  TENSMITH_TRY(context.arguments.placeResult(index, context.scalars, *context.queue, context.budget,
                                             target));
  return context.staging.stage(target, Staging::Out);
}

Status Interpreter::copy() {
  auto [target, targetOffset, source, sourceOffset, bytes] = operands<Opcode::Copy>();
  if (bytes == 0)
    return {};
  void *to = nullptr;
  void *from = nullptr;
  TENSMITH_TRY(locate(target, targetOffset, bytes, to));
  TENSMITH_TRY(locate(source, sourceOffset, bytes, from));
  if (to == from)
    return {};
  if (target.isReadOnly)
    return Status::error(TENSMITH_INVALID_MODULE, "the program copies to a read-only buffer");
  TENSMITH_TRY(context.budget.spend(bytes / sizeof(uint32_t)));
  return context.queue->copy(to, from, bytes);
}

Status Interpreter::load() {
  auto [target, typeOrdinal, source, offset] = operands<Opcode::Load>();
  auto type = static_cast<ElementType>(typeOrdinal);
  void *from = nullptr;
  uint64_t bits = 0;
  TENSMITH_TRY(locate(source, offset, storageBytes(type), from));
  TENSMITH_TRY(context.queue->download(&bits, from, storageBytes(type)));
  TENSMITH_TRY(context.queue->wait());
  size_t unusedBits = 64 - 8 * storageBytes(type);
  if (isSigned(type))
    target = static_cast<int64_t>(bits << unusedBits) >> unusedBits;
  else
    target = static_cast<int64_t>(type == ElementType::Bool ? bits != 0 : bits);
  return {};
}

Status Interpreter::launch() {
  auto [kernel, tasks, scratchBytes, sources, offsets, scalars, label, flops, bytes] =
      operands<Opcode::Launch>();
  if (tasks == 0)
    return {};
  if (tasks < 0 || scratchBytes < 0)
    return Status::error(TENSMITH_CHECK_FAILED, "%s: these inputs give a negative size",
                         string(label));
  // No offset is wrong in itself: only the kernel knows what it reads, and an empty view may lie
  // anywhere.
  TENSMITH_TRY(context.budget.spend(sources.size()));
  TENSMITH_TRY(context.pointers.resize(sources.size()));
  TENSMITH_TRY(context.views.resize(sources.size()));
  for (size_t i = 0; i < sources.size(); ++i) {
    Buffer &view = context.views[i] = buffers[sources[i]];
    auto offset = static_cast<uint64_t>(ints[offsets[i]]);
    view.bytes -= std::min<uint64_t>(offset, view.bytes);
    context.pointers[i] = view.data = std::bit_cast<std::byte *>(
        reinterpret_cast<uintptr_t>(view.data) + static_cast<uintptr_t>(offset));
  }
  TENSMITH_TRY(gatherScalars(scalars));
  Launch work{kernel,           tasks,           static_cast<uint64_t>(scratchBytes),
              context.pointers, context.scalars, context.views,
              &context.budget};

  Queue &queue = *context.queue;
  if (Collectives *collectives = context.imports.collectives())
    collectives->progress();
  if (!context.profiler)
    return queue.launch(work);
  TENSMITH_TRY(queue.wait());
  const char *name = context.variant().kernels()->Get(kernel)->c_str();
  tensmith_launch_event event{kernel, name, string(label), tasks, flops, bytes, nowNs()};
  TENSMITH_TRY(queue.measure(work, event.end_ns));
  event.end_ns += event.start_ns;
  context.profiler(context.profilerUser, &event);
  return {};
}

} // namespace tensmith::runtime
