// Python's integers and Booleans, which are mostly sizes. They stay expressions, and run no kernel.
#include "compiler/builder/RunTimeShapes.h"
#include "compiler/import/program/ControlFlow.h"
#include "compiler/import/program/Rules.h"
#include "compiler/import/torch/Rules.h"

namespace tensmith::torch {
namespace {

Results known(Call &call, const Expr &value) {
  if (isFloat(call.type()))
    fail("the result must be an integer");
  return program::knownInteger(call.builder, call.type(), value);
}

Results compare(Call &call, std::string_view direction) {
  Expr a = call.size(0);
  return known(call, program::compareExprs(direction, a, call.size(1)));
}

template <Expr (*function)(const Expr &, const Expr &)>
Results binary(Call &call) {
  Expr a = call.size(0);
  return known(call, function(a, call.size(1)));
}

template <Expr (*function)(const Expr &, const Expr &)>
Results division(Call &call) {
  Expr a = call.size(0), b = call.size(1);
  call.builder.require(b - 1, "a size cannot be divided by {}", {b});
  return known(call, function(a, b));
}

Results sizeOfAxis(Call &call) {
  Tensor x = call.tensor(0);
  return known(call, x.dim(call.axis(1, x.rank())));
}

/// An integer is waited for here, so that all its uses share one symbol.
Results item(Call &call) {
  if (call.type() == ElementType::I64 && !isFloat(call.tensor(0).type()))
    return known(call, call.size(0));
  return reshape(call.tensor(0, call.type()), {});
}

Results member(Call &call) {
  const Values &members = call.list(0);
  return members[call.axis(1, members.size())];
}

Results assertNumber(Call &call) {
  call.builder.require(call.size(0) - 1, call.text(1));
  return {};
}

Results assertTensor(Call &call) {
  requireAll(call.tensor(0, ElementType::Bool), call.text(1));
  return {};
}

constexpr Rule kRules[] = {
    {"size.int sym_size.int", sizeOfAxis},
    {"numel sym_numel", [](Call &call) { return known(call, product(call.tensor(0).shape())); }},
    {"item _local_scalar_dense Int.Tensor Int.Scalar Int.float Int.bool Float.Tensor Float.Scalar "
     "Bool.Tensor",
     item},
    {"__getitem__.t", member},
    {"add.int", binary<(operator+)>},
    {"sub.int", binary<(operator-)>},
    {"mul.int", binary<(operator*)>},
    {"floordiv.int", division<floorDiv>},
    {"remainder.int", division<mod>},
    {"neg.int", [](Call &call) { return known(call, -call.size(0)); }},
    {"sym_min __and__.bool", binary<min>},
    {"sym_max __or__.bool", binary<max>},
    {"__not__", [](Call &call) { return known(call, 1 - call.size(0)); }},
    {"eq.int", [](Call &call) { return compare(call, "EQ"); }},
    {"ne.int", [](Call &call) { return compare(call, "NE"); }},
    {"lt.int", [](Call &call) { return compare(call, "LT"); }},
    {"le.int", [](Call &call) { return compare(call, "LE"); }},
    {"gt.int", [](Call &call) { return compare(call, "GT"); }},
    {"ge.int", [](Call &call) { return compare(call, "GE"); }},
    {"_assert_scalar", assertNumber},
    {"_assert_async.msg", assertTensor},
    // They repeat what the types and the assertions say.
    {"_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size",
     [](Call &) { return Results(); }},
};

} // namespace

Rules numberRules() { return kRules; }

} // namespace tensmith::torch
