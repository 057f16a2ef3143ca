// Each case gives its loss with the defaults, and then with other options and each reduction.

#include "kindling/nn/losses.hpp"
#include "trial.hpp"

namespace kindling::parity {
namespace {

std::vector<Tensor> variants(const Tensor& plain, const std::function<Tensor(Reduction)>& loss) {
  return {plain, loss(Reduction::mean), loss(Reduction::sum), loss(Reduction::none)};
}

}  // namespace

PARITY_CASE(cross_entropy_with_soft_targets) {
  differentiate([&] {
    return variants(nn::cross_entropy(floats(0), floats(1)), [&](Reduction reduction) {
      return nn::cross_entropy(floats(0), floats(1),
                               {.weight = floats(2), .reduction = reduction, .label_smoothing = 0.2});
    });
  });
}

PARITY_CASE(nll_loss) {
  differentiate([&] {
    return variants(nn::nll_loss(floats(0), ints(1)),
                    [&](Reduction reduction) { return nn::nll_loss(floats(0), ints(1), {floats(2), 2, reduction}); });
  });
}

PARITY_CASE(binary_cross_entropy) {
  differentiate([&] {
    return variants(nn::binary_cross_entropy(floats(0), floats(1)), [&](Reduction reduction) {
      return nn::binary_cross_entropy(floats(0), floats(1), {floats(2), reduction});
    });
  });
}

PARITY_CASE(binary_cross_entropy_when_certain) {
  differentiate([&] { return nn::binary_cross_entropy(floats(0), floats(1), {.reduction = Reduction::none}); });
}

PARITY_CASE(binary_cross_entropy_with_logits) {
  differentiate([&] {
    return variants(nn::binary_cross_entropy_with_logits(floats(0), floats(1)), [&](Reduction reduction) {
      return nn::binary_cross_entropy_with_logits(floats(0), floats(1), {floats(2), reduction, floats(3)});
    });
  });
}

PARITY_CASE(l1_loss) {
  differentiate([&] {
    return variants(nn::l1_loss(floats(0), floats(1)),
                    [&](Reduction reduction) { return nn::l1_loss(floats(0), floats(1), {reduction}); });
  });
}

PARITY_CASE(huber_loss) {
  differentiate([&] {
    return variants(nn::huber_loss(floats(0), floats(1)),
                    [&](Reduction reduction) { return nn::huber_loss(floats(0), floats(1), {reduction, 0.5}); });
  });
}

PARITY_CASE(kl_div) {
  differentiate([&] {
    using enum nn::KlDivReduction;
    std::vector losses{nn::kl_div(floats(0), floats(1))};
    for (const bool log_target : {false, true}) {
      for (const auto reduction : {batchmean, sum, none}) {
        losses.push_back(nn::kl_div(floats(0), floats(1), {reduction, log_target}));
      }
    }
    return losses;
  });
}

PARITY_CASE(cosine_embedding_loss) {
  differentiate([&] {
    return variants(nn::cosine_embedding_loss(floats(0), floats(1), ints(2)), [&](Reduction reduction) {
      return nn::cosine_embedding_loss(floats(0), floats(1), ints(2), {-0.2, reduction});
    });
  });
}

PARITY_CASE(triplet_margin_loss) {
  differentiate([&] {
    return variants(nn::triplet_margin_loss(floats(0), floats(1), floats(2)), [&](Reduction reduction) {
      return nn::triplet_margin_loss(floats(0), floats(1), floats(2), {0.3, 3, 0.01, true, reduction});
    });
  });
}

PARITY_CASE(hinge_losses_at_their_kinks) {
  differentiate([&] {
    return std::vector{nn::cosine_embedding_loss(floats(0), floats(1), ints(3)),
                       nn::triplet_margin_loss(floats(0), floats(0), floats(2), {.eps = 0})};
  });
}

}  // namespace kindling::parity
