// Reads a FlatBuffer by field number, and verifies each part as it is reached. So an op's options
// need no declaration apart from the rule that reads them.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace tensmith::tflite {

struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Counts from 0 in the schema's order. A union takes two numbers: its tag's, and its table's.
using Field = unsigned;

class FlatBuffer;

/// An absent table gives every field's default. Each accessor may throw Malformed.
class Table {
public:
  Table() = default;
  Table(FlatBuffer &buffer, const flatbuffers::Table *stored);

  explicit operator bool() const { return stored != nullptr; }

  template <typename Number>
  Number scalar(Field field, Number fallback = {}) const {
    if (const uint8_t *bytes = locateScalar(field, sizeof(Number)))
      std::memcpy(&fallback, bytes, sizeof(Number));
    return fallback;
  }
  bool flag(Field field, bool fallback = false) const { return scalar<uint8_t>(field, fallback); }

  /// A vector of `Stored` numbers, converted.
  template <typename Stored, typename Number = Stored>
  std::vector<Number> list(Field field) const {
    std::string_view bytes = locateVector(field, sizeof(Stored));
    spend(bytes.size() / sizeof(Stored));
    std::vector<Number> numbers;
    for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Stored)) {
      Stored number;
      std::memcpy(&number, &bytes[offset], sizeof(Stored));
      numbers.push_back(number);
    }
    return numbers;
  }
  /// A string or a vector of bytes, in place.
  std::string_view bytes(Field field) const { return locateVector(field, 1); }
  Table table(Field field) const;
  std::vector<Table> tables(Field field) const;

private:
  const uint8_t *locateScalar(Field field, size_t width) const;
  const uint8_t *follow(Field field) const;
  std::string_view locateVector(Field field, size_t width) const;
  void spend(size_t elements) const;

  FlatBuffer *buffer = nullptr;
  const flatbuffers::Table *stored = nullptr;
};

/// It and its bytes outlive its tables. Other data may follow the FlatBuffer in `bytes`.
class FlatBuffer {
public:
  explicit FlatBuffer(std::string_view bytes);
  Table root();

private:
  friend class Table;
  std::string_view bytes;
  flatbuffers::Verifier verifier;
  /// Many offsets can lead to one vector. This keeps the total linear in the file.
  int64_t elementBudget;
};

} // namespace tensmith::tflite
