// The table of supported ops. Each family's file holds its own rows.
#pragma once

#include "compiler/import/program/Node.h"

namespace tensmith::program {

struct Rule {
  /// An op's name, or `@` and the target of a custom call.
  std::string_view name;
  /// Returns the op's results, in order.
  Values (*lower)(Node &);
};
using Rules = std::span<const Rule>;

Rules checkRules();
Rules contractionRules();
Rules controlFlowRules();
Rules indexingRules();
Rules linearAlgebraRules();
Rules normalizationRules();
Rules randomRules();
Rules reductionRules();
Rules shapeRules();
Rules sortRules();

struct StoredNumber {
  Element element;
  Number number;
};
using StoredNumbers = std::vector<StoredNumber>;

/// The operands of an elementwise op, loaded.
struct Operands {
  const Attributes &attributes;
  /// Of the last operand.
  const Format &format;
  Numbers numbers;

  Scalar operator[](size_t index) const { return numbers[index].re; }
};

/// An op that works on each element alone, and so also inside the region of a reduction.
struct ElementwiseRule {
  std::string_view name;
  size_t operandCount;
  /// Its result is converted to the op's type.
  Number (*real)(const Operands &);
  /// Null if the op takes no complex numbers.
  Number (*complex)(const Operands &) = nullptr;
  /// The same on integers that follow from the symbols, where an expression can say it.
  std::optional<Expr> (*symbolic)(const Attributes &, const Exprs &) = nullptr;
};
std::span<const ElementwiseRule> elementwiseRules();

/// Gives the stored result.
Number apply(const ElementwiseRule &rule, const Attributes &attributes,
             const StoredNumbers &operands, const Element &result, Indices position = {});
Values lowerElementwise(const ElementwiseRule &rule, Node &node);

std::string ruleNameOf(const Op &op);
bool isSupported(std::string_view name);
/// Null if there is none.
const ElementwiseRule *findElementwiseRule(std::string_view name);
Values lower(std::string_view name, Node &node);
/// In alphabetical order.
std::vector<std::string_view> supportedOps();

} // namespace tensmith::program
