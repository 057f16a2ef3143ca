#include "kindling/distributed/mpi.hpp"

#include <mpi.h>

#include <algorithm>
#include <cstdlib>

#include "kindling/detail/fail.hpp"

namespace kindling::distributed {
namespace {

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(status, text, &length);
  detail::fail(call, text);
}

void finalize_on_success(int status, void* /*unused*/) {
  int is_finalized = 0;
  if (status == 0 && MPI_Finalized(&is_finalized) == MPI_SUCCESS && is_finalized == 0) MPI_Finalize();
}

/// Kindling's own communicator, which reports errors and stays apart from the program's messages.
struct World {
  World() {
    int is_initialized = 0;
    check(MPI_Initialized(&is_initialized), "MPI_Initialized");
    if (is_initialized == 0) {
      int provided = 0;
      check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided), "MPI_Init_thread");
      if (on_exit(finalize_on_success, nullptr) != 0) detail::fail("Mpi", "cannot register an exit handler");
    }
    check(MPI_Comm_dup(MPI_COMM_WORLD, &all), "MPI_Comm_dup");
    check(MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(all, &rank), "MPI_Comm_rank");
    check(MPI_Comm_size(all, &size), "MPI_Comm_size");
    check(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &local), "MPI_Comm_split_type");
    check(MPI_Comm_rank(local, &local_rank), "MPI_Comm_rank");
  }

  MPI_Comm all = MPI_COMM_NULL;
  MPI_Comm local = MPI_COMM_NULL;
  int rank = 0;
  int size = 1;
  int local_rank = 0;
};

/// It lasts as long as MPI does, which cannot be started twice.
const World& world() {
  static const World instance;
  return instance;
}

/// MPI counts elements in an `int`.
template <class T, class Send>
void in_pieces(std::span<T> elements, const Send& send) {
  constexpr std::size_t most = 1 << 28;
  for (std::size_t done = 0; done < elements.size(); done += most) {
    send(elements.data() + done, static_cast<int>(std::min(most, elements.size() - done)));
  }
}

template <class T>
Tensor add_up_as(const Tensor& x, MPI_Datatype type) {
  std::vector<T> elements = x.to_vector<T>();
  in_pieces(std::span(elements), [type](T* first, int count) {
    check(MPI_Allreduce(MPI_IN_PLACE, first, count, type, MPI_SUM, world().all), "MPI_Allreduce");
  });
  return Tensor::from(std::move(elements), x.shape(), {x.dtype(), x.device()});
}

}  // namespace

Mpi::Mpi() : ProcessGroup(world().rank, world().size) {}

int Mpi::local_rank() const { return world().local_rank; }

Tensor Mpi::add_up(const Tensor& x) {
  return x.dtype() == DType::f64 ? add_up_as<double>(x, MPI_DOUBLE) : add_up_as<float>(x, MPI_FLOAT);
}

void Mpi::broadcast_bytes(std::span<std::byte> bytes) {
  in_pieces(bytes,
            [](std::byte* first, int count) { check(MPI_Bcast(first, count, MPI_BYTE, 0, world().all), "MPI_Bcast"); });
}

}  // namespace kindling::distributed
