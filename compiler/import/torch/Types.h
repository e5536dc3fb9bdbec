// The torch dialect's types, in the terms of a Program.
//
// A number is a bare scalar, a string is a tensor of its bytes, `None` is a token, and a list is a
// tuple.
#pragma once

#include "compiler/import/stablehlo/read/AttributeParser.h"

namespace tensmith::torch {

/// Reads what follows `!torch.`.
program::Type readType(program::AttributeParser &parser);

program::Type numberType(ElementType type);
program::Type textType();

/// The type of a list or an optional, which does not say what its value holds.
program::Type openType();
bool isOpen(const program::Type &type);

/// Whether the text has a type of the dialect.
bool hasTorchText(std::string_view text);

} // namespace tensmith::torch
