// In bytecode, an op's properties are its attributes in alphabetical order, without their names.
#pragma once

#include <string_view>

namespace tensmith::program {

// Each gives the names, separated by spaces, or nothing if no rule reads any. `-` is one that no
// rule reads, and a name that ends in `?` may be absent.

/// For VHLO's `name_v1`, `name_v2`, ...
std::string_view portableProperties(std::string_view versionedName);
/// For an op of StableHLO, CHLO or `func`, with its dialect. Unlike VHLO's, these lists may change
/// from release to release, so they are complete and the reader can tell.
std::string_view plainProperties(std::string_view name);

} // namespace tensmith::program
