// A perceptron's hidden layer.
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x3xf32> {
  %w = stablehlo.constant dense<[[1.0, -1.0, 2.0], [0.5, 2.0, -3.0]]> : tensor<2x3xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<1x3xf32>
  %product = stablehlo.dot %x, %w : (tensor<1x2xf32>, tensor<2x3xf32>) -> tensor<1x3xf32>
  %hidden = stablehlo.maximum %product, %zero : tensor<1x3xf32>
  return %hidden : tensor<1x3xf32>
}
