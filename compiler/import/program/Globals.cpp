#include "compiler/import/program/Globals.h"

#include "compiler/builder/Elementwise.h"
#include "compiler/import/program/NamedParameter.h"
#include "compiler/import/program/Rules.h"
#include "compiler/import/program/Walk.h"

namespace tensmith::program {
namespace {

Values loadGlobal(Node &node) {
  return {node.importer.globals.load(node.attributes.text("global"))};
}

Values storeGlobal(Node &node) {
  node.importer.globals.store(node.attributes.text("global"), node.tensor(0));
  return {};
}

constexpr Rule kRules[] = {
    {"ml_program.global_load", loadGlobal},   {"ml_program.global_load_const", loadGlobal},
    {"ml_program.global_store", storeGlobal}, {"util.global.load", loadGlobal},
    {"util.global.store", storeGlobal},
};

bool isStatic(const Type &type) { return std::ranges::count(type.shape, kDynamic) == 0; }

} // namespace

Rules globalRules() { return kRules; }

void Globals::addUses(const Op &op, Uses &uses) const {
  const Rule *rule = std::ranges::find(kRules, op.name, &Rule::name);
  bool isRandom = op.name == "stablehlo.rng";
  if (rule == std::end(kRules) && !isRandom)
    return;
  const Op *outer = importer.enter(&op);
  const std::string &name =
      declarationOf(isRandom ? kRandomCounter : op.attributes.text("global")).name;
  importer.enter(outer);
  uses.all.insert(name);
  if (isRandom || rule->lower == storeGlobal)
    uses.stored.insert(name);
}

Globals::Uses Globals::usesOf(std::span<const Function> functions) const {
  Uses uses;
  walkFunctions(importer.program, functions, [&](const Op &op) { addUses(op, uses); });
  return uses;
}

Globals::Names Globals::storedBy(const Op &op) const {
  Uses uses;
  if (!values.empty())
    importer.program.walk(op, [&](const Op &inner) { addUses(inner, uses); });
  return uses.stored;
}

const Global &Globals::declarationOf(const std::string &name) const {
  static const Global counter{kRandomCounter, {Type::Tensor, Element::of(ElementType::U64)}, true};
  const std::vector<Global> &globals = importer.program.globals;
  if (auto found = std::ranges::find(globals, name, &Global::name); found != globals.end())
    return *found;
  if (name != kRandomCounter)
    fail("global @{} is not defined", name);
  return counter;
}

void Globals::open(const Function &entry) {
  values.clear();
  homes.clear();
  Names needed = usesOf({&entry, 1}).all;
  if (needed.empty())
    return;
  Names initialized = usesOf(importer.program.initializers).stored;
  Names changing = usesOf(importer.program.functions).stored;
  initialize(needed);
  for (const std::string &name : needed) {
    const Global &global = declarationOf(name);
    bool startsAsZeros = !initialized.contains(name) && !global.parameter &&
                         (!global.initial ||
                          global.initial->bytes.find_first_not_of('\0') == std::string_view::npos);
    if (global.isMutable && changing.contains(name))
      values[name] = keepInContext(global, startsAsZeros);
  }
}

// Initializers become part of each entry function that needs them, where they fold to constants.
void Globals::initialize(const Names &needed) {
  Uses uses = usesOf(importer.program.initializers);
  bool needsInitializers = std::ranges::any_of(
      needed, [&](const std::string &name) { return uses.stored.contains(name); });
  Names names = needsInitializers ? uses.all : Names();
  names.insert(needed.begin(), needed.end());
  for (const std::string &name : names) {
    const Global &global = declarationOf(name);
    if (global.type.kind != Type::Tensor)
      fail("global @{} has a type that is not supported", name);
    Shape shape(global.type.shape.begin(), global.type.shape.end());
    if (global.parameter)
      values[name] = loadNamedParameter(importer.builder, *global.parameter, global.type);
    else if (global.initial)
      values[name] =
          conform(importer.constant(*global.initial, name), global.type, "the initial value");
    else if (isStatic(global.type))
      values[name] = zeros(importer.builder, global.type.element, shape);
  }
  isInitializing = true;
  for (const Function &initializer : importer.program.initializers)
    if (needsInitializers)
      importer.call(initializer, {});
  isInitializing = false;
}

Value Globals::keepInContext(const Global &global, bool startsAsZeros) {
  if (!isStatic(global.type))
    fail("global @{} is mutable, so it must have a static shape", global.name);
  Builder &builder = importer.builder;
  Value initial = load(global.name);
  Tensors &parts = homes[global.name];
  for (Tensor part : initial.parts)
    parts.push_back(
        builder.global(fmt::format("{}:{}", global.name, parts.size()), part.type(), part.shape()));
  if (startsAsZeros)
    return Value::of(initial.element, parts);
  // A loop of one step or none: unlike a branch, it copies nothing when it does not run.
  Tensor isReady = builder.global(global.name + ":ready", ElementType::Bool, {});
  Tensors current = builder.forLoop(1 - builder.readBack(isReady), parts,
                                    [&](const Dim &, const Tensors &) { return initial.parts; });
  builder.outputInto(isReady, full(builder, ElementType::Bool, {}, true));
  return Value::of(initial.element, current);
}

void Globals::close() {
  for (const auto &[name, parts] : homes)
    for (size_t n = 0; n < parts.size(); ++n)
      importer.builder.outputInto(parts[n], values.at(name).parts[n]);
}

Value Globals::load(const std::string &name) const {
  if (!values.contains(name))
    fail("global @{} has no value yet", name);
  return values.at(name);
}

void Globals::store(const std::string &name, const Value &value) {
  const Global &global = declarationOf(name);
  if (!global.isMutable && !isInitializing)
    fail("global @{} is not mutable", name);
  values[name] = conform(value, global.type, "the stored value");
}

} // namespace tensmith::program
