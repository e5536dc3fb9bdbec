// A function's inputs and results, and how the command line refers to them.
#pragma once

#include "format/ElementType.h"
#include "format/PortQuantization.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensmith::tools {

/// One input or result.
struct Port {
  std::string name;
  ElementType element = ElementType::F32;
  /// Each a size ("128") or an expression of symbols ("batch", "past + 1").
  std::vector<std::string> dimensions;
  /// As in format/Module.fbs.
  std::string modelType;
  bool isScalar = false;
  PortQuantization quantization;

  /// Whether an integer input of the same width keeps its bits, rather than its value.
  bool takesEitherSign = false;
  /// Whether a NumPy file gets the pairs along a result's last axis as complex numbers.
  bool savesAsComplex = false;
};

struct Signature {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> results;
};

/// "1x3xf32", or "{batch}x3xf32".
std::string formatType(const Port &port);

/// "ids: 1x8xi64, mask: 1x8xi64".
std::string formatPorts(std::span<const Port> ports);

/// Nothing if a dimension is only known at run time.
std::optional<std::vector<int64_t>> staticShape(const Port &port);

/// Gives each value on a command line its port. A value that starts with "NAME=" goes to that port;
/// the first of the others goes to the first port, and so on. No port may get two.
class PortBinder {
public:
  /// `noun` is what messages call a port: "input" or "result".
  PortBinder(std::span<const Port> ports, std::string_view noun)
      : ports(ports), noun(noun), taken(ports.size()) {}

  struct Spelling {
    std::optional<size_t> port;
    std::string_view value;
  };
  /// Splits off "NAME=" if `text` starts with a port's name.
  Spelling splitName(std::string_view text) const;

  std::optional<size_t> find(std::string_view name) const;
  /// Marks a port as given: `named` if there is one, or else the one at the next position.
  size_t take(std::optional<size_t> named);

  /// `input "mask"`.
  std::string describe(size_t port) const;
  /// "the inputs are ids: 1x8xi64, ...".
  std::string describeAll() const;
  bool anyNamed() const { return namedCount > 0; }

private:
  std::span<const Port> ports;
  std::string_view noun;
  std::vector<bool> taken;
  size_t position = 0;
  size_t namedCount = 0;
};

} // namespace tensmith::tools
