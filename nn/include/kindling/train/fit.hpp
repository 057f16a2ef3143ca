#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "kindling/checkpoint.hpp"
#include "kindling/distributed/process_group.hpp"
#include "kindling/error.hpp"
#include "kindling/train/history.hpp"
#include "kindling/train/metrics.hpp"

namespace kindling::train {

/// What `after_epoch` gets: an epoch that is trained and validated, and not yet judged or saved.
class EpochEnd {
 public:
  EpochEnd(std::int64_t number, History& history) : number_(number), history_(&history) {}

  /// Counted from 1.
  std::int64_t number() const { return number_; }
  /// Of all epochs, this one too.
  const History& history() const { return *history_; }
  /// The latest value of a reading, such as "val_loss". Throws if there is none.
  double reading(std::string_view name) const { return history_->at(name).values.back(); }

  /// Adds a reading, which is shown and logged, and may be monitored. Throws if this epoch has one of that name.
  void add(std::string name, double value) { history_->add(number_, {{std::move(name), value}}); }
  /// Makes this the last epoch of this call of `fit`. It is saved as usual.
  void stop() { is_stopping_ = true; }
  bool is_stopping() const { return is_stopping_; }

 private:
  std::int64_t number_;
  History* history_;
  bool is_stopping_ = false;
};

struct FitOptions {
  std::int64_t epochs = 1;                 ///< in all, counting those of the run that is resumed
  data::LoaderBase* validation = nullptr;  ///< batches of the same kinds, to evaluate after each epoch
  Metrics metrics = {};                    ///< that the loss function updates; `fit` resets and reads them

  std::string folder = {};      ///< for the checkpoints and logs. A run that is found there is resumed
  std::int64_t save_every = 0;  ///< also save after so many steps of an epoch; 0 for never
  Checkpoint parts = {};        ///< more to save and resume, such as an `EMA` or another module

  std::string monitor = {};  ///< what makes an epoch the best: by default "val_loss", or without validation "loss"
  std::optional<bool> maximize = std::nullopt;          ///< whether larger is better; by default the metric knows
  std::optional<std::int64_t> patience = std::nullopt;  ///< how many epochs in a row without progress are let pass
  double min_delta = 0;                                 ///< progress is an improvement of more than this
  bool restore_best = false;  ///< end with the best epoch's weights in the model and `parts`, unless interrupted

  std::optional<double> max_grad_norm = std::nullopt;    ///< clip the gradients to this
  std::function<void()> after_step = nullptr;            ///< a part of the compiled step, after the optimizer
  std::function<void(EpochEnd&)> after_epoch = nullptr;  ///< host code, before the epoch is saved

  bool handle_interrupt = false;  ///< on Ctrl-C or SIGTERM, save and return
  bool compile = true;
  std::FILE* output = stdout;                  ///< for the progress; null for silence
  distributed::ProcessGroup* group = nullptr;  ///< the processes that train together
};

/// Why `fit` returned.
enum class Outcome : std::uint8_t { finished, stopped_early, interrupted };

/// What `fit` returns.
struct FitResult {
  Outcome outcome = Outcome::finished;
  std::int64_t epochs = 0;      ///< that are complete
  std::int64_t best_epoch = 0;  ///< counted from 1, as in `history`; 0 if there is none
  History history{"epoch"};     ///< "loss" and the metrics, and each of them after "val_"
};

/// A loss, a weight or other state has become NaN or infinite. Nothing has been saved since.
class Diverged : public Error {
 public:
  using Error::Error;
};

}  // namespace kindling::train

namespace kindling::detail {

/// A loss function with its batch's kinds erased.
using BatchLoss = std::function<Tensor(const std::vector<Value>& batch)>;

train::FitResult fit(nn::Module& model, optim::Optimizer& optimizer, data::LoaderBase& loader, const BatchLoss& loss,
                     const train::FitOptions& options);

void check_batch(const std::vector<Value>& batch, const std::vector<Kind>& kinds);

template <class Loss, class... Tensors, std::size_t... I>
BatchLoss erase_kinds(Loss& loss, std::tuple<Tensors...>* /*batch*/, std::index_sequence<I...> /*positions*/) {
  static_assert(std::is_invocable_r_v<Tensor, Loss&, const Tensors&...>,
                "The loss function must take the tensors of one of the loader's batches, and return a Tensor.");
  return [&loss](const std::vector<Value>& batch) -> Tensor {
    check_batch(batch, {Tensors::kind...});
    return loss(Tensors(batch[I])...);
  };
}

}  // namespace kindling::detail

namespace kindling::train {

/// Trains `model` to lower `loss`, which takes the tensors of a batch and returns their mean loss:
///
///     train::fit(model, optimizer, loader,
///                [&](const Tensor& x, const IntTensor& y) { return nn::cross_entropy(model(x), y); }, {.epochs = 10});
///
/// `loss` is compiled, together with the backward pass and the optimizer. Throws `Diverged` on a NaN or infinite loss,
/// and an `Error` if `loss` uses a parameter that the model does not list, or if a saved run does not fit this one.
template <class Loss, class... Sources>
FitResult fit(nn::Module& model, optim::Optimizer& optimizer, data::Loader<Sources...>& loader, Loss loss,
              const FitOptions& options = {}) {
  using Batch = typename data::Loader<Sources...>::Batch;
  const auto positions = std::make_index_sequence<std::tuple_size_v<Batch>>();
  return detail::fit(model, optimizer, loader, detail::erase_kinds(loss, static_cast<Batch*>(nullptr), positions),
                     options);
}

}  // namespace kindling::train
