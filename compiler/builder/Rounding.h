// For formats whose runtimes keep f32 between the ops of a 16-bit model.
#pragma once

#include "compiler/builder/Builder.h"

namespace tensmith {

/// Lets a target do the same in the function that is being built.
void allowExcessPrecision(Builder &builder);
/// Like `convert`, but it rounds even in such a function.
Scalar convertStrictly(Scalar x, ElementType type);

} // namespace tensmith
