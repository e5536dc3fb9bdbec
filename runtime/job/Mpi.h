// Open MPI, or a library with MPICH's interface. Either is opened at run time, so only what is used
// of them is declared, and a build needs neither.
#pragma once

#include "runtime/base/Status.h"

#include <cstdint>

namespace tensmith::runtime {

struct Mpi {
  /// A pointer in Open MPI, and an `int` in MPICH, which fills only the low half of one that it
  /// gives back. So those start as zero.
  using Handle = uintptr_t;
  using Combine = void(void *in, void *inOut, int *count, void *type);
  using OnCopy = int(Handle communicator, int key, void *extra, void *in, void *out, int *keeps);
  using OnDelete = int(Handle communicator, int key, void *value, void *extra);

  /// Fails with TENSMITH_NOT_FOUND if the machine has no MPI.
  Status open();

  bool isDone(Handle &request) const {
    int flag = 0;
    test(&request, &flag, noStatus);
    return flag != 0;
  }

/// F(member, name, parameters...). None gives a result, as an error ends the job with a message.
#define TENSMITH_MPI_FUNCTIONS(F)                                                                  \
  F(initialize, "MPI_Init_thread", int *, char ***, int, int *)                                    \
  F(isInitialized, "MPI_Initialized", int *)                                                       \
  F(queryThreads, "MPI_Query_thread", int *)                                                       \
  F(finalize, "MPI_Finalize")                                                                      \
  F(isFinalized, "MPI_Finalized", int *)                                                           \
  F(abort, "MPI_Abort", Handle, int)                                                               \
  F(rankIn, "MPI_Comm_rank", Handle, int *)                                                        \
  F(sizeOf, "MPI_Comm_size", Handle, int *)                                                        \
  F(split, "MPI_Comm_split", Handle, int, int, Handle *)                                           \
  F(free, "MPI_Comm_free", Handle *)                                                               \
  F(setErrorHandler, "MPI_Comm_set_errhandler", Handle, Handle)                                    \
  F(createKey, "MPI_Comm_create_keyval", OnCopy *, OnDelete *, int *, void *)                      \
  F(setAttribute, "MPI_Comm_set_attr", Handle, int, void *)                                        \
  F(createOperation, "MPI_Op_create", Combine *, int, Handle *)                                    \
  F(test, "MPI_Test", Handle *, int *, Handle)                                                     \
  F(wait, "MPI_Wait", Handle *, Handle)                                                            \
  F(send, "MPI_Isend", const void *, int, Handle, int, int, Handle, Handle *)                      \
  F(receive, "MPI_Irecv", void *, int, Handle, int, int, Handle, Handle *)                         \
  F(broadcast, "MPI_Ibcast", void *, int, Handle, int, Handle, Handle *)                           \
  F(allReduce, "MPI_Iallreduce", const void *, void *, int, Handle, Handle, Handle, Handle *)      \
  F(reduceScatter, "MPI_Ireduce_scatter_block", const void *, void *, int, Handle, Handle, Handle, \
    Handle *)                                                                                      \
  F(allGather, "MPI_Iallgather", const void *, int, Handle, void *, int, Handle, Handle, Handle *) \
  F(allToAll, "MPI_Ialltoall", const void *, int, Handle, void *, int, Handle, Handle, Handle *)

/// F(member, Open MPI's symbol, MPICH's number)
#define TENSMITH_MPI_CONSTANTS(F)                                                                  \
  F(world, "ompi_mpi_comm_world", 0x44000000)                                                      \
  F(self, "ompi_mpi_comm_self", 0x44000001)                                                        \
  F(errorsAreFatal, "ompi_mpi_errors_are_fatal", 0x54000000)                                       \
  F(sum, "ompi_mpi_op_sum", 0x58000003)                                                            \
  F(u8, "ompi_mpi_uint8_t", 0x4c00013b)                                                            \
  F(u16, "ompi_mpi_uint16_t", 0x4c00023c)                                                          \
  F(u32, "ompi_mpi_uint32_t", 0x4c00043d)                                                          \
  F(u64, "ompi_mpi_uint64_t", 0x4c00083e)                                                          \
  F(f32, "ompi_mpi_float", 0x4c00040a)                                                             \
  F(f64, "ompi_mpi_double", 0x4c00080b)

#define TENSMITH_DECLARE(member, name, ...) void (*member)(__VA_ARGS__) = nullptr;
  TENSMITH_MPI_FUNCTIONS(TENSMITH_DECLARE)
#undef TENSMITH_DECLARE
#define TENSMITH_DECLARE(member, symbol, number) Handle member = number;
  TENSMITH_MPI_CONSTANTS(TENSMITH_DECLARE)
#undef TENSMITH_DECLARE
  Handle noStatus = 1;
};

} // namespace tensmith::runtime
