tensmith_mlir_library(tensmith_plan
  SOURCES AwaitCollectives.cpp InsertCopies.cpp Launches.cpp MemoryChecks.cpp Outline.cpp Plan.cpp
          Reuse.cpp ScheduleCollectives.cpp Storage.cpp UserCalls.cpp
  LIBRARIES tensmith_graph tensmith_host)
