
util.global private mutable @total = dense<0> : tensor<2xi32>
func.func @add(%x: tensor<2xi32>) -> tensor<2xi32> {
  %old = util.global.load @total : tensor<2xi32>
  %new = stablehlo.add %old, %x : tensor<2xi32>
  util.global.store %new, @total : tensor<2xi32>
  return %new : tensor<2xi32>
}
