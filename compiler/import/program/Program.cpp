#include "compiler/import/program/Program.h"

#include "compiler/import/program/NamedParameter.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Memory.h"

#include <algorithm>
#include <cstring>

namespace tensmith::program {
namespace {

using enum ElementType;
using llvm::APFloat;

/// Starts with the core's types, in their own order.
constexpr Format kFormats[] = {
    {"i1", Bool, 1},
    {"i8", I8, 8},
    {"i16", I16, 16},
    {"i32", I32, 32},
    {"i64", I64, 64},
    {"ui8", U8, 8},
    {"ui16", U16, 16},
    {"ui32", U32, 32},
    {"ui64", U64, 64},
    {"f16", F16, 16, APFloat::IEEEhalf},
    {"bf16", BF16, 16, APFloat::BFloat},
    {"f32", F32, 32, APFloat::IEEEsingle},
    {"f64", F64, 64, APFloat::IEEEdouble},
    {"i2", I8, 2},
    {"i4", I8, 4},
    {"i48", I64, 48},
    {"ui2", U8, 2},
    {"ui4", U8, 4},
    {"f4E2M1FN", U8, 4, APFloat::Float4E2M1FN},
    {"f6E2M3FN", U8, 6, APFloat::Float6E2M3FN},
    {"f6E3M2FN", U8, 6, APFloat::Float6E3M2FN},
    {"f8E3M4", U8, 8, APFloat::Float8E3M4},
    {"f8E4M3", U8, 8, APFloat::Float8E4M3},
    {"f8E4M3FN", U8, 8, APFloat::Float8E4M3FN},
    {"f8E4M3FNUZ", U8, 8, APFloat::Float8E4M3FNUZ},
    {"f8E4M3B11FNUZ", U8, 8, APFloat::Float8E4M3B11FNUZ},
    {"f8E5M2", U8, 8, APFloat::Float8E5M2},
    {"f8E5M2FNUZ", U8, 8, APFloat::Float8E5M2FNUZ},
    {"f8E8M0FNU", U8, 8, APFloat::Float8E8M0FNU},
};

void appendIntegers(const Attribute &attribute, std::string_view name, std::vector<int64_t> &list) {
  constexpr int64_t kLongestList = 1 << 16;
  const auto *elements = attribute.as<Elements>();
  if (const auto *integer = attribute.as<int64_t>()) {
    list.push_back(*integer);
  } else if (const auto *members = attribute.as<AttributeList>()) {
    for (const Attribute &member : *members)
      appendIntegers(member, name, list);
  } else if (elements && !elements->type.element.format->semantics &&
             std::ssize(list) + elements->type.elementCount() <= kLongestList) {
    for (int64_t n = 0; n < elements->type.elementCount(); ++n)
      list.push_back(elements->bitsAt(n));
  } else {
    fail("attribute `{}` must be a list of integers", name);
  }
}

template <typename Kind>
const Kind &require(const Attribute *attribute, std::string_view name, std::string_view kind) {
  if (!attribute)
    fail("attribute `{}` is missing", name);
  if (!attribute->as<Kind>())
    fail("attribute `{}` must be {}", name, kind);
  return *attribute->as<Kind>();
}

/// One byte for each element, from one for each or from one bit for each.
std::string unpackBooleans(std::string_view bytes, size_t count) {
  bool packed = bytes.size() != count && bytes.size() == (count + 7) / 8;
  std::string unpacked(packed ? count : bytes.size(), 0);
  for (size_t n = 0; n < unpacked.size(); ++n)
    unpacked[n] = packed ? (bytes[n / 8] >> n % 8) & 1 : bytes[n] != 0;
  return unpacked;
}

Global globalOf(const Op &op) {
  Global global{op.attributes.text("sym_name"),
                require<Type>(op.attributes.find("type"), "type", "a type"),
                op.attributes.flag("is_mutable")};
  for (const char *name : {"value", "initial_value"})
    if (const Attribute *initial = op.attributes.find(name); isNamedParameter(initial)) {
      global.parameter = *initial;
    } else if (initial) {
      if (!initial->as<Elements>())
        fail("the initial value of global @{} must be a constant in the file", global.name);
      global.initial = *initial->as<Elements>();
    }
  return global;
}

} // namespace

Nesting::Nesting(int &depth) : depth(depth) {
  constexpr int kDeepest = 128;
  if (depth == kDeepest)
    fail("the program is recursive, or nested more than {} deep", kDeepest);
  ++depth;
}

const Format *findFormat(std::string_view name) {
  if (name == "index")
    return &formatOf(I64);
  name.remove_prefix(name.starts_with("si"));
  const Format *found = std::ranges::find(kFormats, name, &Format::name);
  return found == std::end(kFormats) ? nullptr : found;
}

const Format &formatOf(ElementType type) { return kFormats[static_cast<size_t>(type)]; }

std::string Element::str() const {
  return isComplex ? fmt::format("complex<{}>", format->name)
                   : fmt::format("{}{}", quantized ? "quantized " : "", format->name);
}

int64_t Type::elementCount() const {
  constexpr int64_t kMostElements = int64_t{1} << 56;
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0)
      fail("a constant must have a static shape");
    if (__builtin_mul_overflow(count, size, &count) || count > kMostElements)
      fail("shape {} has too many elements", fmt::join(shape, "x"));
  }
  return count;
}

int64_t Elements::bitsAt(size_t index) const {
  ElementType storage = type.element.storage();
  size_t size = storageBytes(storage);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data() + index * size % bytes.size(), size);
  return isSigned(storage) ? llvm::SignExtend64(bits, 8 * size) : static_cast<int64_t>(bits);
}

double Elements::floatAt(size_t index) const {
  const Format &format = *type.element.format;
  return APFloat(format.semantics(), llvm::APInt(64, bitsAt(index)).trunc(format.bits))
      .convertToDouble();
}

Elements elementsFromRaw(const Type &type, std::string_view bytes,
                         std::shared_ptr<const void> owner) {
  const Format &format = *type.element.format;
  size_t count = type.elementCount();
  if (format.bits < 8) {
    auto copy = std::make_shared<std::string>(format.storage == Bool ? unpackBooleans(bytes, count)
                                                                     : std::string(bytes));
    for (char &byte : *copy)
      byte = isSigned(format.storage) ? llvm::SignExtend32(byte, format.bits)
                                      : byte & ((1 << format.bits) - 1);
    bytes = *copy;
    owner = copy;
  }
  Elements elements{type, bytes, std::move(owner)};
  if (!elements.isSplat() && bytes.size() != count * elements.elementBytes())
    fail("a constant of {} elements of {} cannot have {} bytes", count, type.element.str(),
         bytes.size());
  return elements;
}

Elements elementsFromRaw(const Type &type, std::string bytes) {
  auto owner = std::make_shared<std::string>(std::move(bytes));
  return elementsFromRaw(type, *owner, owner);
}

Elements elementsFromSparse(const Type &type, const Elements &indices, const Elements &values) {
  constexpr int64_t kMostElements = int64_t{1} << 30;
  int64_t count = values.type.elementCount();
  if (type.elementCount() > kMostElements || count > kMostElements)
    fail("a sparse constant can have at most {} elements", kMostElements);
  if (!values.type.element.storedLike(type.element) ||
      indices.type.elementCount() != count * std::ssize(type.shape))
    fail("a sparse constant must have a position for each value");
  // Fresh pages are zeros, and take no memory until they are written.
  using llvm::sys::Memory;
  size_t size = values.elementBytes(), denseBytes = type.elementCount() * size;
  std::error_code error;
  auto pages = std::make_shared<llvm::sys::OwningMemoryBlock>(
      Memory::allocateMappedMemory(denseBytes, nullptr, Memory::MF_READ | Memory::MF_WRITE, error));
  if (error)
    fail("there is no memory for a sparse constant of {} bytes", denseBytes);
  auto *dense = static_cast<char *>(pages->base());
  // Of any number of values at one position, the last stays.
  bool isOnePosition = count > 0 && (indices.isSplat() || type.shape.empty());
  for (int64_t n = isOnePosition ? count - 1 : 0; n < count; ++n) {
    int64_t offset = 0;
    for (auto [axis, extent] : llvm::enumerate(type.shape)) {
      int64_t index = indices.bitsAt(n * type.shape.size() + axis);
      if (index < 0 || index >= extent)
        fail("index {} of a sparse constant is outside a dimension of {}", index, extent);
      offset = offset * extent + index;
    }
    values.bytes.copy(dense + offset * size, size, n * size % values.bytes.size());
  }
  return {type, std::string_view(dense, denseBytes), pages};
}

void failElided(std::string_view resource) {
  fail("the data of constant `{}` is not in the file; export the program without eliding constants",
       resource);
}

void Attributes::set(std::string_view name, Attribute value) {
  names.emplace_back(name);
  values.push_back(std::move(value));
}

void Attributes::merge(const Attributes &other) {
  for (size_t n = 0; n < other.names.size(); ++n)
    set(other.names[n], other.values[n]);
}

const Attribute *Attributes::find(std::string_view name) const {
  auto found = std::ranges::find(names, name);
  return found == names.end() ? nullptr : &values[found - names.begin()];
}

int64_t Attributes::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !find(name) ? *fallback : require<int64_t>(find(name), name, "an integer");
}

double Attributes::real(std::string_view name, double fallback) const {
  const Attribute *attribute = find(name);
  if (attribute && attribute->as<int64_t>())
    return static_cast<double>(*attribute->as<int64_t>());
  return attribute ? require<double>(attribute, name, "a number") : fallback;
}

std::string Attributes::text(std::string_view name,
                             std::optional<std::string_view> fallback) const {
  return fallback && !find(name) ? std::string(*fallback)
                                 : require<std::string>(find(name), name, "a name");
}

std::vector<int64_t> Attributes::integers(std::string_view name) const {
  std::vector<int64_t> list;
  if (const Attribute *attribute = find(name))
    appendIntegers(*attribute, name, list);
  return list;
}

const Elements &Attributes::elements(std::string_view name) const {
  return require<Elements>(find(name), name, "a constant tensor");
}

AttributeList Attributes::list(std::string_view name) const {
  const Attribute *attribute = find(name);
  return attribute && attribute->as<AttributeList>() ? *attribute->as<AttributeList>()
                                                     : AttributeList();
}

Attributes Attributes::dictionary(std::string_view name) const {
  const Attribute *attribute = find(name);
  return attribute && attribute->as<Attributes>() ? *attribute->as<Attributes>() : Attributes();
}

const std::vector<ValueId> &Region::results() const {
  if (ops.empty() || !ops.back().isReturn())
    fail("a function or a region must end in a return");
  return ops.back().operands;
}

const Op *Region::definitionOf(ValueId id) const {
  auto found = std::ranges::find_if(
      ops, [&](const Op &op) { return std::ranges::count(op.results, id, &Definition::id) > 0; });
  return found == ops.end() ? nullptr : &*found;
}

void Program::add(Op op) {
  if (op.name == "module" || op.name == "builtin.module") {
    size_t earlier = functions.size();
    for (Region &region : op.regions)
      for (Op &member : region.ops) {
        if (const Attribute *mesh = member.attributes.find("mesh");
            mesh && member.name == "sdy.mesh")
          op.attributes.set("@" + member.attributes.text("sym_name"), *mesh);
        add(std::move(member));
      }
    for (Function &function : std::span(functions).subspan(earlier))
      if (!function.attributes.find("module"))
        function.attributes.set("module", {op.attributes});
  } else if (op.name.ends_with(".global")) {
    Global global = globalOf(op);
    if (std::ranges::count(globals, global.name, &Global::name) > 0)
      fail("global @{} is defined twice", global.name);
    globals.push_back(std::move(global));
  } else if (op.name == "util.initializer" && !op.regions.empty()) {
    initializers.push_back({"", op.place, false, std::move(op.regions[0])});
  } else if (op.name.ends_with(".func")) {
    std::string name = op.attributes.text("sym_name");
    if (std::ranges::count(functions, name, &Function::name) > 0)
      fail("function @{} is defined twice", name);
    std::string visibility = op.attributes.text("sym_visibility", "");
    if (!op.regions.empty() && !op.regions[0].ops.empty())
      functions.push_back({name, op.place, visibility.empty() || visibility == "public",
                           std::move(op.regions[0]), op.attributes});
    else
      declarations.push_back(name);
  } else if (op.name != "sdy.mesh") {
    fail("{} is not supported outside a function", op.name);
  }
}

const Function &Program::function(std::string_view name) const {
  auto found = std::ranges::find(functions, name, &Function::name);
  if (found == functions.end())
    fail("function @{} is not defined", name);
  return *found;
}

bool Program::callsDeclaration(const Op &op) const {
  return op.name.ends_with(".call") &&
         std::ranges::count(declarations, op.attributes.text("callee")) > 0;
}

const Function *Program::calleeOf(const Op &op) const {
  if (callsDeclaration(op))
    fail("@{} has no body, so it cannot be called for single elements",
         op.attributes.text("callee"));
  if (op.name == "func.call" || op.name == "util.call")
    return &function(op.attributes.text("callee"));
  return op.name == "stablehlo.composite" ? &function(op.attributes.text("decomposition"))
                                          : nullptr;
}

} // namespace tensmith::program
