#include "tools/mini/Npy.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMaxRank = 64, kMaxHeaderBytes = 2048, kPrefixBytes = 10, kAlignment = 64 };

static const char kMagic[] = "\x93NUMPY\x01";
/// By tensmith_type. NumPy saves bf16 as two opaque bytes.
static const char kCodes[][3] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                 "u4", "u8", "f2", "V2", "f4", "f8"};

/// SIZE_MAX for a size that no memory has.
static size_t bytes_of(const tensmith_tensor *tensor) {
  size_t bytes = tensmith_type_size(tensor->type);
  for (size_t i = 0; i < tensor->rank; ++i)
    if (__builtin_mul_overflow(bytes, tensor->dims[i], &bytes))
      return SIZE_MAX;
  return bytes;
}

static const char *after(const char *text, const char *key) {
  const char *found = strstr(text, key);
  return found ? found + strlen(key) : NULL;
}

static const char *parse_header(const char *header, tensmith_tensor *tensor) {
  const char *code = after(header, "'descr': '"), *shape = after(header, "'shape': (");
  if (!code || !shape || !strstr(header, "'fortran_order': False") ||
      (*code != '<' && *code != '|'))
    return "the array is not little-endian and in C order";
  for (tensor->type = TENSMITH_BOOL;
       strncmp(code + 1, kCodes[tensor->type], 2) != 0 || code[3] != '\''; ++tensor->type)
    if (tensor->type == TENSMITH_F64)
      return "its element type is not supported";
  int64_t *dims = calloc(kMaxRank, sizeof *dims);
  if (!dims)
    return strerror(ENOMEM);
  tensor->dims = dims;
  for (tensor->rank = 0; *shape != ')'; ++tensor->rank) {
    char *end;
    if (tensor->rank == kMaxRank || *shape < '0' || *shape > '9')
      return "its shape is damaged";
    dims[tensor->rank] = strtoll(shape, &end, 10);
    shape = end + strspn(end, ", ");
  }
  return NULL;
}

static const char *read_array(FILE *file, tensmith_tensor *tensor) {
  unsigned char prefix[kPrefixBytes];
  char header[kMaxHeaderBytes] = "";
  if (!fread(prefix, sizeof prefix, 1, file) || memcmp(prefix, kMagic, sizeof kMagic) != 0)
    return "not a .npy file of version 1";
  size_t length = prefix[8] | prefix[9] << 8;
  if (length >= sizeof header || !fread(header, length, 1, file))
    return "its header is damaged";
  const char *fault = parse_header(header, tensor);
  if (fault)
    return fault;
  size_t bytes = bytes_of(tensor);
  void *data = malloc(bytes ? bytes : 1);
  tensor->data = data;
  if (!data)
    return strerror(ENOMEM);
  return fread(data, 1, bytes, file) == bytes ? NULL : "the file is cut off";
}

const char *read_npy(const char *path, tensmith_tensor *tensor) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return strerror(errno);
  const char *fault = read_array(file, tensor);
  fclose(file);
  return fault;
}

const char *write_npy(const char *path, const tensmith_tensor *tensor) {
  if (tensor->rank > kMaxRank)
    return "NumPy has no array of that rank";
  char header[kMaxHeaderBytes];
  int length =
      sprintf(header, "{'descr': '<%s', 'fortran_order': False, 'shape': (", kCodes[tensor->type]);
  for (size_t i = 0; i < tensor->rank; ++i)
    length += sprintf(header + length, "%lu,", (unsigned long)tensor->dims[i]);
  length += sprintf(header + length, ")}");
  while ((kPrefixBytes + length + 1) % kAlignment)
    header[length++] = ' ';
  header[length++] = '\n';

  FILE *file = fopen(path, "wb");
  if (!file)
    return strerror(errno);
  unsigned char size[] = {length & 0xff, length >> 8};
  size_t bytes = bytes_of(tensor);
  bool is_written = fwrite(kMagic, sizeof kMagic, 1, file) && fwrite(size, sizeof size, 1, file) &&
                    fwrite(header, length, 1, file) &&
                    (!bytes || fwrite(tensor->data, bytes, 1, file));
  return fclose(file) == 0 && is_written ? NULL : strerror(errno);
}
