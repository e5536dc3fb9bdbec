// The entries that `params create` is given on its command line.
#pragma once

#include "tools/parameters/Archive.h"

namespace tensmith::tools {

/// NAME=SHAPExTYPE[=VALUE]
Entry declareSplat(std::string_view text);
/// The same, or NAME=@FILE.npy, or NAME=[SHAPExTYPE=]@FILE for raw bytes.
Entry declareData(std::string_view text);
/// NAME=[SHAPExTYPE=]@FILE[:OFFSET], where the file lies in the folder of `archivePath` or below
/// it.
Entry declareExternal(std::string_view text, const std::string &archivePath);

/// Makes `entry` repeat one element, or zeros if `value` is empty.
void setPattern(Entry &entry, const StoredType *type, std::string_view value);

/// The trimmed text before and after the first "=".
std::pair<std::string_view, std::string_view> splitAtEquals(std::string_view text);

} // namespace tensmith::tools
