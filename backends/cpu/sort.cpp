#include <algorithm>
#include <utility>

#include "cpu/memory.hpp"
#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/geometry.hpp"
#include "src/index_space.hpp"
#include "src/reducers.hpp"

namespace kindling::detail::cpu {

void argsort(const Op& op, Inputs inputs, Inputs outputs) {
  const Value& x = inputs[0];
  const attr::Order order = op.get<attr::Order>();
  const Lines lines(x, outputs[0], order.axis);
  const std::int64_t tasks =
      std::clamp<std::int64_t>(x.numel() / 4096, 1, std::min<std::int64_t>(lines.starts.count, 32));
  const std::int64_t lines_per_task = ceil_div(lines.starts.count, tasks);
  const Workspace<Candidate> scratch(checked_multiply("argsort", tasks, lines.length));

  run_tasks(static_cast<int>(tasks), [&](int task) {
    Candidate* entries = scratch.data() + task * lines.length;
    for (std::int64_t line = task * lines_per_task; line < std::min((task + 1) * lines_per_task, lines.starts.count);
         ++line) {
      std::int64_t offsets[2];
      lines.starts.locate(line, offsets);
      visit_dtype(x.dtype, [&]<class T> {
        for (std::int64_t i = 0; i < lines.length; ++i) {
          const std::uint64_t key = sort_key(x.data<T>()[offsets[0] + i * lines.in_stride]);
          entries[i] = {order.descending ? ~key : key, i};
        }
      });
      std::sort(entries, entries + lines.length, [](const Candidate& a, const Candidate& b) {
        return a.merit < b.merit || (a.merit == b.merit && a.position < b.position);
      });
      std::int64_t* out = outputs[0].data<std::int64_t>() + offsets[1];
      for (std::int64_t i = 0; i < lines.length; ++i) out[i * lines.out_stride] = entries[i].position;
    }
  });
}

void searchsorted(const Op& op, Inputs inputs, Inputs outputs) {
  const std::int64_t length = inputs[0].shape[-1];
  const std::int64_t per_row = inputs[1].shape[-1];
  const bool right = op.get<attr::Search>().right;
  auto* out = outputs[0].data<std::int64_t>();
  parallel_for(outputs[0].numel(), 512, [&](std::int64_t begin, std::int64_t end) {
    visit_dtype(inputs[0].dtype, [&]<class T> {
      for (std::int64_t i = begin; i < end; ++i) {
        out[i] = rank_among(inputs[0].data<T>() + i / per_row * length, length, inputs[1].data<T>()[i], right);
      }
    });
  });
}

}  // namespace kindling::detail::cpu
