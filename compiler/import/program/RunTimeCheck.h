#pragma once

#include "compiler/import/program/Node.h"

namespace tensmith::program {

/// Makes the call fail unless the check holds.
void requireAtRunTime(Node &node, const SelfTest::Check &check, const Value &actual,
                      const Value &expected);

} // namespace tensmith::program
