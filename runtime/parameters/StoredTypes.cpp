#include "runtime/parameters/StoredTypes.h"

namespace tensmith::runtime {
namespace {

using enum StoredType::Kind;

constexpr StoredType kStoredTypes[] = {
    {"i1", Bool, 1, 1, -1, "BOOL", "bool"},
    {"i8", Signed, 1, 1, 24, "I8", "int8"},
    {"i16", Signed, 2, 1, 25, "I16", "int16"},
    {"i32", Signed, 4, 1, 26, "I32", "int32"},
    {"i64", Signed, 8, 1, 27, "I64", "int64"},
    {"ui8", Unsigned, 1, 1, -1, "U8", "uint8"},
    {"ui16", Unsigned, 2, 1, -1, "U16", "uint16"},
    {"ui32", Unsigned, 4, 1, -1, "U32", "uint32"},
    {"ui64", Unsigned, 8, 1, -1, "U64", "uint64"},
    {"f16", Float, 2, 1, 1, "F16", "float16"},
    {"bf16", Float, 2, 1, 30, "BF16", "bfloat16"},
    {"f32", Float, 4, 1, 0, "F32", "float32"},
    {"f64", Float, 8, 1, 28, "F64", "float64"},
    {"f8E5M2", Float, 1, 1, -1, "F8_E5M2", "float8_e5m2"},
    {"f8E4M3FN", Float, 1, 1, -1, "F8_E4M3", "float8_e4m3fn"},
    {"f8E5M2FNUZ", Float, 1, 1, -1, "F8_E5M2FNUZ", "float8_e5m2fnuz"},
    {"f8E4M3FNUZ", Float, 1, 1, -1, "F8_E4M3FNUZ", "float8_e4m3fnuz"},
    {"f8E8M0FNU", Float, 1, 1, -1, "F8_E8M0", "float8_e8m0fnu"},
    {"cf64", Complex, 8, 1, -1, "C64", "complex64"},
    {"cf128", Complex, 16, 1, -1, "", "complex128"},
    {"f4E2M1FN", Packed, 1, 2, -1, "F4"},
    {"f6E2M3FN", Packed, 3, 4, -1, "F6_E2M3"},
    {"f6E3M2FN", Packed, 3, 4, -1, "F6_E3M2"},
    {"Q4_0", Packed, 18, 32, 2},
    {"Q4_1", Packed, 20, 32, 3},
    {"Q5_0", Packed, 22, 32, 6},
    {"Q5_1", Packed, 24, 32, 7},
    {"Q8_0", Packed, 34, 32, 8},
    {"Q8_1", Packed, 40, 32, 9},
    {"Q2_K", Packed, 84, 256, 10},
    {"Q3_K", Packed, 110, 256, 11},
    {"Q4_K", Packed, 144, 256, 12},
    {"Q5_K", Packed, 176, 256, 13},
    {"Q6_K", Packed, 210, 256, 14},
    {"Q8_K", Packed, 292, 256, 15},
    {"IQ2_XXS", Packed, 66, 256, 16},
    {"IQ2_XS", Packed, 74, 256, 17},
    {"IQ3_XXS", Packed, 98, 256, 18},
    {"IQ1_S", Packed, 50, 256, 19},
    {"IQ4_NL", Packed, 18, 32, 20},
    {"IQ3_S", Packed, 110, 256, 21},
    {"IQ2_S", Packed, 82, 256, 22},
    {"IQ4_XS", Packed, 136, 256, 23},
    {"IQ1_M", Packed, 56, 256, 29},
    {"TQ1_0", Packed, 54, 256, 34},
    {"TQ2_0", Packed, 66, 256, 35},
    {"MXFP4", Packed, 17, 32, 39},
    {"NVFP4", Packed, 36, 64, 40},
    {"Q1_0", Packed, 18, 128, 41},
};
static_assert(std::ranges::equal(std::span(kStoredTypes, kElementTypeCount), kElementTypes, {},
                                 &StoredType::name, &ElementTypeInfo::name));

} // namespace

std::span<const StoredType> storedTypes() { return kStoredTypes; }

const StoredType *findStoredType(const char *StoredType::*column, std::string_view name) {
  for (const StoredType &type : kStoredTypes)
    if (!name.empty() && type.*column == name)
      return &type;
  return nullptr;
}

std::optional<uint64_t> bytesOf(const StoredType &type, std::span<const int64_t> dims) {
  int64_t count = std::ranges::count(dims, 0) == 0, bytes = 0;
  for (int64_t size : dims)
    if (size < 0 || __builtin_mul_overflow(count, size, &count))
      return std::nullopt;
  if (count % type.blockElements ||
      __builtin_mul_overflow(count / type.blockElements, type.blockBytes, &bytes))
    return std::nullopt;
  return bytes;
}

} // namespace tensmith::runtime
