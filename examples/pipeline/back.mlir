// The perceptron's last layer.
func.func @main(%hidden: tensor<1x3xf32>) -> tensor<1x1xf32> {
  %w = stablehlo.constant dense<[[1.0], [10.0], [100.0]]> : tensor<3x1xf32>
  %y = stablehlo.dot %hidden, %w : (tensor<1x3xf32>, tensor<3x1xf32>) -> tensor<1x1xf32>
  return %y : tensor<1x1xf32>
}
