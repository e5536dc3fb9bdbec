// IREE's `#flow.parameter.named<"scope"::"name">`, and the older `#stream.parameter.named`.
#pragma once

#include "compiler/import/program/Value.h"
#include "compiler/import/stablehlo/read/Scanner.h"

namespace tensmith::program {

inline constexpr std::string_view kNamedParameter = "parameter.named";

/// Reads what follows that keyword.
Attribute readNamedParameter(Scanner &scanner);
bool isNamedParameter(const Attribute *attribute);
Value loadNamedParameter(Builder &builder, const Attribute &attribute, const Type &type);

} // namespace tensmith::program
