#include "compiler/Compiler.h"
#include "tools/iree/Tools.h"
#include "tools/session/CrashReport.h"

int main(int argc, char **argv) {
  using namespace tensmith;
  return tools::iree::runByName(argc, argv, [](const auto &...arguments) {
    tools::compileReportingCrashes(compileFile, arguments...);
  });
}
