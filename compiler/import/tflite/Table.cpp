#include "compiler/import/tflite/Table.h"

namespace tensmith::tflite {
namespace {

constexpr int64_t kBaseElementBudget = 1 << 22, kElementsPerByte = 2;
constexpr flatbuffers::uoffset_t kMaxDepth = 64;

void expectInFile(bool holds) {
  if (!holds)
    throw Malformed("it is cut short or damaged");
}

flatbuffers::voffset_t slotOf(Field field) { return flatbuffers::FieldIndexToOffset(field); }

const uint8_t *addressOf(std::string_view bytes) {
  return reinterpret_cast<const uint8_t *>(bytes.data());
}

} // namespace

FlatBuffer::FlatBuffer(std::string_view all)
    : bytes(all.substr(0, FLATBUFFERS_MAX_BUFFER_SIZE - 1)),
      verifier(addressOf(bytes), bytes.size(), kMaxDepth, UINT32_MAX),
      elementBudget(kBaseElementBudget + kElementsPerByte * std::ssize(bytes)) {}

Table FlatBuffer::root() {
  expectInFile(verifier.VerifyOffset(0));
  return {*this, flatbuffers::GetRoot<flatbuffers::Table>(bytes.data())};
}

Table::Table(FlatBuffer &buffer, const flatbuffers::Table *stored)
    : buffer(&buffer), stored(stored) {
  expectInFile(stored->VerifyTableStart(buffer.verifier) && buffer.verifier.EndTable());
}

const uint8_t *Table::locateScalar(Field field, size_t width) const {
  const uint8_t *address = stored ? stored->GetAddressOf(slotOf(field)) : nullptr;
  expectInFile(!address || address - addressOf(buffer->bytes) + width <= buffer->bytes.size());
  return address;
}

const uint8_t *Table::follow(Field field) const {
  if (!stored)
    return nullptr;
  expectInFile(stored->VerifyOffset(buffer->verifier, slotOf(field)));
  return stored->GetPointer<const uint8_t *>(slotOf(field));
}

std::string_view Table::locateVector(Field field, size_t width) const {
  const uint8_t *vector = follow(field);
  if (!vector)
    return {};
  expectInFile(buffer->verifier.VerifyVectorOrString(vector, width));
  return {reinterpret_cast<const char *>(vector) + sizeof(flatbuffers::uoffset_t),
          flatbuffers::ReadScalar<flatbuffers::uoffset_t>(vector) * width};
}

void Table::spend(size_t elements) const {
  if (!buffer)
    return;
  buffer->elementBudget -= elements;
  if (buffer->elementBudget < 0)
    throw Malformed("its lists overlap");
}

Table Table::table(Field field) const {
  const uint8_t *address = follow(field);
  return address ? Table(*buffer, reinterpret_cast<const flatbuffers::Table *>(address)) : Table();
}

std::vector<Table> Table::tables(Field field) const {
  constexpr size_t kWidth = sizeof(flatbuffers::uoffset_t);
  std::string_view offsets = locateVector(field, kWidth);
  spend(offsets.size());
  std::vector<Table> found;
  for (size_t at = 0; at < offsets.size(); at += kWidth) {
    expectInFile(buffer->verifier.VerifyOffset(&offsets[at] - buffer->bytes.data()));
    found.emplace_back(*buffer, flatbuffers::GetRoot<flatbuffers::Table>(&offsets[at]));
  }
  return found;
}

} // namespace tensmith::tflite
