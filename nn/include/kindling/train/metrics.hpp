#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "kindling/nn/module.hpp"
#include "kindling/train/history.hpp"

namespace kindling::train {

/// The base of metrics. A metric is a few running totals in f64, which follow the data to its device. So `update` never
/// waits for a GPU and may be compiled, and only `compute` reads. Being a module, it can be a part of a checkpoint.
class Metric : public nn::Module {
 public:
  /// The value over all updates since `reset`, in f64 on the CPU. With no updates a mean is NaN.
  Tensor compute() const;
  /// Forgets all updates.
  void reset();

  const std::string& name() const { return name_; }
  /// Whether larger is better.
  bool maximize() const { return maximize_; }
  /// Those of several processes add up to those of the whole data.
  const std::vector<State<Tensor>>& totals() const { return totals_; }

  void visit_fields(detail::FieldVisitor& visitor) const override;

 protected:
  /// With a total of each of these shapes. Throws if the name is empty.
  Metric(std::string name, bool maximize, std::initializer_list<Shape> shapes);

  /// Adds a tensor or a number to each total, in order.
  void add(std::initializer_list<FloatArg> amounts);
  /// `totals` are on the CPU.
  virtual Tensor value_of(const std::vector<Tensor>& totals) const = 0;

 private:
  std::string name_;
  bool maximize_;
  std::vector<State<Tensor>> totals_;
};

using Metrics = std::vector<std::reference_wrapper<Metric>>;

/// The present values of those metrics that are one number, each under `prefix` and its name.
Readings read(const Metrics& metrics, const std::string& prefix = "");

/// The mean of anything, such as a loss.
class Mean : public Metric {
 public:
  explicit Mean(std::string name = "loss", bool maximize = false);

  /// Each element counts `weight` times. For a batch's mean loss, that is the size of the batch.
  void update(const Tensor& values, double weight = 1);

 private:
  Tensor value_of(const std::vector<Tensor>& totals) const override;
};

/// The root of the mean squared error over all elements.
class RMSE : public Metric {
 public:
  explicit RMSE(std::string name = "rmse");

  /// Throws unless the shapes are equal.
  void update(const Tensor& predictions, const Tensor& targets);

 private:
  Tensor value_of(const std::vector<Tensor>& totals) const override;
};

struct AccuracyOptions {
  std::int64_t top_k = 1;            ///< how many of the highest scores may hold the target
  std::int64_t ignore_index = -100;  ///< a target that does not count
  std::string name = {};             ///< by default "accuracy", or "top5_accuracy" and so on
};

/// The share of the targets that were predicted, from 0 to 1.
class Accuracy : public Metric {
 public:
  explicit Accuracy(const AccuracyOptions& options = {});

  /// As for `cross_entropy`: `scores` [n, classes, …] and `targets` [n, …]. A target that is no class is an error.
  void update(const Tensor& scores, const IntTensor& targets);
  /// For predicted classes, of the targets' shape. Throws unless `top_k` is 1. A negative target is an error,
  /// unless it is ignored.
  void update(const IntTensor& predictions, const IntTensor& targets);

 private:
  void count(const BoolTensor& hits, const BoolTensor& kept);
  Tensor value_of(const std::vector<Tensor>& totals) const override;

  std::int64_t top_k_;
  std::int64_t ignore_index_;
};

/// How the scores of the classes become one.
enum class Average : std::uint8_t {
  macro,     ///< the mean over the classes that were a target or a prediction
  weighted,  ///< by how often each was a target
  binary,    ///< the score of class 1, of two
  none,      ///< a vector of them all
};

struct ClassScoreOptions {
  Average average = Average::macro;  ///< of no effect on a `ConfusionMatrix`
  std::int64_t ignore_index = -100;  ///< a target that does not count
  std::string name = {};             ///< by default "confusion", "precision", "recall" or "f1"
};

/// Counts [classes, classes], with a row for each target and a column for each prediction.
class ConfusionMatrix : public Metric {
 public:
  explicit ConfusionMatrix(Dim classes, const ClassScoreOptions& options = {})
      : ConfusionMatrix("confusion", classes, options) {}

  /// As for `Accuracy`.
  void update(const Tensor& scores, const IntTensor& targets);
  void update(const IntTensor& predictions, const IntTensor& targets);

 protected:
  ConfusionMatrix(const char* usual_name, Dim classes, const ClassScoreOptions& options);

  /// The average of each class's hits over its share of `chances`. A class with no chances scores 0.
  Tensor score(const Tensor& counts, const Tensor& chances) const;

 private:
  Tensor value_of(const std::vector<Tensor>& totals) const override;

  std::int64_t classes_;
  Average average_;
  std::int64_t ignore_index_;
};

/// Of a class's predictions, the share that were right.
class Precision : public ConfusionMatrix {
 public:
  explicit Precision(Dim classes, const ClassScoreOptions& options = {})
      : ConfusionMatrix("precision", classes, options) {}

 private:
  Tensor value_of(const std::vector<Tensor>& totals) const override;
};

/// Of a class's targets, the share that were found.
class Recall : public ConfusionMatrix {
 public:
  explicit Recall(Dim classes, const ClassScoreOptions& options = {}) : ConfusionMatrix("recall", classes, options) {}

 private:
  Tensor value_of(const std::vector<Tensor>& totals) const override;
};

/// The harmonic mean of a class's precision and recall.
class F1 : public ConfusionMatrix {
 public:
  explicit F1(Dim classes, const ClassScoreOptions& options = {}) : ConfusionMatrix("f1", classes, options) {}

 private:
  Tensor value_of(const std::vector<Tensor>& totals) const override;
};

}  // namespace kindling::train
