// RUN: tensmith-opt %s fold-constants | FileCheck %s

!vector = !graph.tensor<[3], f32>
!repeated = !graph.tensor<[s0, 3], f32>
!huge = !graph.tensor<[10000000, 3], f32>

// CHECK-LABEL: @weights_alone
// CHECK-NEXT: %[[FOLDED:.*]] = graph.constant dense<[4.0{{.*}}, 3.0{{.*}}, 2.0{{.*}}]>
// CHECK-NEXT: graph.map
// CHECK-NEXT:   graph.read %[[FOLDED]]
// CHECK-NEXT:   graph.read %arg0
func.func @weights_alone(%x: !vector) -> !vector {
  %weights = graph.constant dense<[4.0, 9.0, 16.0]> : tensor<3xf32> : !vector
  %roots = graph.map [3] {
    %a = graph.read %weights at [2 - i0] : !vector
    %b = math.sqrt %a : f32
    graph.yield %b : f32
  } : !vector
  %y = graph.map [3] {
    %a = graph.read %roots at [i0] : !vector
    %b = graph.read %x at [i0] : !vector
    %c = arith.addf %a, %b : f32
    graph.yield %c : f32
  } : !vector
  return %y : !vector
}

// CHECK-LABEL: @symbolic_or_much_larger
// CHECK: graph.map [s0, 3]
// CHECK: graph.map [10000000, 3]
func.func @symbolic_or_much_larger(%x: !repeated) -> (!repeated, !huge) {
  %weights = graph.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32> : !vector
  %repeated = graph.map [s0, 3] {
    %a = graph.read %weights at [i1] : !vector
    graph.yield %a : f32
  } : !repeated
  %huge = graph.map [10000000, 3] {
    %a = graph.read %weights at [i1] : !vector
    graph.yield %a : f32
  } : !huge
  return %repeated, %huge : !repeated, !huge
}
