// A libnccl.so.2 for fake_cuda.c, whose memory is the host's. It passes each call on to MPI, and
// logs it. Every rank must be in a group.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  int leader;
  char rest[124];
} Id;

static MPI_Request requests[64];
static int requestCount;

static MPI_Datatype typeOf(int type) {
  return type == 1   ? MPI_UINT8_T
         : type == 3 ? MPI_UINT32_T
         : type == 5 ? MPI_UINT64_T
         : type == 7 ? MPI_FLOAT
         : type == 8 ? MPI_DOUBLE
                     : MPI_UINT16_T;
}

static void addF16(void *in, void *inOut, int *count, MPI_Datatype *) {
  for (int n = 0; n < *count; ++n)
    ((_Float16 *)inOut)[n] += ((_Float16 *)in)[n];
}

/// It truncates, which the tests' numbers allow.
static void addBF16(void *in, void *inOut, int *count, MPI_Datatype *) {
  for (int n = 0; n < *count; ++n) {
    union {
      unsigned bits;
      float value;
    } a = {(unsigned)((unsigned short *)in)[n] << 16},
      b = {(unsigned)((unsigned short *)inOut)[n] << 16};
    a.value += b.value;
    ((unsigned short *)inOut)[n] = a.bits >> 16;
  }
}

static MPI_Op operationOf(int type, int operation) {
  MPI_Op made = operation == 0 ? MPI_SUM : MPI_OP_NULL;
  if (type == 6 || type == 9)
    MPI_Op_create(type == 6 ? addF16 : addBF16, 1, &made);
  return made;
}

const char *ncclGetErrorString(int) { return "a fake failure"; }
int ncclGetUniqueId(Id *id) { return MPI_Comm_rank(MPI_COMM_WORLD, &id->leader); }
int ncclCommDestroy(MPI_Comm among) { return MPI_Comm_free(&among); }
int ncclGroupStart(void) { return requestCount = 0; }
int ncclGroupEnd(void) { return MPI_Waitall(requestCount, requests, MPI_STATUSES_IGNORE); }

int ncclCommInitRank(MPI_Comm *among, int count, Id id, int position) {
  int size = 0;
  MPI_Comm_split(MPI_COMM_WORLD, id.leader, position, among);
  MPI_Comm_size(*among, &size);
  return size != count;
}

int ncclAllReduce(void *in, void *out, size_t count, int type, int operation, MPI_Comm among) {
  puts(__func__);
  return MPI_Allreduce(in, out, (int)count, typeOf(type), operationOf(type, operation), among);
}

int ncclReduceScatter(void *in, void *out, size_t count, int type, int operation, MPI_Comm among) {
  puts(__func__);
  return MPI_Reduce_scatter_block(in, out, (int)count, typeOf(type), operationOf(type, operation),
                                  among);
}

int ncclAllGather(void *in, void *out, size_t count, int type, MPI_Comm among) {
  puts(__func__);
  return MPI_Allgather(in, (int)count, typeOf(type), out, (int)count, typeOf(type), among);
}

int ncclBroadcast(void *in, void *out, size_t count, int type, int root, MPI_Comm among) {
  puts(__func__);
  memcpy(out, in, count);
  return MPI_Bcast(out, (int)count, typeOf(type), root, among);
}

int ncclSend(void *in, size_t count, int type, int peer, MPI_Comm among) {
  puts(__func__);
  return MPI_Isend(in, (int)count, typeOf(type), peer, 0, among, &requests[requestCount++]);
}

int ncclRecv(void *out, size_t count, int type, int peer, MPI_Comm among) {
  return MPI_Irecv(out, (int)count, typeOf(type), peer, 0, among, &requests[requestCount++]);
}
