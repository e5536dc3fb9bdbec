#include "compiler/target/gpu/UserShaders.h"

#include "compiler/base/CompileError.h"

#include "llvm/Support/Path.h"

using namespace mlir;

namespace tensmith::gpu {

CheckedCall checkCall(graph::CallOp call, const UserShader &shader) {
  auto fail = [&](const std::string &cause) {
    throw CompileError(
        fmt::format("{}{}: {}", graph::errorPrefixOf(call.getLoc()), shader.path, cause));
  };
  std::string name = call.getCallee().str();
  if (!shader.entryPoints.contains(name))
    fail(fmt::format("it has no compute entry point {:?}, only [{:?}]", name,
                     fmt::join(llvm::make_first_range(shader.entryPoints), ", ")));
  const ShaderInterface &found = shader.entryPoints.at(name);
  if (!found.unsupported.empty())
    fail("it uses " + found.unsupported);

  CheckedCall checked{.workgroupSize = found.workgroupSize,
                      .writes = std::vector<bool>(call.getInputs().size())};
  for (int64_t tie : graph::tiesOf(call))
    tie < 0 ? checked.writes.push_back(true) : void(checked.writes[tie] = true);
  const std::vector<bool> &mayWrite = checked.writes;
  UserLaunch &launch = checked.launch;
  size_t constants = llvm::divideCeil(found.constantBytes, sizeof(uint32_t));
  if (std::optional<DictionaryAttr> dispatch = call.getDispatch()) {
    ArrayRef<bool> isReadOnly = dispatch->getAs<DenseBoolArrayAttr>("read_only");
    if (isReadOnly.size() != mayWrite.size())
      fail(fmt::format("its layout has {} bindings, but the call has {} tensors", isReadOnly.size(),
                       mayWrite.size()));
    for (size_t n = 0; n < isReadOnly.size(); ++n)
      if (isReadOnly[n] && mayWrite[n])
        fail(fmt::format("binding {} is a result, but its layout says ReadOnly", n));
    if (checked.workgroupSize.empty()) {
      constexpr int64_t kMostThreads = 1024;
      ArrayRef<int64_t> sizes = dispatch->getAs<DenseI64ArrayAttr>("workgroup_size").asArrayRef();
      for (int64_t size : sizes) {
        if (size < 1 || size > kMostThreads)
          fail(fmt::format("a `workgroup_size` must be from 1 to {}, got {}", kMostThreads, size));
        checked.workgroupSize.push_back(uint32_t(size));
      }
    }
    const Exprs &numbers = call.getLaunch();
    launch = {"", numbers[0], {numbers.begin() + 3, numbers.end()}, {numbers[1], numbers[2]}};
  } else if (!found.workgroupSize.empty()) {
    Expr elements =
        call.getResults().empty() ? 1 : graph::typeOf(call.getResult(0)).getNumElements();
    launch = {"", ceilDiv(elements, found.workgroupSize[0]), graph::dimensionsOf(call), {1, 1}};
    launch.scalars.resize(std::min(launch.scalars.size(), constants));
  }
  if (checked.workgroupSize.size() != 3)
    fail("nothing gives the size of its workgroups; use __launch_bounds__, .maxntid or .reqntid");
  if (found.isPositional && found.bindings.size() != mayWrite.size())
    fail(fmt::format("it takes {} pointers, but the call has {} tensors", found.bindings.size(),
                     mayWrite.size()));
  if (constants > launch.scalars.size())
    fail(fmt::format("it reads {} push constants, but the call has {}", constants,
                     launch.scalars.size()));
  for (auto [binding, isWritable] : found.bindings)
    if (binding >= mayWrite.size())
      fail(
          fmt::format("it uses binding {}, but the call has {} tensors", binding, mayWrite.size()));
  for (size_t n = 0; n < mayWrite.size(); ++n)
    if (mayWrite[n] && !(found.bindings.contains(n) && found.bindings.at(n)))
      fail(fmt::format("binding {} is a result, but the shader never writes it", n));
  launch.name = fmt::format("{}.{}", llvm::sys::path::stem(shader.path).str(), name);
  return checked;
}

} // namespace tensmith::gpu
