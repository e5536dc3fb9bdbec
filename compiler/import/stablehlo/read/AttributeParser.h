// Types, attributes and constants in MLIR's text.
#pragma once

#include "compiler/import/stablehlo/read/CopyBudget.h"
#include "compiler/import/stablehlo/read/Scanner.h"

namespace tensmith::program {

/// Gives a struct the form that rules read: dimension numbers are among the op's own attributes,
/// and a channel is its number, as both are in VHLO.
void setFlattened(Attributes &into, std::string_view name, Attribute value);

class AttributeParser : public Scanner {
public:
  using Scanner::Scanner;

  Type type();
  /// One type, or any number in parentheses. Each may be followed by attributes.
  std::vector<Type> resultTypes(AttributeList *attributes = nullptr);

  Attribute attribute();
  /// A constant with its type. A plain number is a tensor of rank 0.
  Elements constant();
  /// `{name = value, ...}`.
  void dictionary(Attributes &into);
  /// `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`.
  void convolutionAxes(Attributes &into);
  /// Passes a `loc(...)` if one comes next, and gives its name if it is only a name.
  std::string location();
  /// `#name = attribute` or `!name = type`.
  void aliasDefinition();

protected:
  int depth = 0;

private:
  Element element();
  Element quantizedElement();
  Attribute numberAttribute();
  Attribute dialectAttribute();
  void fields(std::string_view close, Attributes &into);

  std::string literal(const Type &type);
  void appendLiteral(const Element &element, std::string &bytes);
  Elements sparse(const Type &type);
  Elements resource(const Type &type);

  struct Alias {
    Attribute value;
    /// What a copy takes from the budget.
    size_t cost;
  };
  /// A type's is an attribute that holds it.
  std::map<std::string, Alias, std::less<>> attributeAliases, typeAliases;
  CopyBudget budget{file.size()};
  /// The hexadecimal text of each blob at the end of the file, once one has been asked for.
  std::map<std::string, std::string_view> resources;
};

} // namespace tensmith::program
