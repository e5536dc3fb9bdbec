// Functions of complex numbers, with the branch cuts of <complex>. They compute in F64 and give
// F64 parts, which leaves room for the cancellation in these plain formulas.
#pragma once

#include "compiler/import/program/Number.h"

namespace tensmith::program {

Number complexAbs(Number z);
Number complexSign(Number z);
Number complexSqrt(Number z);
Number complexRsqrt(Number z);
Number complexCbrt(Number z);
Number complexExp(Number z);
Number complexExpm1(Number z);
Number complexLog(Number z);
Number complexLog1p(Number z);
Number complexLogistic(Number z);
Number complexPow(Number base, Number exponent);
Number complexAtan2(Number y, Number x);

Number complexSin(Number z);
Number complexCos(Number z);
Number complexTan(Number z);
Number complexSinh(Number z);
Number complexCosh(Number z);
Number complexTanh(Number z);
Number complexAsin(Number z);
Number complexAcos(Number z);
Number complexAtan(Number z);
Number complexAsinh(Number z);
Number complexAcosh(Number z);
Number complexAtanh(Number z);

} // namespace tensmith::program
