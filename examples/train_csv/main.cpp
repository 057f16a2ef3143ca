// Trains on any CSV file to predict one of its columns: a class if that is text or true and false, else a number. The
// checkpoint holds the weights, the standardisation and the categories, so it alone can make predictions for new rows.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <kindling/kindling.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "options.hpp"

using namespace kindling;

namespace {

/// The names of a column's classes; none if it holds numbers.
std::vector<std::string> classes_of(const data::ColumnSchema& target) {
  return target.type == data::ColumnType::boolean ? std::vector<std::string>{"false", "true"} : target.categories;
}

/// Gives a score for each class, or with no classes one standardised number.
struct Model : nn::Module {
  Model(Dim features, std::size_t classes)
      : inputs(features, {.impute = true}),
        layers(nn::Linear{features, 64}, nn::ReLU{}, nn::Dropout{0.1}, nn::Linear{64, 64}, nn::ReLU{},
               nn::Linear{64, std::max<std::size_t>(classes, 1)}) {
    if (classes == 0) output.emplace(1);
  }

  Tensor operator()(const Tensor& x) const { return layers(inputs(x)); }

  data::Standardizer inputs;
  nn::Sequential layers;
  std::optional<data::Standardizer> output;
  KINDLING_FIELDS(inputs, layers, output)
};

template <class Target, class Loss>
void fit(Model& model, const Tensor& x, const Target& y, Loss loss_of, int steps) {
  const auto schedule = optim::warmup_cosine({.peak = 5e-3, .warmup_steps = steps / 20, .total_steps = steps});
  optim::AdamW optimizer(model.parameters(), {.lr = schedule});
  const auto step = compile(
      [&](const Tensor& batch, const Target& truth) { optimizer.step(loss_of(model(batch), truth).backward()); });
  data::Loader loader(std::tuple{x, y}, {.batch_size = 64, .shuffle = true, .device = x.device()});
  for (int done = 0; done < steps;) {
    for (auto [batch, truth] : loader) {
      step(batch, truth);
      if (++done == steps) break;
    }
  }
  model.eval();
}

/// The columns to learn from. Names, dates and free text have a category in most rows, which teaches nothing.
std::vector<std::string> choose_inputs(const data::Table& table) {
  std::vector<std::string> names;
  for (const data::Column& column : table) {
    const std::int64_t categories = std::ssize(column.categories());
    if (categories > std::clamp<std::int64_t>(table.row_count() / 2, 2, 1000)) {
      std::cout << "leaving out " << column.name() << ", which has " << categories << " different texts\n";
    } else {
      names.push_back(column.name());
    }
  }
  if (names.empty()) throw std::runtime_error("there is no column to learn from");
  return names;
}

/// Returns the score on the rows that were held out, in percent.
double learn(const Options& options, Device device) {
  const data::Table all = data::read_csv(options.file, options.csv);
  const std::string& target = options.target;
  const data::Table table = all.drop_missing({target});
  if (table.row_count() < 8) throw std::runtime_error("fewer than 8 rows have a value for " + target);
  std::vector<std::string> left_out = options.ignore;
  left_out.push_back(target);
  const std::vector<std::string> inputs = choose_inputs(table.drop(left_out));
  const data::Schema target_schema = table.select({target}).schema();
  const std::size_t classes = classes_of(target_schema.columns[0]).size();

  manual_seed(options.seed);
  const auto [training, held_out] = data::random_split(table, {0.75, 0.25});
  std::cout << training.row_count() << " rows to train on, " << held_out.row_count() << " held out, "
            << all.row_count() - table.row_count() << " without a target\n";
  const auto features = [&](const data::Table& rows) {
    return rows.select(inputs).one_hot().to_float().to_device(device);
  };
  const auto numbers = [&](const data::Table& rows) { return rows.select({target}).to_float().to_device(device); };
  const Tensor x = features(training);
  Model model(x.size(1), classes);
  model.to(device);
  model.inputs.fit(x);

  double score = 0;
  if (classes > 0) {
    const auto loss = [](const Tensor& scores, const IntTensor& labels) { return nn::cross_entropy(scores, labels); };
    fit(model, x, training[target].to_int(), loss, options.steps);
    const IntTensor predicted = model(features(held_out)).argmax(1);
    score = 100 * (predicted == held_out[target].to_int().to_device(device)).to_float().mean().item();
    std::cout << "accuracy on the held-out rows: " << score << "%\n";
  } else {
    model.output->fit(numbers(training));
    const auto loss = [](const Tensor& guess, const Tensor& truth) { return nn::mse_loss(guess, truth); };
    fit(model, x, (*model.output)(numbers(training)), loss, options.steps);
    const Tensor truth = numbers(held_out);
    const double error = nn::mse_loss(model.output->inverse(model(features(held_out))), truth).item();
    score = 100 * (1 - error / truth.var({}, {.correction = 0}).item());
    std::cout << "on the held-out rows: RMSE " << std::sqrt(error) << ", R squared " << score << "%\n";
  }

  if (!options.output.empty()) {
    save(
        options.output,
        {{"model", model}, {"inputs", to_string(table.select(inputs).schema())}, {"target", to_string(target_schema)}});
  }
  return score;
}

void predict(const Options& options, Device device) {
  // The schemas come first, because they decide the model's size.
  std::string inputs;
  std::string target;
  load(options.predict, {{"inputs", inputs}, {"target", target}});
  const std::vector<std::string> classes = classes_of(data::Schema::parse(target).columns.at(0));
  data::CsvOptions csv = options.csv;
  csv.schema = data::Schema::parse(inputs);
  const Tensor x = data::read_csv(options.file, csv).one_hot().to_float().to_device(device);

  Model model(x.size(1), classes.size());
  load(options.predict, model);
  model.to(device);
  model.eval();
  if (classes.empty()) {
    for (const float number : model.output->inverse(model(x)).to_vector()) std::cout << number << '\n';
  } else {
    for (const std::size_t code : model(x).argmax(1).to_vector<std::size_t>()) std::cout << classes[code] << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const Options options = parse_options({argc, argv});
  if (options.help || options.file.empty() || options.target.empty() == options.predict.empty()) {
    (options.help ? std::cout : std::cerr) << usage;
    return options.help ? 0 : 2;
  }
  const Device device = Device::parse(options.device);
  if (!options.predict.empty()) {
    predict(options, device);
    return 0;
  }
  const double score = learn(options, autodiff(device));
  return !options.min_score || score >= *options.min_score ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
