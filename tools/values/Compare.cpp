#include "tools/values/Compare.h"

#include "tools/values/Elements.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

namespace tensmith::tools {
namespace {

double defaultAbsoluteTolerance(ElementType type) {
  return type == ElementType::F16 ? 1e-3 : type == ElementType::BF16 ? 1e-2 : 1e-4;
}

/// Zero if the elements match. Otherwise larger the further apart they are.
double distance(ElementType type, const std::byte *actualElement, const std::byte *expectedElement,
                const Tolerance &tolerance) {
  if (!isFloat(type))
    return std::memcmp(actualElement, expectedElement, storageBytes(type)) == 0 ? 0 : 1;
  double actual = loadFloat(type, actualElement), expected = loadFloat(type, expectedElement);
  if (actual == expected || (std::isnan(actual) && std::isnan(expected)))
    return 0;
  // The formula would let anything pass for an infinity.
  if (!std::isfinite(actual) || !std::isfinite(expected))
    return INFINITY;
  double allowed = tolerance.absolute.value_or(defaultAbsoluteTolerance(type)) +
                   tolerance.relative * std::abs(expected);
  double difference = std::abs(actual - expected);
  return difference <= allowed ? 0 : difference;
}

} // namespace

std::optional<std::string> findMismatch(const HostTensor &actual, const HostTensor &expected,
                                        const Tolerance &tolerance) {
  if (actual.type() != expected.type())
    return fmt::format("expected {}, got {}", formatType(expected.type()),
                       formatType(actual.type()));

  ElementType type = actual.elementType();
  size_t mismatches = 0, worst = 0;
  double worstDistance = 0;
  for (size_t i = 0; i < actual.elementCount(); ++i) {
    double apart = distance(type, actual.element(i), expected.element(i), tolerance);
    mismatches += apart > 0;
    if (apart > worstDistance) {
      worst = i;
      worstDistance = apart;
    }
  }
  if (mismatches == 0)
    return std::nullopt;
  return fmt::format("{} of {} elements differ; the {} is at {}: expected {}, got {}", mismatches,
                     actual.elementCount(), isFloat(type) ? "worst" : "first",
                     formatPosition(actual, worst), formatElement(type, expected.element(worst)),
                     formatElement(type, actual.element(worst)));
}

} // namespace tensmith::tools
