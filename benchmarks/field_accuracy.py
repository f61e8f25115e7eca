"""Score a field model on the sources that the bundled model's recipe sets aside.

Usage: python -m benchmarks.field_accuracy DATA OUT [--model MODEL] [--split val] [--only SET...]
DATA is what `python -m recipes.data` wrote. All the scores are those of `plantseg eval`.
"""

import argparse
from pathlib import Path

import plantseg
from recipes.data.field import DATASETS

SHOWN = ["images", "iou_vegetation", "iou_crop", "iou_weed", "count_error", "sbd", "abs_dic"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="field-rosettes")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()

    folders = [options.data / name for name in options.only or DATASETS]
    sources = [folder for folder in folders if (folder / options.split).is_dir()]
    report = plantseg.evaluate(sources, model=options.model, split=options.split, out=options.out)
    print(report.table("sources").set_index("source")[SHOWN].round(1).to_string(na_rep=""))


if __name__ == "__main__":
    main()
