#include "runtime/base/Arena.h"

#include <algorithm>
#include <new>

namespace tensmith::runtime {

Arena::Arena(std::span<std::byte> memory)
    : memory(memory),
      first(-(reinterpret_cast<uintptr_t>(memory.data()) + kHeaderBytes) % kBufferAlignment),
      last(first) {}

Arena::Header &Arena::headerAt(size_t offset) const {
  return *std::launder(reinterpret_cast<Header *>(&memory[offset]));
}

void *Arena::allocate(size_t bytes) {
  if (bytes > memory.size())
    return nullptr;
  size_t wanted = footprint(bytes);
  // All blocks in [begin, end) are free.
  size_t begin = first, end = first;
  while (end < last && end - begin < wanted) {
    const Header &block = headerAt(end);
    end += block.bytes;
    begin = block.isFree ? begin : end;
  }
  if (begin + wanted > memory.size())
    return nullptr;
  if (begin + wanted < end)
    new (&memory[begin + wanted]) Header{end - begin - wanted, true};
  last = std::max(last, begin + wanted);
  new (&memory[begin]) Header{wanted, false};
  return &memory[begin + kHeaderBytes];
}

void Arena::free(void *memory) {
  if (memory)
    std::launder(reinterpret_cast<Header *>(static_cast<std::byte *>(memory) - kHeaderBytes))
        ->isFree = true;
}

} // namespace tensmith::runtime
