#include "compiler/import/program/Rules.h"

#include "compiler/import/stablehlo/rules/Sharding.h"
#include "compiler/import/torch/Rules.h"

namespace tensmith::program {
namespace {

/// Other names for ops that have a rule.
constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"@mhlo.acos", "chlo.acos"},
    {"@mhlo.acosh", "chlo.acosh"},
    {"@mhlo.asin", "chlo.asin"},
    {"@mhlo.asinh", "chlo.asinh"},
    {"@mhlo.atanh", "chlo.atanh"},
    {"@mhlo.cosh", "chlo.cosh"},
    {"@mhlo.erf", "chlo.erf"},
    {"@mhlo.sinh", "chlo.sinh"},
    {"@mhlo.tan", "stablehlo.tan"},
    {"arith.addf", "stablehlo.add"},
    {"arith.andi", "stablehlo.and"},
    {"arith.divf", "stablehlo.divide"},
    {"arith.divsi", "stablehlo.divide"},
    {"arith.extf", "stablehlo.convert"},
    {"arith.fptosi", "stablehlo.convert"},
    {"arith.maximumf", "stablehlo.maximum"},
    {"arith.minimumf", "stablehlo.minimum"},
    {"arith.mulf", "stablehlo.multiply"},
    {"arith.muli", "stablehlo.multiply"},
    {"arith.negf", "stablehlo.negate"},
    {"arith.ori", "stablehlo.or"},
    {"arith.remf", "stablehlo.remainder"},
    {"arith.remsi", "stablehlo.remainder"},
    {"arith.select", "stablehlo.select"},
    {"arith.shli", "stablehlo.shift_left"},
    {"arith.shrsi", "stablehlo.shift_right_arithmetic"},
    {"arith.shrui", "stablehlo.shift_right_logical"},
    {"arith.subf", "stablehlo.subtract"},
    {"arith.truncf", "stablehlo.convert"},
    {"arith.xori", "stablehlo.xor"},
    {"chlo.broadcast_add", "stablehlo.add"},
    {"chlo.broadcast_and", "stablehlo.and"},
    {"chlo.broadcast_atan2", "stablehlo.atan2"},
    {"chlo.broadcast_compare", "stablehlo.compare"},
    {"chlo.broadcast_complex", "stablehlo.complex"},
    {"chlo.broadcast_divide", "stablehlo.divide"},
    {"chlo.broadcast_maximum", "stablehlo.maximum"},
    {"chlo.broadcast_minimum", "stablehlo.minimum"},
    {"chlo.broadcast_multiply", "stablehlo.multiply"},
    {"chlo.broadcast_next_after", "chlo.next_after"},
    {"chlo.broadcast_or", "stablehlo.or"},
    {"chlo.broadcast_polygamma", "chlo.polygamma"},
    {"chlo.broadcast_power", "stablehlo.power"},
    {"chlo.broadcast_remainder", "stablehlo.remainder"},
    {"chlo.broadcast_select", "stablehlo.select"},
    {"chlo.broadcast_shift_left", "stablehlo.shift_left"},
    {"chlo.broadcast_shift_right_arithmetic", "stablehlo.shift_right_arithmetic"},
    {"chlo.broadcast_shift_right_logical", "stablehlo.shift_right_logical"},
    {"chlo.broadcast_subtract", "stablehlo.subtract"},
    {"chlo.broadcast_xor", "stablehlo.xor"},
    {"chlo.broadcast_zeta", "chlo.zeta"},
    {"chlo.tan", "stablehlo.tan"},
    {"complex.abs", "stablehlo.abs"},
    {"complex.add", "stablehlo.add"},
    {"complex.atan2", "stablehlo.atan2"},
    {"complex.conj", "chlo.conj"},
    {"complex.constant", "arith.constant"},
    {"complex.cos", "stablehlo.cosine"},
    {"complex.create", "stablehlo.complex"},
    {"complex.div", "stablehlo.divide"},
    {"complex.exp", "stablehlo.exponential"},
    {"complex.expm1", "stablehlo.exponential_minus_one"},
    {"complex.im", "stablehlo.imag"},
    {"complex.log", "stablehlo.log"},
    {"complex.log1p", "stablehlo.log_plus_one"},
    {"complex.mul", "stablehlo.multiply"},
    {"complex.neg", "stablehlo.negate"},
    {"complex.pow", "stablehlo.power"},
    {"complex.re", "stablehlo.real"},
    {"complex.rsqrt", "stablehlo.rsqrt"},
    {"complex.sign", "stablehlo.sign"},
    {"complex.sin", "stablehlo.sine"},
    {"complex.sqrt", "stablehlo.sqrt"},
    {"complex.sub", "stablehlo.subtract"},
    {"complex.tan", "stablehlo.tan"},
    {"complex.tanh", "stablehlo.tanh"},
    {"math.absf", "stablehlo.abs"},
    {"math.absi", "stablehlo.abs"},
    {"math.acos", "chlo.acos"},
    {"math.acosh", "chlo.acosh"},
    {"math.asin", "chlo.asin"},
    {"math.asinh", "chlo.asinh"},
    {"math.atan", "chlo.atan"},
    {"math.atan2", "stablehlo.atan2"},
    {"math.atanh", "chlo.atanh"},
    {"math.cbrt", "stablehlo.cbrt"},
    {"math.ceil", "stablehlo.ceil"},
    {"math.cos", "stablehlo.cosine"},
    {"math.cosh", "chlo.cosh"},
    {"math.ctlz", "stablehlo.count_leading_zeros"},
    {"math.ctpop", "stablehlo.popcnt"},
    {"math.erf", "chlo.erf"},
    {"math.erfc", "chlo.erfc"},
    {"math.exp", "stablehlo.exponential"},
    {"math.expm1", "stablehlo.exponential_minus_one"},
    {"math.floor", "stablehlo.floor"},
    {"math.ipowi", "stablehlo.power"},
    {"math.isfinite", "stablehlo.is_finite"},
    {"math.isinf", "chlo.is_inf"},
    {"math.log", "stablehlo.log"},
    {"math.log1p", "stablehlo.log_plus_one"},
    {"math.powf", "stablehlo.power"},
    {"math.round", "stablehlo.round_nearest_afz"},
    {"math.roundeven", "stablehlo.round_nearest_even"},
    {"math.rsqrt", "stablehlo.rsqrt"},
    {"math.sin", "stablehlo.sine"},
    {"math.sinh", "chlo.sinh"},
    {"math.sqrt", "stablehlo.sqrt"},
    {"math.tan", "stablehlo.tan"},
    {"math.tanh", "stablehlo.tanh"},
    {"stablehlo.uniform_dequantize", "stablehlo.convert"},
    {"stablehlo.uniform_quantize", "stablehlo.convert"},
};

/// If it has both, `elementwise` is for single elements.
struct Entry {
  const Rule *rule = nullptr;
  const ElementwiseRule *elementwise = nullptr;
};

const std::map<std::string_view, Entry> &entries() {
  static const auto table = [] {
    std::map<std::string_view, Entry> byName;
    for (Rules family :
         {callRules(), checkRules(), globalRules(), contractionRules(), controlFlowRules(),
          indexingRules(), linearAlgebraRules(), normalizationRules(), randomRules(),
          reductionRules(), shapeRules(), sortRules(), tensorFlowRules(), dispatchRules(),
          scfRules(), tensorRules(), tosaRules(), collectiveRules(), shardingRules()})
      for (const Rule &rule : family)
        byName[rule.name].rule = &rule;
    for (auto family : {elementwiseRules(), arithRules()})
      for (const ElementwiseRule &rule : family)
        byName[rule.name].elementwise = &rule;
    for (auto [synonym, name] : kSynonyms)
      byName[synonym] = byName.at(name);
    return byName;
  }();
  return table;
}

} // namespace

std::string ruleNameOf(const Op &op) {
  if (op.name.starts_with("linalg.") && op.attributes.find("is_reduction"))
    return "linalg.generic";
  return op.name == "stablehlo.custom_call" ? "@" + op.attributes.text("call_target_name", "")
                                            : op.name;
}

bool isSupported(std::string_view name) {
  return entries().contains(name) || torch::findRule(name);
}

const ElementwiseRule *findElementwiseRule(std::string_view name) {
  return entries().contains(name) ? entries().at(name).elementwise : nullptr;
}

Values lower(std::string_view name, Node &node) {
  if (const torch::Rule *rule = torch::findRule(name)) {
    torch::Call call(node);
    return rule->lower(call).values;
  }
  if (!isSupported(name))
    fail("the op is not supported here");
  const Entry &entry = entries().at(name);
  return entry.rule ? entry.rule->lower(node) : lowerElementwise(*entry.elementwise, node);
}

std::vector<std::string_view> supportedOps() {
  std::vector<std::string_view> names;
  for (const auto &[name, entry] : entries())
    names.push_back(name);
  return names;
}

} // namespace tensmith::program
