"""A network as one ONNX graph, for any batch size and length."""

import copy
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from bytefalcon.data.edits.features import FEATURES
from bytefalcon.model.editor import Editor
from bytefalcon.model.factory import Network


class _SummedRows(nn.Embedding):
    """An EmbeddingBag would become a loop over the pieces."""

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows).sum(1)


def write_graph(network: Network, path: Path) -> None:
    network = copy.deepcopy(network).eval()
    if isinstance(network, Editor):
        network.add_module("feature_embedding", _SummedRows.from_pretrained(network.feature_embedding.weight))
        inputs = {name: torch.ones(2, 9, dtype=torch.bool) for name in ("real", "editable")}
        inputs = {"features": torch.ones(2, 9, FEATURES, dtype=torch.long), **inputs}
        outputs = ["scores", "label_odds", "phrases", "changes"]
    else:
        inputs, outputs = {"input_ids": torch.ones(2, 9, dtype=torch.long)}, ["logits"]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # About torch's own insides. The result is checked instead.
        program = torch.onnx.export(
            network,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=tuple({0: "rows", 1: "length"} for _ in inputs),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths in them.
    program.save(path)
