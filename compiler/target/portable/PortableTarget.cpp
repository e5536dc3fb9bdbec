#include "compiler/target/portable/PortableTarget.h"

#include "compiler/base/CompileError.h"
#include "compiler/target/cpu/WidenHalves.h"
#include "compiler/target/portable/Arithmetic.h"
#include "compiler/target/portable/Configure.h"
#include "compiler/target/portable/Templates.h"

using namespace mlir;

namespace tensmith::portable {
namespace {

class PortableBackend final : public Backend {
public:
  Description describe() const override {
    return {.target = std::string(kName), .device = "cpu", .loader = std::string(kName)};
  }

  Schedule translate(const Kernel &kernel) override {
    OwningOpRef<func::FuncOp> expanded = func::FuncOp(kernel.function).clone();
    expandArithmetic(*expanded);
    StripWriter writer({*expanded, kernel.rowBuffers, kernel.symbols});
    emitKernel(writer, *expanded);
    llvm::raw_string_ostream text(listing);
    text << "// " << expanded->getName() << ":\n";
    std::move(writer.code).finish(words, text);
    return writer.schedule;
  }

  void dump(llvm::raw_ostream &stream) const override { stream << listing; }

  std::vector<std::byte> link(const Progress &) override {
    std::span bytes = std::as_bytes(std::span(words));
    return {bytes.begin(), bytes.end()};
  }

private:
  std::vector<uint32_t> words;
  std::string listing;
};

class PortableTarget final : public Target {
public:
  bool chooseArithmetic(func::FuncOp function) const override { return cpu::widenHalves(function); }

  void configure(func::FuncOp function) const override { portable::configure(function); }

  std::vector<std::unique_ptr<Backend>> createBackends() const override {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(std::make_unique<PortableBackend>());
    return backends;
  }
};

} // namespace

std::unique_ptr<Target> createPortableTarget(std::string_view details, const CompileOptions &) {
  if (!details.empty())
    throw CompileError(fmt::format("the portable target has no kinds, got {:?}", details));
  return std::make_unique<PortableTarget>();
}

} // namespace tensmith::portable
