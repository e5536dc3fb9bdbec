tensmith_mlir_library(tensmith_graph SOURCES
  Domain.cpp Expr.cpp ExprDivision.cpp ExprSyntax.cpp External.cpp Graph.cpp IndexEmitter.cpp
  Inline.cpp Loops.cpp Prover.cpp Ranges.cpp RegionWriter.cpp Scalars.cpp Signature.cpp)
tensmith_dialect(tensmith_graph Graph graph)

tensmith_unit_test(graph_test SOURCES ExprTest.cpp LIBRARIES tensmith_graph)
