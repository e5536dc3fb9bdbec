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

Rules callRules();
Rules checkRules();
Rules globalRules();

// In stablehlo/rules.
Rules contractionRules();
Rules controlFlowRules();
Rules indexingRules();
Rules linearAlgebraRules();
Rules normalizationRules();
Rules randomRules();
Rules reductionRules();
Rules shapeRules();
Rules sortRules();
Rules tensorFlowRules();

// In linalg/rules.
Rules dispatchRules();
Rules scfRules();
Rules tensorRules();
Rules tosaRules();
Values lowerGeneric(Node &node);

struct StoredNumber {
  Element element;
  Number number;
};
using StoredNumbers = std::vector<StoredNumber>;

/// What an elementwise rule knows besides its operands' values.
struct OpFacts {
  const Attributes &attributes;
  /// Of the last operand.
  const Format &format;
  const Element &result;
};

/// The operands of an elementwise op, loaded.
struct Operands : OpFacts {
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
  std::optional<Expr> (*symbolic)(const OpFacts &, const Exprs &) = nullptr;
  /// Otherwise all operands have one type.
  bool firstOperandDiffers = false;
};
std::span<const ElementwiseRule> elementwiseRules();
std::span<const ElementwiseRule> arithRules();

// `direction` is one of EQ, NE, LT, LE, GT and GE.
Scalar compareScalars(std::string_view direction, Scalar a, Scalar b);
/// 1 or 0.
Expr compareExprs(std::string_view direction, const Expr &a, const Expr &b);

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
