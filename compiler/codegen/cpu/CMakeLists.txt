tensmith_mlir_library(tensmith_codegen_cpu
  SOURCES
    Attention.cpp
    Columns.cpp
    Contraction.cpp
    Dot.cpp
    Evaluate.cpp
    Instructions.cpp
    IntegerRow.cpp
    KernelWriter.cpp
    Nest.cpp
    Ordered.cpp
    Reduction.cpp
    Templates.cpp
    Tile.cpp
    TileProduct.cpp
    Winograd.cpp
  LIBRARIES tensmith_codegen tensmith_math)
