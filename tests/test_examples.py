import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import pixels, rows

EXAMPLES = Path(__file__).parents[1] / "examples"


def script(name, folder, *arguments):
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [EXAMPLES / name, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )


def test_the_gate_passes_an_equal_model_and_fails_a_worse_one(tmp_path, sheets, sheet_model):
    assert script("gate.sh", tmp_path).returncode == 0
    ran = script("gate.sh", tmp_path, sheet_model, sheets, 0.01, "herbarium-sheets")
    assert (ran.returncode, "worse than the baseline" in ran.stderr) == (3, True)


def test_the_slurm_script_submits_shards_and_then_the_merge(tmp_path):
    """Its sbatch runs task 1 at once, and its plantseg logs its arguments."""
    for name, body in {
        "sbatch": 'SLURM_ARRAY_TASK_ID=1 bash -c "${@: -1}"; echo 7',
        "plantseg": 'printf "%s|" "$@" >> calls; echo >> calls',
    }.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "my sheets").mkdir()
    assert script("slurm_array.sh", tmp_path, "my sheets", "masks", 4).returncode == 0
    predict = f"predict|{tmp_path}/my sheets|--out|{tmp_path}/masks|"
    assert (tmp_path / "calls").read_text().splitlines() == [f"{predict}--shard|1/4|", predict]


def test_the_notebook_example_plots_and_groups_the_leaves(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "plot.png")])
    names = runpy.run_path(EXAMPLES / "notebook.py")
    assert pixels(tmp_path / "plot.png").shape == names["pixels"].shape
    assert names["leaves"].groupby("plant_id").size().median() >= 3


def test_a_generated_mosaic_becomes_a_table_of_plots(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["", str(tmp_path)])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(EXAMPLES / "mosaic_to_plots.py")
    plots = rows(tmp_path / "out/plots.csv")
    assert [plot["status"] for plot in plots] == ["ok", "ok", "ok", "not_imaged"]
    assert all(20 < float(plot["plants_per_m2"]) < 45 for plot in plots[:2])  # 32 are sown
