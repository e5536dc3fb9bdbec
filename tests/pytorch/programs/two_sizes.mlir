// One matrix, multiplied by a single row in one function and by any number in another.
util.global private @weight = #flow.parameter.named<"weight"> : tensor<512x256xf32>

func.func @one(%row: !torch.vtensor<[1,256],f32>) -> !torch.vtensor<[?,512],f32> {
  %x = torch.tensor_static_info_cast %row : !torch.vtensor<[1,256],f32> to !torch.vtensor<[?,256],f32>
  %none = torch.constant.none
  %0 = util.global.load @weight : tensor<512x256xf32>
  %1 = torch_c.from_builtin_tensor %0 : tensor<512x256xf32> -> !torch.vtensor<[512,256],f32>
  %2 = torch.aten.linear %x, %1, %none : !torch.vtensor<[?,256],f32>, !torch.vtensor<[512,256],f32>, !torch.none -> !torch.vtensor<[?,512],f32>
  return %2 : !torch.vtensor<[?,512],f32>
}

func.func @many(%x: !torch.vtensor<[?,256],f32>) -> !torch.vtensor<[?,512],f32> {
  %none = torch.constant.none
  %0 = util.global.load @weight : tensor<512x256xf32>
  %1 = torch_c.from_builtin_tensor %0 : tensor<512x256xf32> -> !torch.vtensor<[512,256],f32>
  %2 = torch.aten.linear %x, %1, %none : !torch.vtensor<[?,256],f32>, !torch.vtensor<[512,256],f32>, !torch.none -> !torch.vtensor<[?,512],f32>
  return %2 : !torch.vtensor<[?,512],f32>
}
