#include "compiler/import/program/Walk.h"

#include <algorithm>
#include <set>

namespace tensmith::program {
namespace {

/// Starts with the last of `waiting`, and enters no function that is among `called`.
void walkFrom(const Program &program, std::vector<const Op *> waiting, std::set<std::string> called,
              llvm::function_ref<void(const Op &)> visit) {
  auto enter = [&](const Region &region) {
    for (const Op &inner : region.ops)
      waiting.push_back(&inner);
  };
  while (!waiting.empty()) {
    const Op &next = *waiting.back();
    waiting.pop_back();
    visit(next);
    std::ranges::for_each(next.regions, enter);
    // A callee that is not defined is left to the call's own rule, which knows the place.
    for (const char *attribute : {"callee", "decomposition"}) {
      const Attribute *given = next.attributes.find(attribute);
      const std::string *name = given ? given->as<std::string>() : nullptr;
      if (name && called.insert(*name).second)
        if (auto callee = std::ranges::find(program.functions, *name, &Function::name);
            callee != program.functions.end())
          enter(callee->body);
    }
  }
}

} // namespace

void Program::walk(const Op &op, llvm::function_ref<void(const Op &)> visit) const {
  walkFrom(*this, {&op}, {}, visit);
}

void walkFunctions(const Program &program, std::span<const Function> functions,
                   llvm::function_ref<void(const Op &)> visit) {
  std::vector<const Op *> waiting;
  std::set<std::string> called;
  for (const Function &function : functions) {
    called.insert(function.name);
    for (const Op &op : function.body.ops)
      waiting.push_back(&op);
  }
  std::ranges::reverse(waiting);
  walkFrom(program, std::move(waiting), std::move(called), visit);
}

} // namespace tensmith::program
