// Special functions of floats, built from Scalar's. Each gives the type that it takes.
#pragma once

#include "compiler/builder/Scalar.h"

namespace tensmith {

/// log |gamma(x)|.
Scalar logGamma(Scalar x);
Scalar digamma(Scalar x);
/// The `n`th derivative of `digamma`.
Scalar polygamma(Scalar n, Scalar x);
/// Hurwitz's: the sum over k >= 0 of (q + k)^-s.
Scalar zeta(Scalar s, Scalar q);
Scalar inverseErf(Scalar x);
/// exp(-|x|) times the modified Bessel function I1.
Scalar scaledBesselI1(Scalar x);

} // namespace tensmith
