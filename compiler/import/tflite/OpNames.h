#pragma once

#include <cstdint>
#include <string>

namespace tensmith::tflite {

/// Its name in the schema, as in `CONV_2D`. Any other code gets a description.
std::string nameOfBuiltinOp(int32_t code);

} // namespace tensmith::tflite
