#include "tools/iree/Tools.h"

int main(int argc, char **argv) { return tensmith::tools::iree::runByName(argc, argv, nullptr); }
