#include "compiler/target/lower/Linker.h"

#include "compiler/base/CompileError.h"

#include "lld/Common/Driver.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>
#include <span>

LLD_HAS_DRIVER(elf)

using llvm::StringRef;

namespace tensmith {
namespace {

std::vector<std::byte> bytesOf(StringRef text) {
  auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::unique_ptr<llvm::MemoryBuffer> link(const TemporaryDirectory &directory,
                                         llvm::ArrayRef<std::string> objects,
                                         llvm::ArrayRef<std::string> flags) {
  std::string output = directory.file("linked"), messages;
  std::vector<const char *> arguments = {"ld.lld", "--threads=1", "-o", output.c_str()};
  for (const std::string &word : llvm::concat<const std::string>(flags, objects))
    arguments.push_back(word.c_str());
  llvm::raw_string_ostream errors(messages);
  // The linker keeps its state in globals.
  static std::mutex linker;
  std::scoped_lock lock(linker);
  lld::Result linked = lld::lldMain(arguments, errors, errors, {{lld::Gnu, &lld::elf::link}});
  auto file = llvm::MemoryBuffer::getFile(output);
  if (linked.retCode != 0 || !file)
    throw CompileError("cannot link the kernels: " + StringRef(messages).split('\n').first.str());
  return std::move(*file);
}

} // namespace

TemporaryDirectory::TemporaryDirectory() {
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("tensmith", path))
    throw CompileError("cannot create a temporary directory for kernels: " + error.message());
}

TemporaryDirectory::~TemporaryDirectory() { std::ignore = llvm::sys::fs::remove_directories(path); }

std::string TemporaryDirectory::write(const std::string &name, StringRef contents) const {
  std::error_code error;
  llvm::raw_fd_ostream stream(file(name), error);
  if (!error) {
    stream << contents;
    stream.flush();
    error = stream.error();
    stream.clear_error();
  }
  if (error)
    throw CompileError("cannot write " + file(name) + ": " + error.message());
  return file(name);
}

std::vector<std::byte> linkShared(const TemporaryDirectory &directory,
                                  llvm::ArrayRef<std::string> objects,
                                  llvm::ArrayRef<std::string> flags) {
  std::vector<std::string> all = {"-shared", "-nostdlib", "--no-undefined", "-Bsymbolic"};
  llvm::append_range(all, flags);
  return bytesOf(link(directory, objects, all)->getBuffer());
}

std::vector<std::byte> linkRelocatable(const TemporaryDirectory &directory,
                                       llvm::ArrayRef<std::string> objects) {
  return bytesOf(link(directory, objects, {"-r", "--force-group-allocation"})->getBuffer());
}

std::vector<std::byte> linkHiding(const TemporaryDirectory &directory,
                                  llvm::ArrayRef<std::string> objects, const std::string &symbol) {
  using namespace llvm::objcopy;
  auto linked = link(directory, objects, {"-r", "--gc-sections", "--undefined=" + symbol});
  ConfigManager edits;
  auto add = [](NameMatcher &list, StringRef name) {
    auto passOn = [](llvm::Error error) { return error; };
    llvm::cantFail(list.addMatcher(NameOrPattern::create(name, MatchStyle::Literal, passOn)));
  };
  add(edits.Common.SymbolsToKeepGlobal, symbol);
  auto binary = llvm::cantFail(llvm::object::ObjectFile::createObjectFile(*linked));
  for (const llvm::object::SymbolRef &other : binary->symbols())
    if (llvm::cantFail(other.getFlags()) & llvm::object::SymbolRef::SF_Common)
      add(edits.Common.SymbolsToKeepGlobal, llvm::cantFail(other.getName()));
  // Older linkers refuse the names of newer extensions. And no float crosses into a kernel, so it
  // suits a program with either of Arm's calling conventions.
  add(edits.Common.ToRemove, ".riscv.attributes");
  add(edits.Common.ToRemove, ".ARM.attributes");
  std::string edited;
  llvm::raw_string_ostream stream(edited);
  if (llvm::Error error = executeObjcopyOnBinary(edits, *binary, stream))
    throw CompileError("cannot link the kernels: " + llvm::toString(std::move(error)));
  return bytesOf(edited);
}

} // namespace tensmith
