// Compiles MLIR functions on memrefs, and calls them in this process. Link libtensmith.
// See docs/memrefs.md.
#pragma once

#include "tensmith/memref.h"

#include <complex>
#include <map>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

namespace tensmith::inline v1 {
namespace detail {

/// An argument, or room for a result.
struct JitSlot {
  static constexpr int64_t kScalar = -1, kUnranked = -2;

  std::string_view element;
  size_t elementAlignment;
  int64_t rank;
  void *address;
  size_t bytes, alignment;
};

template <typename T>
  requires std::is_arithmetic_v<T>
std::string nameOf(const T *) {
  std::string bits = std::to_string(8 * sizeof(T));
  if (std::is_same_v<T, bool>)
    return "i1";
  return (std::is_floating_point_v<T> ? "f" : std::is_signed_v<T> ? "si" : "ui") + bits;
}
inline std::string nameOf(const F16 *) { return "f16"; }
inline std::string nameOf(const BF16 *) { return "bf16"; }
template <typename T>
std::string nameOf(const std::complex<T> *) {
  return "complex<" + nameOf(static_cast<T *>(nullptr)) + ">";
}
template <typename T, size_t... kCounts>
std::string nameOf(const Vector<T, kCounts...> *) {
  return "vector<" + ((std::to_string(kCounts) + "x") + ...) + nameOf(static_cast<T *>(nullptr)) +
         ">";
}

template <typename Element, typename T>
JitSlot slotWith(const T &value, int64_t rank) {
  static const std::string name = nameOf(static_cast<Element *>(nullptr));
  return {name, alignof(Element), rank, const_cast<T *>(&value), sizeof(T), alignof(T)};
}
template <typename T>
  requires requires(const T *value) { detail::nameOf(value); }
JitSlot slotOf(const T &value) {
  return slotWith<T>(value, JitSlot::kScalar);
}
template <typename T, size_t kRank>
JitSlot slotOf(const MemRef<T, kRank> &value) {
  return slotWith<T>(value, kRank);
}
template <typename T>
JitSlot slotOf(const UnrankedMemRef<T> &value) {
  return slotWith<T>(value, JitSlot::kUnranked);
}

} // namespace detail

/// Any number of threads may call its functions, which last as long as it does.
class Jit {
public:
  /// `source` is MLIR text or bytecode. `symbols` has the addresses of the functions that it only
  /// declares, by their C names; the C library supplies the rest. Throws Error.
  explicit Jit(std::string_view source, const std::map<std::string, void *> &symbols = {});

  /// Checks the arguments' types, sizes and strides, and calls the public function `name`. It
  /// gives nothing, one result or a tuple of them, as `Results` says. Throws Error.
  template <typename... Results, typename... Arguments>
  auto invoke(std::string_view name, const Arguments &...arguments) const {
    std::tuple<Results...> results;
    std::apply(
        [&](const auto &...result) {
          call(name, {detail::slotOf(arguments)...}, {detail::slotOf(result)...});
        },
        results);
    if constexpr (sizeof...(Results) == 1)
      return std::get<0>(results);
    else if constexpr (sizeof...(Results) > 1)
      return results;
  }

  // These two check nothing but the name, which is a symbol's: "f" or "_mlir_ciface_f".

  template <typename Function>
  Function *lookup(std::string_view symbol) const {
    return reinterpret_cast<Function *>(addressOf(symbol));
  }
  /// Slot `n` points to argument `n`, and one more to room for a result that is not void.
  void invokePacked(std::string_view symbol, std::span<void *> slots) const {
    lookup<void(void **)>("_mlir_" + std::string(symbol))(slots.data());
  }

private:
  struct State;

  void *addressOf(std::string_view symbol) const;
  void call(std::string_view name, std::initializer_list<detail::JitSlot> arguments,
            std::initializer_list<detail::JitSlot> results) const;

  std::shared_ptr<const State> state;
};

} // namespace tensmith::inline v1
