// RUN: split-file %s %t
// RUN: tensmith-opt %t/chain plan | FileCheck %t/chain
// RUN: tensmith-opt %t/rows plan | FileCheck %t/rows
// RUN: tensmith-opt %t/pieces plan | FileCheck %t/pieces

//--- chain
// Four equal ops share one kernel, and their three temporaries take turns in two slots.
// CHECK: func.func @map_0
// CHECK-NOT: func.func @map_
// CHECK: func.func @main
// CHECK: host.workspace 0, %c2048_i64
// CHECK-COUNT-4: host.launch 0
!t = !graph.tensor<[256], f32>
func.func @main(%x0: !t) -> !t {
  %x1 = graph.map [256] {
    %a = graph.read %x0 at [255 - i0] : !t
    graph.yield %a : f32
  } : !t
  %x2 = graph.map [256] {
    %a = graph.read %x1 at [255 - i0] : !t
    graph.yield %a : f32
  } : !t
  %x3 = graph.map [256] {
    %a = graph.read %x2 at [255 - i0] : !t
    graph.yield %a : f32
  } : !t
  %x4 = graph.map [256] {
    %a = graph.read %x3 at [255 - i0] : !t
    graph.yield %a : f32
  } : !t
  return %x4 : !t
}

//--- rows
// A reduction and a map over the same rows are one launch, with nothing in the arena. The check
// comes before any memory is asked for.
// CHECK: func.func @rows_0
// CHECK: func.func @main
// CHECK: host.check {{.*}} "too many rows"
// CHECK: host.workspace 0, %c0_i64
// CHECK: host.launch
// CHECK-NOT: host.launch
!t = !graph.tensor<[s0, 64], f32>
!sums = !graph.tensor<[s0], f32>
func.func @main(%x: !t) -> !t {
  %sums = graph.reduce [s0] over [64] {
    %a = graph.read %x at [i0, i1] : !t
    graph.yield %a : f32
  } identity {
    %zero = arith.constant 0.0 : f32
    graph.yield %zero : f32
  } combiner {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    graph.yield %c : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !sums
  %y = graph.map [s0, 64] {
    %a = graph.read %x at [i0, i1] : !t
    %b = graph.read %sums at [i0] : !sums
    %c = arith.divf %a, %b : f32
    graph.yield %c : f32
  } : !t
  graph.check [512 - s0], "too many rows", []
  return %y : !t
}

//--- pieces
// Each piece is written straight into the result, with its strides and at its own offset.
// CHECK: graph.write {{.*}} at [16 * i0 + i1]
// CHECK: %[[RESULT:.*]] = host.result 0
// CHECK: host.launch {{.*}} buffers(%arg0, %[[RESULT]]) offsets(%c0_i64, %c0_i64)
// CHECK: host.launch {{.*}} buffers(%arg0, %[[RESULT]]) offsets(%c0_i64, %c32_i64)
// CHECK-NOT: host.launch
!t = !graph.tensor<[3, 8], f32>
!whole = !graph.tensor<[3, 16], f32>
func.func @main(%x: !t) -> !whole {
  %left = graph.map [3, 8] {
    %a = graph.read %x at [i0, i1] : !t
    graph.yield %a : f32
  } : !t
  %right = graph.map [3, 8] {
    %a = graph.read %x at [i0, 7 - i1] : !t
    graph.yield %a : f32
  } : !t
  %y = graph.concat %left, %right along 1 : (!t, !t) -> !whole
  return %y : !whole
}
