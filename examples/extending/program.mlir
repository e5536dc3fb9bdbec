// Calls a function that it only declares, between two ops of its own.
func.func private @rotate(tensor<?x4xf32>) -> tensor<?x4xf32>

func.func @main(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %doubled = stablehlo.add %x, %x : tensor<?x4xf32>
  %rotated = func.call @rotate(%doubled) : (tensor<?x4xf32>) -> tensor<?x4xf32>
  %y = stablehlo.add %rotated, %x : tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}
