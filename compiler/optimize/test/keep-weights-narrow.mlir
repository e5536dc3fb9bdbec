// RUN: tensmith-opt %s keep-weights-narrow | FileCheck %s

!codes = !graph.tensor<[2, 2], i8>
!square = !graph.tensor<[2, 2], f32>

// CHECK-LABEL: @product
// CHECK-NOT: graph.map
// CHECK: times
// CHECK-NEXT: graph.read {{.*}} i8>
// CHECK-NEXT: arith.sitofp
func.func @product(%x: !square) -> !square {
  %codes = graph.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8> : !codes
  %w = graph.map [2, 2] {
    %code = graph.read %codes at [i0, i1] : !codes
    %real = arith.sitofp %code : i8 to f32
    graph.yield %real : f32
  } : !square
  %y = graph.contract [2, 2] over [2] {
    %a = graph.read %x at [i0, i2] : !square
    graph.yield %a : f32
  } times {
    %b = graph.read %w at [i2, i1] : !square
    graph.yield %b : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !square
  return %y : !square
}

// An input is no weight.
// CHECK-LABEL: @input
// CHECK: graph.map
// CHECK: graph.contract
func.func @input(%x: !square, %codes: !codes) -> !square {
  %w = graph.map [2, 2] {
    %code = graph.read %codes at [i0, i1] : !codes
    %real = arith.sitofp %code : i8 to f32
    graph.yield %real : f32
  } : !square
  %y = graph.contract [2, 2] over [2] {
    %a = graph.read %x at [i0, i2] : !square
    graph.yield %a : f32
  } times {
    %b = graph.read %w at [i2, i1] : !square
    graph.yield %b : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !square
  return %y : !square
}
