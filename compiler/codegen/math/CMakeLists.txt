tensmith_mlir_library(tensmith_math SOURCES
  BF16Storage.cpp Conversion.cpp EmulateFma.cpp ExpandMath.cpp Exponential.cpp Expression.cpp
  Logarithm.cpp Remainder.cpp Trigonometry.cpp)

tensmith_unit_test(tensmith_math_test
  SOURCES AccuracyTest.cpp HalfPrecisionTest.cpp TestKernel.cpp LIBRARIES tensmith_math)
