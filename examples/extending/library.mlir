// `rotate`, as another module supplies it: each row moves one place to the left.
func.func @rotate(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %zero = arith.constant 0 : index
  %rows = tensor.dim %x, %zero : tensor<?x4xf32>
  %first = tensor.extract_slice %x[0, 0] [%rows, 1] [1, 1] : tensor<?x4xf32> to tensor<?x1xf32>
  %rest = tensor.extract_slice %x[0, 1] [%rows, 3] [1, 1] : tensor<?x4xf32> to tensor<?x3xf32>
  %y = tensor.concat dim(1) %rest, %first : (tensor<?x3xf32>, tensor<?x1xf32>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}
