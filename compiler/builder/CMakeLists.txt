tensmith_mlir_library(tensmith_builder
  SOURCES
    Builder.cpp
    BuilderOps.cpp
    Call.cpp
    Checkpoint.cpp
    ControlFlow.cpp
    Parameters.cpp
    Scalar.cpp
  LIBRARIES tensmith_graph
)

tensmith_mlir_library(tensmith_ops
  SOURCES
    Attention.cpp
    Convolution.cpp
    Elementwise.cpp
    FixedPoint.cpp
    Indexing.cpp
    MatMul.cpp
    Normalization.cpp
    Pooling.cpp
    Quantization.cpp
    Recurrent.cpp
    Reductions.cpp
    Resize.cpp
    Shapes.cpp
    SpecialFunctions.cpp
    Views.cpp
    Window.cpp
  LIBRARIES tensmith_builder
)
