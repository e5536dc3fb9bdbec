#include "compiler/import/stablehlo/read/Properties.h"

#include <map>

namespace tensmith::program {
namespace {

/// A row ends at the last attribute that a rule reads. A row without a version serves all.
const std::map<std::string_view, std::string_view> kPortable = {
    {"all_gather", "all_gather_dim channel_id replica_groups use_global_device_ids"},
    {"all_reduce", "channel_id replica_groups use_global_device_ids"},
    {"all_to_all", "channel_id concat_dimension replica_groups split_count split_dimension"},
    {"batch_norm_grad", "epsilon feature_index"},
    {"batch_norm_inference", "epsilon feature_index"},
    {"batch_norm_training", "epsilon feature_index"},
    {"broadcast", "broadcast_sizes"},
    {"broadcast_in_dim", "broadcast_dimensions"},
    {"call", "callee"},
    {"cholesky", "lower"},
    {"collective_broadcast_v1", "channel_id replica_groups"},
    {"collective_broadcast_v2", "channel_id has_dynamic_root replica_groups"},
    {"collective_permute", "channel_id source_target_pairs"},
    {"collective_reduce", "channel_id has_dynamic_root replica_groups use_global_device_ids"},
    {"compare", "compare_type comparison_direction"},
    {"composite", "composite_attributes decomposition name"},
    {"concatenate", "dimension"},
    {"constant", "value"},
    {"convolution",
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions padding - rhs_dilation window_reversal window_strides"},
    {"custom_call", "- backend_config call_target_name called_computations"},
    {"dot_general_v1", "lhs_batching_dimensions lhs_contracting_dimensions - "
                       "rhs_batching_dimensions rhs_contracting_dimensions"},
    {"dot_general_v2", "- - lhs_batching_dimensions - lhs_contracting_dimensions - - - "
                       "rhs_batching_dimensions - rhs_contracting_dimensions"},
    {"dynamic_broadcast_in_dim", "broadcast_dimensions"},
    {"dynamic_conv_v2",
     "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "
     "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "
     "output_spatial_dimensions - rhs_dilation window_reversal window_strides"},
    {"dynamic_gather_v1", "collapsed_slice_dims index_vector_dim - offset_dims start_index_map"},
    {"dynamic_gather_v2", "collapsed_slice_dims index_vector_dim - offset_dims "
                          "operand_batching_dims start_index_map start_indices_batching_dims"},
    {"dynamic_iota", "iota_dimension"},
    {"dynamic_slice", "slice_sizes"},
    {"einsum", "einsum_config"},
    {"fft", "fft_length fft_type"},
    {"func", "arg_attrs - res_attrs sym_name sym_visibility"},
    {"gather_v1",
     "collapsed_slice_dims index_vector_dim - offset_dims slice_sizes start_index_map"},
    {"gather_v2", "collapsed_slice_dims index_vector_dim - offset_dims operand_batching_dims "
                  "slice_sizes start_index_map start_indices_batching_dims"},
    {"get_dimension_size", "dimension"},
    {"get_tuple_element", "index"},
    {"iota", "iota_dimension"},
    {"pad", "edge_padding_high edge_padding_low interior_padding"},
    {"recv_v1", "channel_id - is_host_transfer"},
    {"recv_v2", "channel_id - is_host_transfer source_target_pairs"},
    {"reduce", "dimensions"},
    {"reduce_precision", "exponent_bits mantissa_bits"},
    {"reduce_scatter", "channel_id replica_groups scatter_dimension use_global_device_ids"},
    {"reduce_window", "base_dilations padding window_dilations window_dimensions window_strides"},
    {"reverse", "dimensions"},
    {"rng", "rng_distribution"},
    {"rng_bit_generator", "rng_algorithm"},
    {"scatter_v1", "index_vector_dim - inserted_window_dims scatter_dims_to_operand_dims - "
                   "update_window_dims"},
    {"scatter_v2",
     "index_vector_dim - input_batching_dims inserted_window_dims "
     "scatter_dims_to_operand_dims scatter_indices_batching_dims - update_window_dims"},
    {"select_and_scatter", "padding window_dimensions window_strides"},
    {"send_v1", "channel_id - is_host_transfer"},
    {"send_v2", "channel_id - is_host_transfer source_target_pairs"},
    {"set_dimension_size", "dimension"},
    {"slice", "limit_indices start_indices strides"},
    {"sort", "dimension"},
    {"torch_index_select", "batch_dims dim"},
    {"transpose", "permutation"},
    {"triangular_solve", "left_side lower transpose_a unit_diagonal"},
    {"unary_einsum", "einsum_config"},
};

/// The ops whose properties differ from those of their portable form.
const std::map<std::string_view, std::string_view> kPlain = {
    {"func.call", "- callee - -"},
    {"func.func", "arg_attrs? - - res_attrs? sym_name sym_visibility?"},
    {"chlo.broadcast_compare", "broadcast_dimensions? compare_type? comparison_direction"},
    {"chlo.constant", "value"},
    {"chlo.constant_like", "value"},
    {"chlo.ragged_dot", "- dimension_numbers"},
    {"chlo.top_k", "k"},
    {"ml_program.global", "is_mutable? sym_name - type value?"},
    {"ml_program.global_load", "global"},
    {"ml_program.global_load_const", "global"},
    {"ml_program.global_store", "global"},
    {"sdy.manual_computation", "in_shardings manual_axes out_shardings"},
    {"sdy.mesh", "mesh sym_name"},
    {"stablehlo.all_gather",
     "all_gather_dim channel_handle? replica_groups use_global_device_ids?"},
    {"stablehlo.all_reduce", "channel_handle? replica_groups use_global_device_ids?"},
    {"stablehlo.all_to_all",
     "channel_handle? concat_dimension replica_groups split_count split_dimension"},
    {"stablehlo.cholesky", "lower?"},
    {"stablehlo.collective_broadcast", "channel_handle? replica_groups"},
    {"stablehlo.collective_permute", "channel_handle? source_target_pairs"},
    {"stablehlo.collective_reduce",
     "channel_handle? has_dynamic_root? replica_groups use_global_device_ids?"},
    {"stablehlo.compare", "compare_type? comparison_direction"},
    {"stablehlo.composite", "composite_attributes? decomposition name -"},
    {"stablehlo.convolution",
     "batch_group_count dimension_numbers feature_group_count lhs_dilation? padding? - "
     "rhs_dilation? window_reversal? window_strides?"},
    {"stablehlo.custom_call", "- backend_config? call_target_name called_computations? - - - -"},
    {"stablehlo.dot_general", "- dimension_numbers -"},
    {"stablehlo.dynamic_broadcast_in_dim", "broadcast_dimensions - -"},
    {"stablehlo.dynamic_conv", "batch_group_count dimension_numbers feature_group_count "
                               "lhs_dilation? - rhs_dilation? window_reversal? window_strides?"},
    {"stablehlo.dynamic_gather", "dimension_numbers -"},
    {"stablehlo.gather", "dimension_numbers - slice_sizes"},
    {"stablehlo.recv", "channel_handle is_host_transfer? source_target_pairs?"},
    {"stablehlo.reduce_scatter",
     "channel_handle? replica_groups scatter_dimension use_global_device_ids?"},
    {"stablehlo.reduce_window",
     "base_dilations? padding? window_dilations? window_dimensions window_strides?"},
    {"stablehlo.scatter", "- dimension_numbers -"},
    {"stablehlo.select_and_scatter", "padding? window_dimensions? window_strides?"},
    {"stablehlo.send", "channel_handle is_host_transfer? source_target_pairs?"},
    {"stablehlo.sort", "dimension? -"},
};

} // namespace

std::string_view portableProperties(std::string_view versionedName) {
  auto row = kPortable.find(versionedName);
  if (row == kPortable.end())
    row = kPortable.find(versionedName.substr(0, versionedName.rfind("_v")));
  return row == kPortable.end() ? "" : row->second;
}

std::string_view plainProperties(std::string_view name) {
  constexpr std::string_view kDialect = "stablehlo.";
  if (auto row = kPlain.find(name); row != kPlain.end())
    return row->second;
  if (name.starts_with("chlo.broadcast_") && name != "chlo.broadcast_select")
    return "broadcast_dimensions?";
  auto row =
      name.starts_with(kDialect) ? kPortable.find(name.substr(kDialect.size())) : kPortable.end();
  return row == kPortable.end() ? "" : row->second;
}

} // namespace tensmith::program
