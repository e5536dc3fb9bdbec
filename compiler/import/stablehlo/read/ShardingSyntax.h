// Shardy's meshes and shardings in text. The reader of bytecode gives them the same form.
//
//   a mesh      {axes = [{name, size}, ...], device_ids = [...]}
//   a sharding  {mesh = a name or a mesh, dimensions = [[{name, is_part}, ...], ...], is_unreduced}
#pragma once

#include "compiler/import/stablehlo/read/Scanner.h"

namespace tensmith::program {

/// `<["a"=2, "b"=4], device_ids=[...]>`
Attribute readMesh(Scanner &scanner);
/// `<@mesh, [{"a", "b"}, {?}], replicated={...}>`
Attribute readSharding(Scanner &scanner);
/// `[sharding, ...]`
Attribute readShardings(Scanner &scanner);
/// `{"a", "b"}`, as a list of names.
Attribute readAxisNames(Scanner &scanner);

} // namespace tensmith::program
