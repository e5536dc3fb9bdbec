#include "compiler/target/lower/Linker.h"

#include "compiler/CompileError.h"

#include "lld/Common/Driver.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>
#include <span>

LLD_HAS_DRIVER(elf)

using llvm::StringRef;

namespace tensmith {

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
                                  llvm::ArrayRef<std::string> objects) {
  std::string output = directory.file("kernels.so"), messages;
  std::vector<const char *> arguments = {"ld.lld",         "-shared",    "-nostdlib",
                                         "--no-undefined", "-Bsymbolic", "--strip-all",
                                         "--threads=1",    "-o",         output.c_str()};
  for (const std::string &object : objects)
    arguments.push_back(object.c_str());
  llvm::raw_string_ostream errors(messages);
  // The linker keeps its state in globals.
  static std::mutex linker;
  std::scoped_lock lock(linker);
  lld::Result linked = lld::lldMain(arguments, errors, errors, {{lld::Gnu, &lld::elf::link}});
  auto file = llvm::MemoryBuffer::getFile(output);
  if (linked.retCode != 0 || !file)
    throw CompileError("cannot link the kernels: " + StringRef(messages).split('\n').first.str());
  auto bytes = std::as_bytes(std::span((*file)->getBuffer()));
  return {bytes.begin(), bytes.end()};
}

} // namespace tensmith
