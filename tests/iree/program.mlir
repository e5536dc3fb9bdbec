// Both IREE and Tensmith compile this.

func.func @mixed(%a: tensor<2x2xf32>, %b: tensor<?xi32>, %c: i32, %d: f32)
    -> (tensor<2x2xf32>, tensor<?xi32>, i32, f32) {
  %negated = arith.negf %a : tensor<2x2xf32>
  %doubled = arith.addi %b, %b : tensor<?xi32>
  %squared = arith.muli %c, %c : i32
  return %negated, %doubled, %squared, %d : tensor<2x2xf32>, tensor<?xi32>, i32, f32
}

!B = tensor<2xi1>
!C = tensor<2xcomplex<f32>>
!E = tensor<2xf8E5M2>
!H = tensor<2xbf16>
!U = tensor<2xui8>
func.func @types(%a: !B, %b: !C, %c: !E, %d: !H, %e: !U, %f: i64, %g: i1)
    -> (!B, !C, !E, !H, !U, i64, i1) {
  return %a, %b, %c, %d, %e, %f, %g : !B, !C, !E, !H, !U, i64, i1
}

func.func @negate(%x: tensor<?x?x?xf32>) -> tensor<?x?x?xf32> {
  %y = arith.negf %x : tensor<?x?x?xf32>
  return %y : tensor<?x?x?xf32>
}

func.func @third(%x: tensor<f64>) -> tensor<f64> {
  %three = arith.constant dense<3.0> : tensor<f64>
  %y = arith.divf %x, %three : tensor<f64>
  return %y : tensor<f64>
}

func.func @into(%x: tensor<4xf32>, %storage: !hal.buffer {iree.abi.output = 0 : index})
    -> tensor<4xf32> {
  %y = arith.mulf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @pair() -> tensor<2xf32> {
  %pair = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %pair : tensor<2xf32>
}

func.func @nothing() {
  return
}
