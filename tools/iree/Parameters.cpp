// iree-create-parameters, iree-convert-parameters and iree-dump-parameters.
#include "tools/cli/FlagValues.h"
#include "tools/commands/Params.h"
#include "tools/iree/RuntimeFlags.h"
#include "tools/iree/Tools.h"

namespace tensmith::tools::iree {
namespace {

ArchiveOptions takeOutput(Flags &flags) {
  ArchiveOptions output{.path = flags.takeRequired({"output"}),
                        .quiet = flags.takeSwitch({"quiet"})};
  if (auto alignment = flags.take({"alignment"}))
    output.alignment = parseCount("--alignment", *alignment, 0, INT64_MAX);
  return output;
}

std::vector<ParameterFile> takeInputs(Flags &flags) {
  std::vector<ParameterFile> files = takeParameterFiles(flags);
  if (files.empty())
    fail("--parameters is required");
  return files;
}

} // namespace

bool createParameters(Flags &flags, Compiler) {
  CreateOptions options{takeOutput(flags), flags.takeAll({"splat"}), flags.takeAll({"data"})};
  flags.finish();
  tools::createParameters(options);
  return true;
}

bool convertParameters(Flags &flags, Compiler) {
  ConvertOptions options{.inputs = takeInputs(flags),
                         .output = takeOutput(flags),
                         .excludes = flags.takeAll({"exclude"}),
                         .renames = flags.takeAll({"rename"}),
                         .splats = flags.takeAll({"splat"}),
                         .strip = flags.takeSwitch({"strip"}),
                         .likeIree = true};
  flags.finish();
  tools::convertParameters(options);
  return true;
}

bool dumpParameters(Flags &flags, Compiler) {
  DumpOptions options{takeInputs(flags), flags.takeAll({"extract"})};
  flags.finish();
  tools::dumpParameters(options);
  return true;
}

} // namespace tensmith::tools::iree
