tensmith_mlir_library(tensmith_math SOURCES
  Conversion.cpp ExpandMath.cpp Exponential.cpp Expression.cpp Logarithm.cpp Remainder.cpp
  Trigonometry.cpp)
