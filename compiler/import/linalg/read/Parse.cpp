#include "compiler/import/linalg/read/Parse.h"

#include "compiler/base/CompileError.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

namespace tensmith::program {
namespace {

/// The name that the parser knows the file by. Other locations come from the file's own text.
constexpr llvm::StringLiteral kBufferName = "<program>";

/// Upstream's parser recurses without a limit.
void requireShallow(const std::string &path, llvm::StringRef text) {
  constexpr int kDeepest = 256;
  int depth = 0;
  for (size_t n = 0; n < text.size(); ++n) {
    llvm::StringRef rest = text.substr(n);
    if (rest.starts_with("//")) {
      n = std::min(text.find_first_of("\r\n", n), text.size());
    } else if (rest.front() == '"') {
      for (++n; n < text.size() && text[n] != '"' && text[n] != '\n'; ++n)
        n += text[n] == '\\';
    } else if (rest.starts_with("->") || rest.starts_with("<=") || rest.starts_with(">=")) {
      ++n;
    } else if (llvm::StringRef(")]}>").contains(rest.front())) {
      depth = std::max(depth - 1, 0);
    } else if (llvm::StringRef("([{<").contains(rest.front()) && ++depth > kDeepest) {
      throw CompileError(fmt::format("{}:{}: the program is nested more than {} deep", path,
                                     text.take_front(n).count('\n') + 1, kDeepest));
    }
  }
}

/// Upstream's messages can quote a whole constant.
std::string summarize(const mlir::Diagnostic &diagnostic) {
  constexpr size_t kLongest = 300;
  std::string text = diagnostic.str();
  llvm::StringRef line = llvm::StringRef(text).split('\n').first;
  if (line.consume_front("failed to legalize operation '"))
    return fmt::format("{} is not supported with these types, shapes or attributes",
                       line.split('\'').first.str());
  return line.take_front(kLongest).str() + (line.size() > kLongest ? "..." : "");
}

} // namespace

std::string placeOf(mlir::Location location) {
  if (auto name = location->findInstanceOf<mlir::NameLoc>())
    return fmt::format(": node {:?}", name.getName().str());
  auto point = location->findInstanceOf<mlir::FileLineColLoc>();
  if (!point)
    return "";
  return fmt::format("{}:{}:{}",
                     point.getFilename() == kBufferName ? "" : ": " + point.getFilename().str(),
                     point.getLine(), point.getColumn());
}

mlir::OwningOpRef<mlir::ModuleOp>
parseUpstream(mlir::MLIRContext &context, const std::string &path, std::string_view file,
              std::string_view piece,
              llvm::function_ref<mlir::LogicalResult(mlir::ModuleOp)> finish) {
  // Blank lines keep the piece's line numbers. Bytecode's sections count on an aligned start.
  size_t skipped = llvm::StringRef(file).take_front(piece.data() - file.data()).count('\n');
  auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(skipped + piece.size(),
                                                                  kBufferName, llvm::Align(64));
  if (!buffer)
    throw std::bad_alloc();
  std::ranges::copy(piece, std::fill_n(buffer->getBufferStart(), skipped, '\n'));
  if (!mlir::isBytecode(*buffer))
    requireShallow(path, buffer->getMemBufferRef().getBuffer());
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(buffer), {});

  std::string error;
  context.printOpOnDiagnostic(false);
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &diagnostic) {
    if (error.empty() && diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      error = fmt::format("{}: {}", placeOf(diagnostic.getLocation()), summarize(diagnostic));
  });
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  if (!module || failed(finish(*module)))
    throw CompileError(path + (error.empty() ? ": the program is not valid" : error));
  return module;
}

} // namespace tensmith::program
