// NumPy's files, with only the C library. Both functions return NULL, or what is wrong.
#pragma once

#include "tensmith/tensmith.h"

/// The array must be little-endian and in C order. Its memory is never freed.
const char *read_npy(const char *path, tensmith_tensor *tensor);
const char *write_npy(const char *path, const tensmith_tensor *tensor);
