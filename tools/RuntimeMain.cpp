#include "tools/CommandLine.h"

int main(int argc, char **argv) { return tensmith::tools::runCommandLine(argc, argv, nullptr); }
