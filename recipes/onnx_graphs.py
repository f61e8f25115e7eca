"""Remake the ONNX graphs of the bundled models' networks: python -m recipes.onnx_graphs

A graph holds no weights, so only a change to what a network computes calls for this.
"""

from plantseg.field.nn.model import PanopticModel
from plantseg.field.settings import PanopticSettings
from plantseg.herbarium.nn.model import LeafModel
from plantseg.herbarium.settings import HerbariumSettings
from plantseg.inference.backends.onnx import graph_file
from plantseg.inference.models import WEIGHTS, find_model
from plantseg.nn.model import Model
from plantseg.nn.onnx_graph import weightless_graph
from plantseg.tasks import all_tasks


def networks() -> list[Model]:
    """The bundled models', and those that lack a head of theirs: the embedding, or the organs'."""
    bundled = [find_model(name).load() for task in all_tasks() for name in task.bundled_names]
    field = PanopticModel(PanopticSettings.resolve({"arch": "field"}))
    return [*bundled, field, LeafModel(HerbariumSettings.resolve({"arch": "leaves"}))]


def main() -> None:
    graphs = {graph_file(model.spec): weightless_graph(model) for model in networks()}
    for file in WEIGHTS.glob("*-*.onnx"):
        file.unlink()
    for file, content in graphs.items():
        file.write_bytes(content)


if __name__ == "__main__":
    main()
