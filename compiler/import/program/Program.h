// An MLIR program as plain data. Every reader gives this form, whatever the dialects.
//
// Nothing here is verified but that each operand is defined: a rule checks what it uses.
#pragma once

#include "compiler/graph/Expr.h"
#include "format/ElementType.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <fmt/format.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <variant>
#include <vector>

namespace tensmith::program {

/// A fault in the program. Whoever knows the place catches it.
class Invalid : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments &&...arguments) {
  throw Invalid(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Bounds the recursion over regions, calls, types and attributes.
class Nesting {
public:
  explicit Nesting(int &depth);
  Nesting(const Nesting &) = delete;
  ~Nesting() { --depth; }

private:
  int &depth;
};

/// A kind of real number. One that is narrower than a byte takes a whole byte: an integer by its
/// value, and a float by its bits.
struct Format {
  std::string_view name;
  ElementType storage;
  int bits;
  /// Null for an integer.
  const llvm::fltSemantics &(*semantics)() = nullptr;

  bool isSmallFloat() const { return semantics && !isFloat(storage); }
  bool isSmallInteger() const {
    return isInteger(storage) && !semantics && bits < 8 * int(storageBytes(storage));
  }
};
/// Null if there is none of that name.
const Format *findFormat(std::string_view name);
const Format &formatOf(ElementType type);

/// real = (stored - zeroPoint) * scale, with one pair for the tensor or for each step along `axis`.
struct QuantizedType {
  ElementType expressed = ElementType::F32;
  std::vector<double> scales;
  std::vector<int64_t> zeroPoints;
  std::optional<size_t> axis;
  int64_t lowest = 0, highest = 0;
};

struct Element {
  const Format *format = &formatOf(ElementType::F32);
  bool isComplex = false;
  std::shared_ptr<const QuantizedType> quantized;

  static Element of(ElementType type) { return {&formatOf(type)}; }
  ElementType storage() const { return format->storage; }
  size_t partCount() const { return isComplex ? 2 : 1; }
  /// Whether the stored scalar is the number itself.
  bool isPlain() const { return !isComplex && !quantized && format == &formatOf(storage()); }
  bool storedLike(const Element &other) const {
    return format == other.format && isComplex == other.isComplex;
  }
  std::string str() const;
};

inline constexpr int64_t kDynamic = -1;

/// IREE's argument for the storage of a result. A caller gives that another way, so it is read as a
/// token, which is passed as nothing.
inline constexpr std::string_view kResultStorageType = "!hal.buffer";

/// A bare scalar type, such as `i32`, is a tensor of rank 0.
struct Type {
  enum Kind : uint8_t { Tensor, Tuple, Token, Unsupported };
  Kind kind = Tensor;
  Element element;
  std::vector<int64_t> shape;
  std::vector<Type> members;
  /// Whether it is written as a bare scalar.
  bool isScalar = false;

  /// Fails on a dynamic or an absurd shape.
  int64_t elementCount() const;
};

/// The elements of a constant, row-major, with the parts of a complex number side by side.
struct Elements {
  Type type;
  /// Has one element only if all are the same.
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  size_t elementBytes() const {
    return storageBytes(type.element.storage()) * type.element.partCount();
  }
  bool isSplat() const { return bytes.size() == elementBytes(); }
  /// The `index`th stored scalar, extended by its sign if it has one.
  int64_t bitsAt(size_t index) const;
  double floatAt(size_t index) const;
};
/// From MLIR's own layout, in which booleans may be packed.
Elements elementsFromRaw(const Type &type, std::string_view bytes,
                         std::shared_ptr<const void> owner);
Elements elementsFromRaw(const Type &type, std::string bytes);
/// Zeros, but for `values`. `indices` has the position of each in turn.
Elements elementsFromSparse(const Type &type, const Elements &indices, const Elements &values);
[[noreturn]] void failElided(std::string_view resource);

struct Attribute;
using AttributeList = std::vector<Attribute>;

/// Named attributes. The fields of a struct such as `#stablehlo.gather<...>` are among its op's.
/// The accessors fail if an attribute has the wrong kind, or is absent and has no fallback.
class Attributes {
public:
  void set(std::string_view name, Attribute value);
  void merge(const Attributes &other);
  const Attribute *find(std::string_view name) const;
  const std::vector<std::string> &keys() const { return names; }

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double real(std::string_view name, double fallback) const;
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  /// Also a symbol, or the case of an enumeration.
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  /// From a list, nested or not, or a constant. Empty if absent.
  std::vector<int64_t> integers(std::string_view name) const;
  const Elements &elements(std::string_view name) const;
  /// Both are empty if it is absent or of another kind.
  AttributeList list(std::string_view name) const;
  Attributes dictionary(std::string_view name) const;

private:
  std::vector<std::string> names;
  AttributeList values;
};

/// The results of an affine map, whose dimensions are indices.
using AffineResults = std::vector<Expr>;

/// Holds nothing if it is of a kind that no rule reads.
struct Attribute {
  std::variant<std::monostate, int64_t, double, std::string, AttributeList, Attributes, Elements,
               Type, AffineResults>
      value;

  template <typename Kind>
  const Kind *as() const {
    return std::get_if<Kind>(&value);
  }
};

/// Numbers the values of one function.
using ValueId = uint32_t;

struct Definition {
  ValueId id;
  Type type;
  /// Of an argument, as the program's author knows it. May be empty.
  std::string name;
};

struct Op;
/// One block, whose last op gives its results.
struct Region {
  std::vector<Definition> arguments;
  std::vector<Op> ops;

  const std::vector<ValueId> &results() const;
  /// Null for an argument, or a value from outside.
  const Op *definitionOf(ValueId id) const;
};

struct Op {
  std::string name;
  /// What follows the path in an error: `:line:column`, or in bytecode `: node "name"`.
  std::string place;
  std::vector<ValueId> operands;
  std::vector<Definition> results;
  Attributes attributes;
  std::vector<Region> regions;

  bool isReturn() const {
    return name == "return" || name.ends_with(".return") || name.ends_with(".yield") ||
           name == "scf.condition";
  }
};

struct Function {
  std::string name, place;
  bool isPublic = true;
  Region body;
  Attributes attributes;
};

struct Global {
  std::string name;
  Type type;
  bool isMutable = false;
  /// Without one it starts as zeros.
  std::optional<Elements> initial;
  /// In place of that, a named parameter.
  std::optional<Attribute> parameter;
};

struct Program {
  std::vector<Function> functions;
  /// They give globals their first values, in this order.
  std::vector<Function> initializers;
  std::vector<Global> globals;
  /// The names of the functions that have no body.
  std::vector<std::string> declarations;
  bool callsDeclaration(const Op &op) const;

  /// Takes the functions and globals out of a module, however deep they lie.
  void add(Op op);
  const Function &function(std::string_view name) const;
  /// The function that a call or a composite runs. Null for other ops.
  const Function *calleeOf(const Op &op) const;
  /// Visits `op` and the ops within it, and once those of each function that it calls.
  void walk(const Op &op, llvm::function_ref<void(const Op &)> visit) const;
};

} // namespace tensmith::program
