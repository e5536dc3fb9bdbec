tensmith_mlir_library(tensmith_codegen_gpu
  SOURCES
    Attention.cpp
    Configure.cpp
    Contraction.cpp
    Evaluate.cpp
    KernelWriter.cpp
    Map.cpp
    Memory.cpp
    Ordered.cpp
    Reduction.cpp
    Templates.cpp
    TileProduct.cpp
    Tiling.cpp
  LIBRARIES tensmith_codegen tensmith_math tensmith_plan)
