// ControlFlow.cpp has the functions that bind symbols.
#include "compiler/builder/RunTimeShapes.h"

#include "compiler/builder/Reductions.h"
#include "compiler/builder/Views.h"

#include <algorithm>

namespace tensmith {

Tensor tensorOf(Builder &builder, const Expr &value) {
  return builder.map({}, [&](Indices) { return builder.valueOf(value); });
}

Tensor vectorOf(Builder &builder, const Exprs &values) {
  if (!values.empty() && std::ranges::all_of(values, &Expr::isConstant)) {
    std::vector<int64_t> constants;
    for (const Expr &value : values)
      constants.push_back(value.constantTerm());
    return builder.constant(ElementType::I64, {std::ssize(values)},
                            std::as_bytes(std::span(constants)));
  }
  return builder.map({std::ssize(values)}, [&](Indices i) {
    Scalar result = builder.valueOf(0);
    for (int64_t n = 0; n < std::ssize(values); ++n)
      result = select(builder.holds({i[0] - n}), builder.valueOf(values[n]), result);
    return result;
  });
}

Shape readBackAll(Tensor vector) {
  Shape sizes;
  for (int64_t n = 0; n < vector.dim(0).constantTerm(); ++n)
    sizes.push_back(vector.builder().readBack(selectAt(vector, 0, n)));
  return sizes;
}

void requireAll(Tensor conditions, std::string_view message) {
  Builder &builder = conditions.builder();
  Tensor all = reduce(convert(conditions, ElementType::I32), axisRange(0, conditions.rank()),
                      Reduction::Min);
  builder.require(builder.readBack(all) - 1, message);
}

} // namespace tensmith
