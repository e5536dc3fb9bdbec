tensmith_mlir_library(tensmith_optimize
  SOURCES ChooseLayouts.cpp DemoteF64.cpp FindAttention.cpp FoldConstants.cpp Fuse.cpp
          KeepWeightsNarrow.cpp LowerPrecision.cpp NarrowResults.cpp SharpenLogSums.cpp Simplify.cpp
  LIBRARIES tensmith_parameters tensmith_plan tensmith_runtime tensmith_target)
