// Ops that make a tensor from numbers.
#include "compiler/import/torch/Rules.h"

#include <cmath>

namespace tensmith::torch {
namespace {

/// A list of sizes, or a tensor that has them.
Shape shapeIn(Call &call, size_t index) {
  if (call.value(index).kind == program::Type::Tensor)
    return call.tensor(index).shape();
  Shape shape = call.sizes(index);
  for (const Dim &size : shape)
    call.builder.require(size, "a dimension cannot be {}", {size});
  return shape;
}

template <size_t shape, int value>
Results constant(Call &call) {
  return full(call.builder, call.type(), shapeIn(call, shape), value);
}

template <size_t shape>
Results filled(Call &call) {
  return broadcastTo(call.tensor(shape + 1, call.type()), shapeIn(call, shape));
}

/// The operands are the end; the start and the end; or those and the step.
template <size_t count>
Results range(Call &call) {
  Builder &builder = call.builder;
  constexpr size_t kEnd = count > 1;
  bool isIntegral = true;
  for (size_t n = 0; n < count; ++n)
    isIntegral &= !isFloat(call.tensor(n).type());
  double step = count > 2 ? call.real(2) : 1;
  if (step == 0)
    fail("the step cannot be zero");
  if (isIntegral) {
    Expr start = count > 1 ? call.size(0) : 0, span = call.size(kEnd) - start;
    int64_t stride = count > 2 ? call.integer(2) : 1;
    Dim length = max(stride > 0 ? ceilDiv(span, stride) : ceilDiv(-span, -Expr(stride)), 0);
    return builder.map({length}, [&](Indices i) {
      return convert(builder.valueOf(start + i[0] * stride), call.type());
    });
  }
  double start = count > 1 ? call.real(0) : 0;
  double length = std::ceil((call.real(kEnd) - start) / step);
  if (std::isnan(length) || length < 0 || length > INT32_MAX)
    fail("a range cannot have {} elements", length);
  // PyTorch computes in F64, so only whole numbers can do without it.
  bool isWhole = start == std::trunc(start) && step == std::trunc(step) &&
                 std::abs(start) + std::abs(step) * length < INT32_MAX;
  return builder.map({static_cast<int64_t>(length)}, [&](Indices i) {
    Scalar position = convert(builder.valueOf(i[0]), isWhole ? ElementType::I64 : ElementType::F64);
    return convert(start + position * step, call.type());
  });
}

constexpr Rule kRules[] = {
    {"zeros zeros_like empty.memory_format empty_like empty_strided empty_permuted",
     constant<0, 0>},
    {"ones ones_like", constant<0, 1>},
    {"new_zeros new_empty", constant<1, 0>},
    {"new_ones", constant<1, 1>},
    {"full full_like fill.Scalar fill.Tensor", filled<0>},
    {"new_full", filled<1>},
    {"scalar_tensor", [](Call &call) -> Results { return call.tensor(0, call.type()); }},
    {"arange", range<1>},
    {"arange.start", range<2>},
    {"arange.start_step", range<3>},
};

} // namespace

Rules sourceRules() { return kRules; }

} // namespace tensmith::torch
