// What is printed parses back, with its expressions in canonical form.
// RUN: tensmith-opt %s > %t && tensmith-opt %t | diff %t -
// RUN: FileCheck %s < %t

!table = !graph.tensor<[s0, 8], f32>
!ids = !graph.tensor<[s1], i64>
!rows = !graph.tensor<[s1 + s1, 2 * 4], f32>

// CHECK-LABEL: @gather
// CHECK: graph.check [s0 - 1], "no rows in {}", [s0]
// CHECK: graph.map [2 * s1, 8]
// CHECK:   %[[ID:.*]] = graph.read %arg1 at [div(i0, 2)]
// CHECK:   graph.read %arg0 at [v0, -i1 + 7] if [v0, s0 - v0 - 1] with %[[ID]]
func.func @gather(%table: !table, %ids: !ids) -> !rows {
  graph.check [s0 - 1], "no rows in {}", [s0]
  %rows = graph.map [s1 * 2, 8] {
    %id = graph.read %ids at [div(3 * i0, 6)] : !ids
    %x = graph.read %table at [v0, 7 - i1] if [v0, s0 - 1 - v0] with %id : !table
    graph.yield %x : f32
  } : !rows
  return %rows : !rows
}
