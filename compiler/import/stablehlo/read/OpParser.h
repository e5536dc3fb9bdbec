// Ops, regions and the names of values in MLIR's text.
#pragma once

#include "compiler/import/stablehlo/read/AttributeParser.h"

#include <unordered_map>

namespace tensmith::program {

class OpParser : public AttributeParser {
public:
  using AttributeParser::AttributeParser;
  Program program();

private:
  using Types = std::vector<Type>;
  struct Argument {
    std::string_view spelling;
    Type type;
    std::string name;
    Attributes attributes;
  };
  using Arguments = std::vector<Argument>;

  std::string_view valueName();
  ValueId define(std::string_view spelling, size_t count);
  ValueId operand();
  Argument argument();
  Region region(Arguments arguments = {});
  void optionalAttributes(Op &op);
  Op operation();

  /// Reads what follows an op's name, and gives types that end in those of its results.
  using Form = Types (OpParser::*)(Op &);
  Types generic(Op &op);
  Types pretty(Op &op);
  Types signature(Op &op);

  // CustomForms.cpp has these.
  static Form formOf(std::string_view name);
  Types module(Op &op);
  Types mesh(Op &op);
  Types manualComputation(Op &op);
  Types function(Op &op);
  Types global(Op &op);
  Types globalAccess(Op &op);
  Types constantOp(Op &op);
  Types reduce(Op &op);
  Types whileLoop(Op &op);
  Types slice(Op &op);
  Types scan(Op &op);
  Types query(Op &op);
  Types compareIntegers(Op &op);
  Types constantShape(Op &op);
  Types constraint(Op &op);
  Types assuming(Op &op);

  /// In torch/Forms.cpp.
  Types torchOp(Op &op);

  void item(Op &op);
  void keywordItem(Op &op, std::string_view keyword);

  struct Group {
    ValueId first;
    size_t count;
  };
  std::unordered_map<std::string_view, Group> visible;
  /// The keys of `visible`, oldest first, so that a region can take its own away.
  std::vector<std::string_view> definitions;
  ValueId nextId = 0;
};

} // namespace tensmith::program
