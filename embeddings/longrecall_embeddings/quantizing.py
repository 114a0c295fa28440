"""Makes an 8-bit copy of an ONNX model, which a CPU runs about twice as fast."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.quant_utils import add_pre_process_metadata

from longrecall_embeddings.cores import usable_cores
from longrecall_embeddings.onnx_runtime import open_session

# How much of each channel's range moves from the activations into the weights.
_SMOOTHING = 0.3


def quantize(source: Path, target: Path, samples: Sequence[list[int]]) -> None:
    """`samples` are the token ids of a few ordinary texts."""
    model = onnx.load(source)
    _smooth(model.graph, _peaks(source, samples))
    _halve_tables(model.graph)
    # The quantizer would otherwise warn of a preparation that this graph does not need.
    add_pre_process_metadata(model)
    # Seven bits a weight, since sums of full products overflow on CPUs without VNNI.
    # Weights in a file of their own are mapped, so only the rows that are used take memory.
    quantize_dynamic(
        model,
        target,
        ["MatMul"],
        per_channel=True,
        reduce_range=True,
        use_external_data_format=True,
    )


def _weighted(graph: Any, operator: str, position: int) -> list[tuple[Any, Any]]:
    """The nodes of a kind whose input at `position` is a stored tensor, each with that tensor."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    nodes = [node for node in graph.node if node.op_type == operator]
    return [
        (node, stored[node.input[position]]) for node in nodes if node.input[position] in stored
    ]


def _peaks(source: Path, samples: Sequence[list[int]]) -> dict[str, Any]:
    """The largest magnitude in each channel of every input that is multiplied by weights."""
    # A graph of over 2 GB cannot be serialized whole, so its weights stay in their files.
    model = onnx.load(source, load_external_data=False)
    names = sorted({node.input[0] for node, _ in _weighted(model.graph, "MatMul", 1)})
    if not names:
        return {}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    probe = source.with_name("probe.onnx")
    onnx.save(model, probe)
    session = open_session(probe, usable_cores())
    probe.unlink()
    runs = [session.run(names, {"input_ids": np.array([ids])}) for ids in samples]
    return {
        name: np.abs(np.vstack([each.reshape(-1, each.shape[-1]) for each in values])).max(axis=0)
        for name, values in zip(names, zip(*runs, strict=True), strict=True)
    }


def _smooth(graph: Any, peaks: dict[str, Any]) -> None:
    """A few channels are far larger than the rest, and would use up all eight bits.

    Scaling them down, and their weights up, keeps every product and cuts the error to a third.
    The method is SmoothQuant's (Xiao and others, arXiv:2211.10438).
    """
    scaled = set()
    for node, weights in _weighted(graph, "MatMul", 1):
        name = node.input[0]
        scale = np.maximum(peaks[name], np.median(peaks[name])) ** _SMOOTHING
        _store(weights, numpy_helper.to_array(weights) * scale[:, None])
        node.input[0] = f"{name}/smooth"
        if name not in scaled:
            scaled.add(name)
            graph.initializer.append(numpy_helper.from_array(1 / scale, f"{name}/scale"))
            scaling = helper.make_node("Mul", [name, f"{name}/scale"], [node.input[0]])
            graph.node.insert(list(graph.node).index(node), scaling)


def _halve_tables(graph: Any) -> None:
    """The word table is most of a small model's memory, and float16 holds it well."""
    for node, table in _weighted(graph, "Gather", 0):
        if table.data_type == onnx.TensorProto.FLOAT and len(table.dims) == 2:
            _store(table, numpy_helper.to_array(table).astype(np.float16))
            full, node.output[0] = node.output[0], f"{node.output[0]}/half"
            cast = helper.make_node("Cast", [node.output[0]], [full], to=onnx.TensorProto.FLOAT)
            graph.node.insert(list(graph.node).index(node) + 1, cast)


def _store(tensor: Any, values: Any) -> None:
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
