tensmith_mlir_library(tensmith_plan
  SOURCES InsertCopies.cpp Launches.cpp Outline.cpp Plan.cpp Reuse.cpp Storage.cpp
          UserCalls.cpp
  LIBRARIES tensmith_graph tensmith_host)
