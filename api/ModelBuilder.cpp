// Functions, their inputs and outputs, and compiling. Ops.cpp has the ops.
#include "api/BuilderState.h"
#include "compiler/builder/Call.h"

namespace tensmith::inline v1 {
namespace {

template <typename Compile>
Module compileWith(const CompileSettings &settings, Compile compile) {
  CompileOptions options{.targets = settings.targets,
                         .kernelFiles = settings.link,
                         .precision = ElementType(settings.precision)};
  if (!llvm::is_contained({TENSMITH_F32, TENSMITH_F16, TENSMITH_BF16}, settings.precision))
    throw Error("the precision must be f32, f16 or bf16");
  std::vector<std::byte> bytes;
  detail::publicly(
      [&] { compile(options, [&](auto piece) { llvm::append_range(bytes, piece); }); });
  return Module(std::move(bytes));
}

void requireNewName(Builder &builder, const std::vector<graph::Port> &ports,
                    const std::string &name) {
  if (name.empty() || std::ranges::count(ports, name, &graph::Port::name) > 0)
    builder.fail(fmt::format("the name {:?} is empty or taken", name));
}

} // namespace

namespace detail {

void BuilderState::begin(const std::string &name) {
  if (name.empty() || !functions.insert(name).second)
    throw Error(fmt::format("the function name {:?} is empty or taken", name));
  end();
  builder.beginFunction(current = name);
  isOpen = true;
}

void BuilderState::end() {
  if (std::exchange(isOpen, false))
    builder.endFunction();
  firstValue += std::exchange(tensors, {}).size();
  named.clear();
}

Value BuilderState::wrap(Tensor tensor) {
  tensors.push_back(tensor);
  return {shared_from_this(), firstValue + tensors.size() - 1};
}

Tensor BuilderState::tensorOf(const Value &value) {
  if (value.state.get() != this || value.number < firstValue)
    builder.fail("a value belongs to another function");
  return tensors[value.number - firstValue];
}

Tensors BuilderState::tensorsOf(const std::vector<Value> &values) {
  Tensors found;
  for (const Value &value : values)
    found.push_back(tensorOf(value));
  return found;
}

ElementType BuilderState::typeOf(tensmith_type type) {
  if (!tensmith_type_name(type))
    builder.fail(fmt::format("there is no element type {}", int(type)));
  return static_cast<ElementType>(type);
}

Dim BuilderState::dimOf(const Size &size) {
  if (size.name.empty())
    return size.number;
  if (!named.contains(size.name))
    builder.fail(fmt::format("no input has a dimension named {:?}", size.name));
  return named.at(size.name);
}

} // namespace detail

tensmith_type Value::type() const {
  detail::BuilderState &owner = detail::BuilderState::of(*this);
  return owner.build("type", [&] { return tensmith_type(owner.tensorOf(*this).type()); });
}

Sizes Value::shape() const {
  detail::BuilderState &owner = detail::BuilderState::of(*this);
  Sizes sizes;
  for (const Dim &dim : owner.build("shape", [&] { return owner.tensorOf(*this).shape(); }))
    sizes.push_back(dim.isConstant()
                        ? Size(dim.constantTerm())
                        : Size(owner.named.emplace(owner.builder.describe(dim), dim).first->first));
  return sizes;
}

ModelBuilder::ModelBuilder() : state(std::make_shared<detail::BuilderState>()) {}

void ModelBuilder::function(const std::string &name) { state->begin(name); }

Value ModelBuilder::input(const std::string &name, tensmith_type type, const Sizes &shape) {
  return state->build(fmt::format("input {:?}", name), [&] {
    Builder &builder = state->builder;
    requireNewName(builder, builder.state().signature.inputs, name);
    ElementType element = state->typeOf(type);
    // Checked first, as a symbol that no input has would never get a value.
    Shape dims;
    for (const Size &size : shape)
      dims.emplace_back(size.name.empty() ? size.number : 1);
    checkLimits(builder, dims);
    for (auto [size, dim] : llvm::zip(shape, dims))
      if (!size.name.empty())
        dim = state->named[size.name] = builder.symbol(size.name);
    return state->wrap(builder.input(name, element, dims));
  });
}

Value ModelBuilder::constant(const TensorView &tensor) {
  return state->build("constant", [&] {
    ElementType type = state->typeOf(tensor.type);
    if (tensor.count != TensorView::elementsIn(tensor.shape))
      state->builder.fail(fmt::format("{} elements do not make up shape [{}]", tensor.count,
                                      fmt::join(tensor.shape, ", ")));
    std::span bytes(static_cast<const std::byte *>(tensor.data), tensor.count * storageBytes(type));
    return state->wrap(state->builder.constant(type, tensor.shape, bytes));
  });
}

void ModelBuilder::output(const std::string &name, const Value &value) {
  state->build(fmt::format("output {:?}", name), [&] {
    requireNewName(state->builder, state->builder.state().signature.outputs, name);
    state->builder.output(name, state->tensorOf(value));
  });
}

std::vector<Value> ModelBuilder::call(const std::string &name, const std::vector<Value> &inputs,
                                      const std::vector<Result> &results) {
  return state->build(fmt::format("call of {:?}", name), [&] {
    std::vector<CallResult> wanted;
    for (const Result &result : results) {
      wanted.push_back({state->typeOf(result.type)});
      for (const Size &size : result.shape)
        wanted.back().shape.push_back(state->dimOf(size));
    }
    std::vector<Value> values;
    for (Tensor result : callExternal(state->builder, name, state->tensorsOf(inputs), wanted))
      values.push_back(state->wrap(result));
    return values;
  });
}

Module ModelBuilder::compile(const CompileSettings &settings) {
  if (state->functions.empty())
    throw Error("the builder has no function");
  state->end();
  return compileWith(settings, std::bind_front(&Source::compile, &state->source));
}

Module compile(const std::filesystem::path &model, const CompileSettings &settings) {
  return compileWith(settings, std::bind_front(compileFile, model.string()));
}

} // namespace tensmith::inline v1
