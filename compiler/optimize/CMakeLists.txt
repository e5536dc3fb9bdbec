tensmith_mlir_library(tensmith_optimize
  SOURCES ChooseLayouts.cpp FindAttention.cpp FoldConstants.cpp Fuse.cpp Simplify.cpp
  LIBRARIES tensmith_plan tensmith_runtime tensmith_target)
