from torch import Tensor, nn
from trial import Trial, case, differentiate, randn


def with_paired_state(layer: nn.Module) -> nn.Module:
    """Lets an LSTM take its h and c as two inputs."""

    def pair(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
        return inputs[0], inputs[1:]

    layer.register_forward_pre_hook(pair)
    return layer


@case
def rnn() -> Trial:
    return differentiate(nn.RNN(3, 5), randn(6, 2, 3))


@case
def rnn_with_every_option() -> Trial:
    return differentiate(nn.RNN(3, 5, 2, "relu", False, True, 0, True), randn(2, 6, 3), randn(4, 2, 5))


@case
def gru_unbatched() -> Trial:
    return differentiate(nn.GRU(3, 11, batch_first=True), randn(6, 3), randn(1, 11))


@case
def gru_stacked_and_bidirectional() -> Trial:
    return differentiate(nn.GRU(3, 5, 3, bidirectional=True), randn(6, 2, 3), randn(6, 2, 5))


@case
def lstm_without_bias() -> Trial:
    return differentiate(nn.LSTM(3, 19, bias=False), randn(6, 2, 3))


@case
def lstm_with_every_option() -> Trial:
    layer = with_paired_state(nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True))
    return differentiate(layer, randn(2, 6, 3), randn(4, 2, 5), randn(4, 2, 5))


@case
def rnn_cell() -> Trial:
    return differentiate(nn.RNNCell(3, 5, nonlinearity="relu"), randn(4, 3), randn(4, 5))


@case
def gru_cell() -> Trial:
    return differentiate(nn.GRUCell(3, 5, bias=False), randn(3), randn(5))


@case
def lstm_cell() -> Trial:
    return differentiate(with_paired_state(nn.LSTMCell(3, 5)), randn(4, 3), randn(4, 5), randn(4, 5))
