"""Make the bundled models' datasets: python -m recipes.data DATA data/ [NAME...]

DATA holds the public sets, in field/, herbarium/ and leaves/. A dataset that is there is kept.
"""

import argparse
import logging
from importlib import import_module
from pathlib import Path

from plantseg.tasks import get_task
from recipes.data.writing import write_dataset

log = logging.getLogger("recipes")

PACKAGES = {"phenobench": "recipes.data.field", "herbarium": "recipes.data.sheets"}


def main() -> None:
    builders = {
        name: (get_task(task), build)
        for task, package in PACKAGES.items()
        for name, build in import_module(package).DATASETS.items()
    }
    parser = argparse.ArgumentParser("python -m recipes.data", description=__doc__)
    parser.add_argument("root", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(builders)}")
    parser.add_argument("--limit", type=int, help="make only about so many images of each")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - builders.keys():
        parser.error(f"no dataset is called {min(unknown)}")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    log.setLevel(logging.INFO)
    for name, (task, build) in builders.items():
        if name in (arguments.names or builders) and not (arguments.out / name).exists():
            examples = build(arguments.root, arguments.out, arguments.limit)
            log.info("%s: %d images", name, write_dataset(arguments.out / name, task, examples))


if __name__ == "__main__":
    main()
