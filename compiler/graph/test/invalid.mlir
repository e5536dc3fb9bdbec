// RUN: split-file %s %t
// RUN: not tensmith-opt %t/rank 2>&1 | FileCheck %t/rank
// RUN: not tensmith-opt %t/index 2>&1 | FileCheck %t/index
// RUN: not tensmith-opt %t/variable 2>&1 | FileCheck %t/variable
// RUN: not tensmith-opt %t/result 2>&1 | FileCheck %t/result

//--- rank
func.func @f(%x: !graph.tensor<[4, 4], f32>) {
  %y = graph.map [4] {
    // CHECK: rank:[[@LINE+1]]:{{.*}} has 1 indices, not 2
    %a = graph.read %x at [i0] : <[4, 4], f32>
    graph.yield %a : f32
  } : !graph.tensor<[4], f32>
  return
}

//--- index
func.func @f(%x: !graph.tensor<[4], f32>) {
  %y = graph.map [4] {
    // CHECK: index:[[@LINE+1]]:{{.*}} names an index or operand that does not exist
    %a = graph.read %x at [i1] : <[4], f32>
    graph.yield %a : f32
  } : !graph.tensor<[4], f32>
  return
}

//--- variable
// CHECK: unknown variable 'batch'
func.func private @f(!graph.tensor<[batch], f32>)

//--- result
func.func @f(%x: !graph.tensor<[4], f32>) {
  // CHECK: result:[[@LINE+1]]:{{.*}} has a result that is not its shape
  %y = graph.map [4] {
    %a = graph.read %x at [i0] : <[4], f32>
    graph.yield %a : f32
  } : !graph.tensor<[5], f32>
  return
}
