#pragma once

// The demo's data: Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research; MIT licence), or a generated stand-in.

#include <filesystem>
#include <kindling/kindling.hpp>
#include <stdexcept>
#include <string>

inline constexpr int pixel_count = 28 * 28;
inline constexpr int class_count = 10;

struct Images {
  kindling::Tensor pixels;     ///< [count, pixel_count], around 0
  kindling::IntTensor labels;  ///< [count]
};

struct DataSet {
  Images training, test;
};

/// Reads the four files that Fashion-MNIST and MNIST come as, gzipped or not.
inline DataSet read_data_set(const std::filesystem::path& folder) {
  using namespace kindling;
  const auto read = [&](const std::string& name) -> IntTensor {
    for (const std::string& file : {name, name + ".gz"}) {
      if (std::filesystem::exists(folder / file)) return data::read_idx(folder / file);
    }
    throw std::runtime_error("found no " + name + " or " + name + ".gz in " + folder.string());
  };
  const auto images = [&](const std::string& part) {
    return Images{read(part + "-images-idx3-ubyte").flatten(1).to_float() / 127.5 - 1,
                  read(part + "-labels-idx1-ubyte").cast(DType::i64)};
  };
  return {images("train"), images("t10k")};
}

/// Each class is a faint random pattern, and each image its class's pattern under heavy noise.
inline DataSet generate_data_set() {
  using namespace kindling;
  const Tensor patterns = 0.1 * Tensor::randn({class_count, pixel_count});
  const auto images = [&](int count) {
    const IntTensor labels = IntTensor::randint(0, class_count, {count});
    return Images{patterns.index_select(0, labels) + 0.5 * Tensor::randn({count, pixel_count}), labels};
  };
  return {images(10'000), images(2'000)};
}
