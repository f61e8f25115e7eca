"""The ONNX graph of a run's network, with which its model runs on a CPU without torch."""

import logging
from importlib.util import find_spec

from plantseg.inference.backends.onnx import graph_file, own_graph_name
from plantseg.inference.models import find_model
from plantseg.store.folder import Store

log = logging.getLogger(__name__)


def save_graph(store: Store) -> None:
    """Only for a network that no bundled graph serves. Without a graph, torch runs the model."""
    found = find_model(store.folder)
    if not found.spec.settings.has_graph or graph_file(found.spec).exists():
        return
    if not find_spec("onnxscript"):
        log.info("With the `export` extra, this model would also run on ONNX Runtime.")
        return
    from plantseg.nn.onnx_graph import weightless_graph

    log.info("Saving the network's graph for ONNX Runtime.")
    try:
        content = weightless_graph(found.load())
    except Exception as error:  # each stage of the exporter raises its own
        cause = str(error).strip().partition("\n")[0][:200]
        log.warning("This network has no ONNX graph, so torch will run it: %s", cause)
        return
    store.write_bytes(own_graph_name(found.spec), content)
