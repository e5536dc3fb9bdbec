"""The ATen ops that the compiler has rules for. `ninja -C build op-lists` rewrites the list."""

ATEN_OPS = """
Bool.Tensor Float.Scalar Float.Tensor Int.Scalar Int.Tensor Int.bool Int.float __and__.Tensor
__and__.bool __getitem__.t __lshift__.Scalar __lshift__.Tensor __not__ __or__.Tensor __or__.bool
__rshift__.Scalar __rshift__.Tensor _adaptive_avg_pool2d _adaptive_avg_pool3d _assert_async.msg
_assert_scalar _assert_tensor_metadata _local_scalar_dense _log_softmax
_native_batch_norm_legit_no_training _softmax _to_copy _unsafe_index.Tensor _unsafe_index_put
_unsafe_view abs acos acosh adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d add.Scalar
add.Tensor add.float add.int addmm alias all all.dim all.dims amax amin any any.dim any.dims arange
arange.start arange.start_step argmax argmin asin asinh atan atan2 atanh avg_pool1d avg_pool2d
avg_pool3d baddbmm batch_norm bitwise_and.Scalar bitwise_and.Tensor bitwise_left_shift.Tensor
bitwise_left_shift.Tensor_Scalar bitwise_not bitwise_or.Scalar bitwise_or.Tensor
bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar bitwise_xor.Scalar bitwise_xor.Tensor
bmm broadcast_to cat ceil ceil.float chunk clamp clamp.Tensor clamp_max clamp_max.Tensor clamp_min
clamp_min.Tensor clone constant_pad_nd contiguous conv1d conv2d conv3d conv_transpose1d
conv_transpose2d.input conv_transpose3d.input convolution copy copysign.Scalar copysign.Tensor cos
cosh cumprod cumsum detach diagonal diagonal_scatter digamma div.Scalar div.Scalar_mode div.Tensor
div.Tensor_mode div.float div.int dot dropout einsum elu embedding empty.memory_format empty_like
empty_permuted empty_strided eq.Scalar eq.Tensor eq.int erf erfc erfinv exp exp2 expand expm1
fill.Scalar fill.Tensor flatten.using_ints flip floor floor.float floor_divide floor_divide.Scalar
floordiv.int fmod.Scalar fmod.Tensor full full_like gather ge.Scalar ge.Tensor ge.int gelu
grid_sampler grid_sampler_2d grid_sampler_3d group_norm gt.Scalar gt.Tensor gt.int hardsigmoid
hardswish hardtanh index.Tensor index.Tensor_hacked_twin index_put index_put.hacked_twin
index_select isinf isnan item layer_norm le.Scalar le.Tensor le.int leaky_relu lgamma
lift_fresh_copy linear log log10 log1p log2 log_softmax.int logical_and logical_not logical_or
logical_xor logsumexp lt.Scalar lt.Tensor lt.int masked_fill.Scalar masked_fill.Tensor matmul max
max.dim max.other max_pool1d max_pool2d max_pool2d_with_indices max_pool3d max_pool3d_with_indices
maximum mean mean.dim min min.dim min.other minimum mish mm mul.Scalar mul.Tensor mul.float mul.int
mv native_layer_norm ne.Scalar ne.Tensor ne.int neg neg.float neg.int new_empty new_full new_ones
new_zeros nonzero numel ones ones_like pad permute pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor
pow.float pow.int prod prod.dim_int reciprocal reflection_pad1d reflection_pad2d reflection_pad3d
relu relu6 remainder.Scalar remainder.Scalar_Tensor remainder.Tensor remainder.int repeat
replication_pad1d replication_pad2d replication_pad3d reshape rms_norm round rsqrt rsub.Scalar
rsub.Tensor scalar_tensor scaled_dot_product_attention scatter.src scatter.value scatter_add
select.int select_scatter sigmoid sign silu sin sinh size.int slice.Tensor slice_scatter softmax.int
softplus sort sort.stable split.Tensor split.sizes split_with_sizes sqrt sqrt.int square squeeze
squeeze.dim squeeze.dims stack sub.Scalar sub.Tensor sub.float sub.int sum sum.dim_IntList
sym_constrain_range sym_constrain_range_for_size sym_max sym_min sym_numel sym_size.int t tan tanh
to.device to.dtype to.dtype_layout topk transpose.int tril triu trunc type_as unbind.int
unflatten.int unfold unsqueeze upsample_bicubic2d.vec upsample_bilinear2d.vec upsample_linear1d.vec
upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec upsample_trilinear3d.vec
var.correction var_mean.correction view where.Scalar where.ScalarOther where.ScalarSelf where.self
zeros zeros_like
""".split()  # noqa: SIM905
