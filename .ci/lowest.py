"""Print pyproject.toml's requirements, each pinned to the lowest version that it allows."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["geo"], *extras["export"]):
    if ">=" not in requirement:
        raise SystemExit(f"give {requirement} a minimum version in pyproject.toml")
    print(requirement.replace(">=", "=="))
