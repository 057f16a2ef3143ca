// Forecasts the yearly sunspot number one year ahead with a GRU, which is fitted to the years up to 1920.
//
//     sunspots CSV [DEVICE]

#include <cstdint>
#include <cstdio>
#include <exception>
#include <kindling/kindling.hpp>
#include <stdexcept>
#include <tuple>

using namespace kindling;

namespace {

constexpr int last_fitted_year = 1920;
constexpr int steps = 300;

struct Forecaster : nn::Module {
  nn::GRU memory{1, 16};
  nn::Linear head{16, 1};

  /// For each year of `counts`, the forecast of the next. On the scale of square roots, quiet and busy cycles are
  /// alike.
  Tensor operator()(const Tensor& counts) const {
    const auto [states, last] = memory((sqrt(counts) / 3 - 2).unsqueeze(1));
    return square(3 * (head(states).squeeze(1) + 2));
  }

  KINDLING_FIELDS(memory, head)
};

double rmse(const Tensor& forecast, const Tensor& truth) { return sqrt(nn::mse_loss(forecast, truth)).item(); }

void fit(const Forecaster& model, const Tensor& counts) {
  optim::AdamW optimizer(model.parameters(), {.lr = optim::cosine_annealing_lr(1e-2, steps)});
  const auto step = compile([&](const Tensor& years, const Tensor& next_years) {
    optimizer.step(nn::mse_loss(model(years), next_years).backward());
  });
  for (int i = 0; i < steps; ++i) step(counts.index({Slice{.stop = -1}}), counts.index({Slice{.start = 1}}));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3 || argv[1][0] == '-') {
    std::fputs("Usage: sunspots CSV [DEVICE]\n\nCSV has the years in its first column, and the counts in its second.\n",
               stderr);
    return 2;
  }
  manual_seed(1);
  const Device device = autodiff(Device::parse(argc > 2 ? argv[2] : "best"));
  const data::Table table = data::read_csv(argv[1]);
  const Tensor counts = table[1].to_float().to_device(device);
  const std::int64_t fitted = (table[0].to_int() <= last_fitted_year).sum().item();
  if (fitted < 2 || fitted == counts.numel() || !(counts >= 0).all().item()) {
    throw std::runtime_error("the file needs years before and after 1920, each with a count that is not negative");
  }

  Forecaster model;
  model.to(device);
  fit(model, counts.narrow(0, 0, fitted));

  const NoGrad guard;
  const Slice year_before{fitted - 1, -1};
  const Tensor truth = counts.index({Slice{.start = fitted}});
  std::printf("RMSE after %d: %.1f (repeating the year before: %.1f)\n", last_fitted_year,
              rmse(model(counts).index({year_before}), truth), rmse(counts.index({year_before}), truth));
} catch (const std::exception& error) {
  std::fprintf(stderr, "sunspots: %s\n", error.what());
  return 1;
}
