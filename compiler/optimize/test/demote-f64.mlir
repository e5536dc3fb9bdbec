// RUN: tensmith-opt %s demote-f64 | FileCheck %s

!wide = !graph.tensor<[4], f64>

// CHECK-LABEL: @doubles(
// CHECK-SAME: <[4], f32> {{.*}} -> (!graph.tensor<[4], f32>
// CHECK: math.exp %{{.*}} : f32
func.func @doubles(%x: !wide) -> !wide {
  %y = graph.map [4] {
    %a = graph.read %x at [i0] : !wide
    %b = math.exp %a : f64
    graph.yield %b : f64
  } : !wide
  return %y : !wide
}

// CHECK-LABEL: @integers(
// CHECK-SAME: <[4], i64> {{.*}} -> (!graph.tensor<[4], i64>
func.func @integers(%x: !graph.tensor<[4], i64>) -> !graph.tensor<[4], i64> {
  return %x : !graph.tensor<[4], i64>
}
