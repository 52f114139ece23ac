"""A transducer's network as ONNX can take it."""

import copy

import torch
from torch import Tensor, nn

from bytefalcon.learners.transducer.network import Transducer
from bytefalcon.nn.layers import SummedRows


def traceable(network: Transducer) -> nn.Module:
    network = copy.deepcopy(network)
    network.add_module("feature_embedding", SummedRows.from_pretrained(network.feature_embedding.weight))
    for block in network.blocks:
        for name in "ahead", "back":
            block.add_module(name, _OnnxLSTM(block.get_submodule(name)))
    return network


class _OnnxLSTM(nn.Module):
    """ONNX's own operator. Torch 2.13 traces `nn.LSTM` to it too, but with the example's length in its shape."""

    def __init__(self, lstm: nn.Module) -> None:
        super().__init__()
        # Torch's gates are input, forget, cell and output. ONNX has input, output, forget and cell.
        inputs, hidden, *biases = (
            weight.detach().unflatten(0, (4, -1))[[0, 3, 1, 2]].flatten(0, 1) for weight in lstm.parameters()
        )
        self.weights = nn.ParameterList(weight[None] for weight in (inputs, hidden, torch.cat(biases)))
        self.width = hidden.shape[1]

    def forward(self, x: Tensor) -> tuple[Tensor]:
        shape, given = (x.shape[1], 1, x.shape[0], self.width), (x.transpose(0, 1), *self.weights)
        states = torch.onnx.ops.symbolic("LSTM", given, {"hidden_size": self.width}, dtype=x.dtype, shape=shape)
        return (states[:, 0].transpose(0, 1),)
