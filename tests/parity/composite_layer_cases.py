import torch
from torch import Tensor, nn
from torch.nn import functional
from trial import Trial, case, differentiate, float64_case, randn


@case
def embedding() -> Trial:
    layer = nn.Embedding(7, 5, padding_idx=-3)
    nn.init.normal_(layer.weight)  # The padding row is read like any other.
    return differentiate(layer, torch.arange(18).reshape(2, 9) % 6)


@case
def flatten() -> Trial:
    return differentiate(nn.Flatten(-3, 2), randn(2, 3, 4, 5))


@case
def sequential() -> Trial:
    block = nn.Sequential(nn.Linear(5, 4), nn.PReLU(3), nn.Flatten())
    model = nn.Sequential(nn.Embedding(7, 5), block, nn.Tanh(), nn.Linear(12, 2))
    return differentiate(model, torch.randint(7, [6, 3]))


@case
def upsample_nearest() -> Trial:
    return differentiate(nn.Upsample(scale_factor=(1.7, 3)), randn(2, 3, 5, 4))


@case
def upsample_nearest_to_every_size() -> Trial:
    """PyTorch's picks in float32. At a border in float64, its output and its gradient pick different cells."""
    cells = torch.arange(26, dtype=torch.float32).reshape(1, 1, 26)
    picks = [functional.interpolate(cells, size).flatten().long() for size in range(1, 100)]
    return differentiate(lambda x: [x[..., pick] for pick in picks], randn(1, 2, 26))


@case
def upsample_linear() -> Trial:
    return differentiate(nn.Upsample(scale_factor=2.3, mode="linear"), randn(2, 3, 5))


@case
def upsample_bilinear() -> Trial:
    return differentiate(nn.Upsample((11, 4), mode="bilinear"), randn(2, 3, 5, 7))


@case
def upsample_bilinear_with_aligned_corners() -> Trial:
    return differentiate(nn.Upsample(scale_factor=(0.7, 2.5), mode="bilinear", align_corners=True), randn(2, 3, 6, 5))


@case
def upsample_trilinear() -> Trial:
    return differentiate(nn.Upsample(scale_factor=(1.1, 0.5, 2), mode="trilinear"), randn(2, 1, 3, 5, 4))


def turns(positions: Tensor, features: int, base: float = 10_000) -> Tensor:
    """PyTorch has no position layers, so their cases are written with complex numbers of length 1."""
    angles = positions[..., None] / base ** (torch.arange(0, features, 2) / features)
    return torch.polar(torch.ones_like(angles), angles)


@case
def sinusoidal_positions() -> Trial:
    table = torch.view_as_real(turns(torch.arange(5), 8)).flip(-1).flatten(-2)
    return differentiate(lambda x: x + table, randn(2, 5, 8))


@case
def rotary_positions() -> Trial:
    def rotate(x: Tensor) -> Tensor:
        return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (4, 2))) * turns(torch.arange(5), 8)).flatten(
            -2
        )

    return differentiate(rotate, randn(2, 3, 5, 8))


@case
def rotary_positions_in_halves() -> Trial:
    def rotate(x: Tensor, positions: Tensor) -> Tensor:
        pairs = torch.complex(x[..., :4], x[..., 4:]) * turns(positions, 8, base=500)
        return torch.cat([pairs.real, pairs.imag], -1)

    return differentiate(rotate, randn(2, 3, 5, 8), torch.randint(20, [2, 1, 5]))


@float64_case
def initialiser_gains() -> Trial:
    gain = nn.init.calculate_gain
    defaults = [gain("linear"), gain("sigmoid"), gain("tanh"), gain("relu"), gain("leaky_relu"), gain("selu")]
    return Trial({}, {"gains": torch.tensor([gain("leaky_relu", 0.3), *defaults])})
