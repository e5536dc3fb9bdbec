// The functions that LLVM calls where a processor has no instruction, by the names of libgcc, libm
// and Arm's ABI. This file is compiled to bitcode, from which a module takes those that it needs.
#include "compiler/target/cpu/routines/Float.h"

using namespace tensmith::routines;

namespace {

using u32 = uint32_t;
using u64 = uint64_t;

Half soft(_Float16 x) { return {__builtin_bit_cast(uint16_t, x)}; }
Single soft(float x) { return {__builtin_bit_cast(u32, x)}; }
Double soft(double x) { return {__builtin_bit_cast(u64, x)}; }
_Float16 hard(Half x) { return __builtin_bit_cast(_Float16, uint16_t(x.bits)); }
float hard(Single x) { return __builtin_bit_cast(float, x.bits); }
double hard(Double x) { return __builtin_bit_cast(double, x.bits); }

/// Arm's ABI returns these in registers, which C does with a vector and not with a struct.
using TwoLongs = u64 __attribute__((vector_size(16)));
u64 inRegisters(Division<u32> x) { return joinHalves(x.remainder, x.quotient); }
TwoLongs inRegisters(Division<u64> x) { return TwoLongs{x.quotient, x.remainder}; }

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses)
#define ONE(name, Result, parameters, value)                                                       \
  extern "C" Result name parameters { return value; }
#define BOTH(gnu, arm, Result, parameters, value)                                                  \
  ONE(__##gnu, Result, parameters, value) ONE(__aeabi_##arm, Result, parameters, value)

/// `m` is libgcc's name for the type, `a` is Arm's, and `c` is libm's.
#define FLOATS(T, Soft, m, a, c)                                                                   \
  BOTH(add##m##3, a##add, T, (T x, T y), hard(soft(x) + soft(y)))                                  \
  BOTH(sub##m##3, a##sub, T, (T x, T y), hard(soft(x) - soft(y)))                                  \
  BOTH(mul##m##3, a##mul, T, (T x, T y), hard(soft(x) * soft(y)))                                  \
  BOTH(div##m##3, a##div, T, (T x, T y), hard(soft(x) / soft(y)))                                  \
  BOTH(fix##m##si, a##2iz, u32, (T x), soft(x).toInteger<u32>())                                   \
  BOTH(fixuns##m##si, a##2uiz, u32, (T x), soft(x).toInteger<u32>())                               \
  BOTH(fix##m##di, a##2lz, u64, (T x), soft(x).toInteger<u64>())                                   \
  BOTH(fixuns##m##di, a##2ulz, u64, (T x), soft(x).toInteger<u64>())                               \
  BOTH(floatsi##m, i2##a, T, (u32 x), hard(Soft::fromInteger(x, true)))                            \
  BOTH(floatunsi##m, ui2##a, T, (u32 x), hard(Soft::fromInteger(x, false)))                        \
  BOTH(floatdi##m, l2##a, T, (u64 x), hard(Soft::fromInteger(x, true)))                            \
  BOTH(floatundi##m, ul2##a, T, (u64 x), hard(Soft::fromInteger(x, false)))                        \
  BOTH(unord##m##2, a##cmpun, int, (T x, T y), soft(x).isNaN() || soft(y).isNaN())                 \
  COMPARISON(T, m, a, eq, ==, 1)                                                                   \
  COMPARISON(T, m, a, lt, <, 1)                                                                    \
  COMPARISON(T, m, a, le, <=, 1)                                                                   \
  COMPARISON(T, m, a, gt, >, -1)                                                                   \
  COMPARISON(T, m, a, ge, >=, -1)                                                                  \
  ONE(__ne##m##2, int, (T x, T y), compare(soft(x), soft(y), 1))                                   \
  ONE(sqrt##c, T, (T x), hard(soft(x).squareRoot()))                                               \
  ONE(floor##c, T, (T x), hard(soft(x).toWhole(Rounding::Down)))                                   \
  ONE(ceil##c, T, (T x), hard(soft(x).toWhole(Rounding::Up)))                                      \
  ONE(trunc##c, T, (T x), hard(soft(x).toWhole(Rounding::TowardZero)))                             \
  ONE(roundeven##c, T, (T x), hard(soft(x).toWhole(Rounding::NearestEven)))                        \
  ONE(fmax##c, T, (T x, T y), hard(extreme(soft(x), soft(y), true, false)))                        \
  ONE(fmin##c, T, (T x, T y), hard(extreme(soft(x), soft(y), false, false)))                       \
  ONE(fmaximum##c, T, (T x, T y), hard(extreme(soft(x), soft(y), true, true)))                     \
  ONE(fminimum##c, T, (T x, T y), hard(extreme(soft(x), soft(y), false, true)))

#define COMPARISON(T, m, a, name, order, unordered)                                                \
  ONE(__##name##m##2, int, (T x, T y), compare(soft(x), soft(y), unordered))                       \
  ONE(__aeabi_##a##cmp##name, int, (T x, T y), compare(soft(x), soft(y), unordered) order 0)

#define INTEGERS(T, m, a)                                                                          \
  ONE(__mul##m##3, T, (T x, T y), product(x, y))                                                   \
  ONE(__div##m##3, T, (T x, T y), divideSigned(x, y).quotient)                                     \
  ONE(__mod##m##3, T, (T x, T y), divideSigned(x, y).remainder)                                    \
  ONE(__udiv##m##3, T, (T x, T y), divide(x, y).quotient)                                          \
  ONE(__umod##m##3, T, (T x, T y), divide(x, y).remainder)                                         \
  ONE(__clz##m##2, int, (T x), leadingZeros(x))                                                    \
  ONE(__aeabi_##a##divmod, auto, (T x, T y), inRegisters(divideSigned(x, y)))                      \
  ONE(__aeabi_u##a##divmod, auto, (T x, T y), inRegisters(divide(x, y)))

FLOATS(float, Single, sf, f, f)
FLOATS(double, Double, df, d, )
BOTH(extendsfdf2, f2d, double, (float x), hard(soft(x).convert<Double>()))
BOTH(truncdfsf2, d2f, float, (double x), hard(soft(x).convert<Single>()))
BOTH(extendhfsf2, h2f, float, (_Float16 x), hard(soft(x).convert<Single>()))
BOTH(truncsfhf2, f2h, _Float16, (float x), hard(soft(x).convert<Half>()))
BOTH(truncdfhf2, d2h, _Float16, (double x), hard(soft(x).convert<Half>()))
ONE(__extendhfdf2, double, (_Float16 x), hard(soft(x).convert<Double>()))
ONE(__gnu_h2f_ieee, float, (_Float16 x), hard(soft(x).convert<Single>()))
ONE(__gnu_f2h_ieee, _Float16, (float x), hard(soft(x).convert<Half>()))

INTEGERS(u32, si, i)
INTEGERS(u64, di, l)
ONE(__aeabi_idiv, u32, (u32 x, u32 y), divideSigned(x, y).quotient)
ONE(__aeabi_uidiv, u32, (u32 x, u32 y), divide(x, y).quotient)
ONE(__aeabi_lmul, u64, (u64 x, u64 y), product(x, y))
BOTH(ashldi3, llsl, u64, (u64 x, int n), shiftLeft(x, n))
BOTH(lshrdi3, llsr, u64, (u64 x, int n), shiftRight(x, n))
BOTH(ashrdi3, lasr, u64, (u64 x, int n), shiftRightSigned(x, n))
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,bugprone-macro-parentheses)
