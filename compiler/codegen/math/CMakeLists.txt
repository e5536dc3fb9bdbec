tensmith_mlir_library(tensmith_math SOURCES
  BF16Storage.cpp Conversion.cpp EmulateFma.cpp ExpandMath.cpp Exponential.cpp Expression.cpp
  Logarithm.cpp Remainder.cpp Trigonometry.cpp)

if(TENSMITH_BUILD_TESTS)
  tensmith_mlir_library(tensmith_test_kernel SOURCES TestKernel.cpp LIBRARIES tensmith_math)
  tensmith_unit_test(tensmith_math_test OPTIMIZED
    SOURCES AccuracyTest.cpp HalfPrecisionTest.cpp LIBRARIES tensmith_test_kernel)
endif()
