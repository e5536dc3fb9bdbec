// A shader of one's own, between two generated ones.
func.func private @scale(tensor<?xf32>) -> tensor<?xf32>

func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %squares = stablehlo.multiply %x, %x : tensor<?xf32>
  %scaled = func.call @scale(%squares) : (tensor<?xf32>) -> tensor<?xf32>
  %y = stablehlo.add %scaled, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
