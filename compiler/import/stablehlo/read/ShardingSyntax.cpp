#include "compiler/import/stablehlo/read/ShardingSyntax.h"

namespace tensmith::program {
namespace {

/// `{"a", "b":(1)2, ?}p1`
Attribute readDimension(Scanner &scanner) {
  AttributeList axes;
  scanner.expect("{");
  scanner.list("}", [&] {
    if (scanner.accept("?"))
      return;
    Attributes axis;
    axis.set("name", {scanner.string()});
    if (scanner.accept(":")) {
      scanner.skipBrackets();
      axis.set("is_part", {scanner.integer()});
    }
    axes.push_back({axis});
  });
  if (scanner.peek() == 'p')
    scanner.word();
  return {axes};
}

Attribute readList(Scanner &scanner, std::string_view open, std::string_view close,
                   Attribute (*readMember)(Scanner &)) {
  AttributeList members;
  scanner.expect(open);
  scanner.list(close, [&] { members.push_back(readMember(scanner)); });
  return {members};
}

Attribute readMeshAxis(Scanner &scanner) {
  Attributes axis;
  axis.set("name", {scanner.string()});
  scanner.expect("=");
  axis.set("size", {scanner.integer()});
  return {axis};
}

} // namespace

Attribute readMesh(Scanner &scanner) {
  Attributes mesh;
  scanner.expect("<");
  mesh.set("axes", readList(scanner, "[", "]", readMeshAxis));
  if (scanner.accept(",")) {
    scanner.expectWord("device_ids");
    scanner.expect("=");
    mesh.set("device_ids",
             readList(scanner, "[", "]", [](Scanner &ids) { return Attribute{ids.integer()}; }));
  }
  scanner.expect(">");
  return {mesh};
}

Attribute readSharding(Scanner &scanner) {
  Attributes sharding;
  scanner.expect("<");
  sharding.set("mesh", scanner.accept("@") ? Attribute{scanner.name()}
                                           : (scanner.expectWord("mesh"), readMesh(scanner)));
  scanner.expect(",");
  sharding.set("dimensions", readList(scanner, "[", "]", readDimension));
  while (scanner.accept(",")) {
    if (scanner.word() == "unreduced")
      sharding.set("is_unreduced", {int64_t{1}});
    scanner.expect("=");
    if (scanner.peek() != '{')
      scanner.word();
    scanner.skipBrackets();
  }
  scanner.expect(">");
  return {sharding};
}

Attribute readShardings(Scanner &scanner) { return readList(scanner, "[", "]", readSharding); }

Attribute readAxisNames(Scanner &scanner) {
  return readList(scanner, "{", "}", [](Scanner &names) { return Attribute{names.string()}; });
}

} // namespace tensmith::program
