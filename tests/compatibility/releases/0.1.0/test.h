// Written by Tensmith, for the object of the same name.
#pragma once

#include <tensmith/tensmith.h>

#ifdef __cplusplus
extern "C" {
#endif

/// For tensmith_module_load_static.
extern const tensmith_static_module test_model;

#ifdef __cplusplus
}
#endif

// There is no TEST_ARENA_BYTES: the model's memory depends on its inputs or on outside weights.
// Compile it with --shape, or measure it with tensmith_arena_peak.

