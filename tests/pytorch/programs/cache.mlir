// Two functions that share a cache, and an argument that is overwritten.
util.global private mutable @cache : tensor<3x2xf32>

func.func @put(%position: !torch.tensor<[1],si64>, %row: !torch.vtensor<[2],f32>) {
  %int1 = torch.constant.int 1
  %false = torch.constant.bool false
  %at = torch.copy.to_vtensor %position : !torch.vtensor<[1],si64>
  %0 = util.global.load @cache : tensor<3x2xf32>
  %1 = torch_c.from_builtin_tensor %0 : tensor<3x2xf32> -> !torch.vtensor<[3,2],f32>
  %2 = torch.prim.ListConstruct %at : (!torch.vtensor<[1],si64>) -> !torch.list<optional<vtensor>>
  %3 = torch.aten.index_put %1, %2, %row, %false : !torch.vtensor<[3,2],f32>, !torch.list<optional<vtensor>>, !torch.vtensor<[2],f32>, !torch.bool -> !torch.vtensor<[3,2],f32>
  %4 = torch_c.to_builtin_tensor %3 : !torch.vtensor<[3,2],f32> -> tensor<3x2xf32>
  util.global.store %4, @cache : tensor<3x2xf32>
  %next = torch.aten.add.Scalar %at, %int1, %int1 : !torch.vtensor<[1],si64>, !torch.int, !torch.int -> !torch.vtensor<[1],si64>
  torch.overwrite.tensor.contents %next overwrites %position : !torch.vtensor<[1],si64>, !torch.tensor<[1],si64>
  return
}

func.func @get(%row: !torch.int) -> !torch.vtensor<[2],f32> {
  %int0 = torch.constant.int 0
  %0 = util.global.load @cache : tensor<3x2xf32>
  %1 = torch_c.from_builtin_tensor %0 : tensor<3x2xf32> -> !torch.vtensor<[3,2],f32>
  %2 = torch.aten.select.int %1, %int0, %row : !torch.vtensor<[3,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[2],f32>
  return %2 : !torch.vtensor<[2],f32>
}
