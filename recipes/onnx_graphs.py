"""Remake the ONNX graphs of the bundled models' networks: python -m recipes.onnx_graphs

A graph holds no weights, so only a change to what a network computes calls for this.
"""

from plantseg.inference.backends.onnx import graph_file
from plantseg.inference.models import WEIGHTS, find_model
from plantseg.nn.onnx_graph import weightless_graph
from plantseg.tasks import all_tasks


def main() -> None:
    models = (find_model(name) for task in all_tasks() for name in task.bundled_names)
    graphs = {graph_file(model.spec): weightless_graph(model.load()) for model in models}
    for file in WEIGHTS.glob("*-*.onnx"):
        file.unlink()
    for file, content in graphs.items():
        file.write_bytes(content)


if __name__ == "__main__":
    main()
