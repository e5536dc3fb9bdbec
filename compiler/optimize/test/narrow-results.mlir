// RUN: tensmith-opt %s narrow-results | FileCheck %s

!rows = !graph.tensor<[s0, 8], f32>
!square = !graph.tensor<[8, 8], f32>
!row = !graph.tensor<[8], f32>

// With no rows, there is no last one to compute.
// CHECK-LABEL: @last_row
// CHECK: graph.map [min(s0, 1), 8]
// CHECK-NEXT: graph.read %arg0 at [{{.*s0.*}} - 1, i1]
// CHECK: graph.contract [min(s0, 1), 8]
// CHECK-NEXT: at [i0, i2]
// CHECK: graph.map [8]
// CHECK-NEXT: at [0, i0]
func.func @last_row(%x: !rows, %w: !square) -> !row {
  %e = graph.map [s0, 8] {
    %a = graph.read %x at [i0, i1] : !rows
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !rows
  %y = graph.contract [s0, 8] over [8] {
    %a = graph.read %e at [i0, i2] : !rows
    graph.yield %a : f32
  } times {
    %b = graph.read %w at [i2, i1] : !square
    graph.yield %b : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !rows
  %z = graph.map [8] {
    %a = graph.read %y at [s0 - 1, i0] : !rows
    graph.yield %a : f32
  } : !row
  return %z : !row
}

// CHECK-LABEL: @two_rows
// CHECK: graph.map [8, 8]
func.func @two_rows(%x: !square) -> !row {
  %e = graph.map [8, 8] {
    %a = graph.read %x at [i0, i1] : !square
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !square
  %z = graph.map [8] {
    %a = graph.read %e at [0, i0] : !square
    %b = graph.read %e at [1, i0] : !square
    %c = arith.addf %a, %b : f32
    graph.yield %c : f32
  } : !row
  return %z : !row
}
