#include "runtime/device/cpu/ElfImage.h"

#include <cstring>

namespace tensmith::runtime {
namespace {

/// Position-independent code reaches its data with 32-bit displacements.
constexpr uint64_t kMaxImageBytes = INT32_MAX;

Status invalid(const char *reason) {
  return Status::error(TENSMITH_INVALID_MODULE, "the executable %s", reason);
}

size_t firstPageOf(const elf::Segment &segment) {
  return segment.p_vaddr / Mapping::pageBytes() * Mapping::pageBytes();
}
size_t pageAfter(const elf::Segment &segment) {
  return roundUp(segment.p_vaddr + segment.p_memsz, Mapping::pageBytes());
}

} // namespace

template <typename T>
Status ElfImage::readTable(uint64_t offset, uint64_t count, Array<T> &table) const {
  if (!fitsWithin(offset, count * sizeof(T), file.size()))
    return invalid("is cut off");
  TENSMITH_TRY(table.resize(count));
  std::copy_n(file.data() + offset, count * sizeof(T), reinterpret_cast<std::byte *>(table.data()));
  return {};
}

Status ElfImage::load(std::span<const std::byte> bytes) {
  file = bytes;
  elf::Header header;
  if (file.size() < sizeof header || std::memcmp(file.data(), ELFMAG, SELFMAG) != 0)
    return invalid("is not an ELF file");
  std::memcpy(&header, file.data(), sizeof header);
  TENSMITH_TRY(elf::checkArchitecture(file));
  if (header.e_type != ET_DYN)
    return invalid("is not position-independent");

  Array<elf::Segment> segments;
  Array<elf::Section> sections;
  TENSMITH_TRY(readTable(header.e_phoff, header.e_phnum, segments));
  TENSMITH_TRY(readTable(header.e_shoff, header.e_shnum, sections));
  TENSMITH_TRY(copySegments(segments));
  for (const auto &section : sections) {
    if (section.sh_type == SHT_RELA && (section.sh_flags & SHF_ALLOC))
      TENSMITH_TRY(relocate<elf::Rela>(section));
    else if (section.sh_type == SHT_REL && (section.sh_flags & SHF_ALLOC))
      TENSMITH_TRY(relocate<elf::Rel>(section));
    else if (section.sh_type == SHT_DYNSYM && section.sh_link < sections.size())
      TENSMITH_TRY(readExports(section, sections[section.sh_link]));
    else if (section.sh_type == elf::kPackedRelocations)
      return invalid("has packed relocations");
    else if (section.sh_type == SHT_INIT_ARRAY || (section.sh_flags & SHF_TLS))
      return invalid("has constructors or thread-local storage");
  }
  return protectSegments(segments);
}

Status ElfImage::copySegments(std::span<const elf::Segment> segments) {
  size_t imageBytes = 0;
  for (const auto &segment : segments) {
    if (segment.p_type != PT_LOAD)
      continue;
    if (!fitsWithin(segment.p_offset, segment.p_filesz, file.size()) ||
        segment.p_filesz > segment.p_memsz ||
        !fitsWithin(segment.p_vaddr, segment.p_memsz, kMaxImageBytes))
      return invalid("has a segment out of bounds");
    if (firstPageOf(segment) < imageBytes)
      return invalid("has segments that share a page");
    if ((segment.p_flags & PF_W) && (segment.p_flags & PF_X))
      return invalid("has writable code");
    imageBytes = pageAfter(segment);
  }
  TENSMITH_TRY(image.mapZeros(imageBytes));
  for (const auto &segment : segments)
    if (segment.p_type == PT_LOAD)
      std::copy_n(file.data() + segment.p_offset, segment.p_filesz,
                  image.bytes().data() + segment.p_vaddr);
  return {};
}

template <typename Relocation>
Status ElfImage::relocate(const elf::Section &section) {
  Array<Relocation> relocations;
  TENSMITH_TRY(readTable(section.sh_offset, section.sh_size / sizeof(Relocation), relocations));
  std::span pages = image.bytes();
  for (const Relocation &relocation : relocations) {
    // Linking with -Bsymbolic leaves no other kind, unless a symbol is undefined.
    if (relocation.r_info != elf::kHost.relativeRelocation)
      return invalid("refers to a symbol outside itself");
    uintptr_t address = 0;
    if (!fitsWithin(relocation.r_offset, sizeof address, pages.size()))
      return invalid("has a relocation out of bounds");
    std::byte *place = pages.data() + relocation.r_offset;
    if constexpr (std::is_same_v<Relocation, elf::Rela>)
      address = relocation.r_addend;
    else
      std::memcpy(&address, place, sizeof address);
    address += reinterpret_cast<uintptr_t>(pages.data());
    std::memcpy(place, &address, sizeof address);
  }
  return {};
}

Status ElfImage::readExports(const elf::Section &symbolSection, const elf::Section &nameSection) {
  Array<elf::Symbol> symbols;
  TENSMITH_TRY(
      readTable(symbolSection.sh_offset, symbolSection.sh_size / sizeof(elf::Symbol), symbols));
  if (!fitsWithin(nameSection.sh_offset, nameSection.sh_size, file.size()))
    return invalid("is cut off");
  std::string_view names(reinterpret_cast<const char *>(file.data()) + nameSection.sh_offset,
                         nameSection.sh_size);
  for (const auto &symbol : symbols) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
      continue;
    if (symbol.st_name >= names.size() || symbol.st_value >= image.bytes().size())
      return invalid("has a symbol out of bounds");
    std::string_view name = names.substr(symbol.st_name);
    TENSMITH_TRY(exports.append({name.substr(0, name.find('\0')), symbol.st_value}));
  }
  std::ranges::sort(exports, {}, &Export::name);
  return {};
}

Status ElfImage::protectSegments(std::span<const elf::Segment> segments) {
  for (const auto &segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W))
      continue;
    size_t first = firstPageOf(segment);
    TENSMITH_TRY(Mapping::seal(image.bytes().subspan(first, pageAfter(segment) - first),
                               segment.p_flags & PF_X));
  }
  return {};
}

void *ElfImage::findFunction(std::string_view name) const {
  const Export *found = std::ranges::lower_bound(exports, name, {}, &Export::name);
  return found != exports.end() && found->name == name ? image.bytes().data() + found->offset
                                                       : nullptr;
}

} // namespace tensmith::runtime
