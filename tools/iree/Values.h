// Inputs and results as IREE's tools spell them.
#pragma once

#include "tools/iree/Flags.h"
#include "tools/session/Session.h"

namespace tensmith::tools::iree {

/// Rewrites the values whose types Tensmith passes as others, such as complex numbers. Leaves out
/// bare buffers, which only lend IREE the storage for a result.
Words translateValues(const Words &values);

/// The inputs for a call, from the values of --input.
std::vector<HostTensor> readInputs(const Session &session, const Words &values);

/// The session's results, marked so that complex ones are saved as such.
std::vector<Port> resultPorts(const Session &session);

/// "i32=5", or "hal.buffer_view" and a line with the tensor.
std::string formatResult(const Port &port, const HostTensor &tensor, size_t mostElements);

} // namespace tensmith::tools::iree
