"""report.json: what a command did, and so what its exit code is."""

import json
import math
import re
import signal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from plantseg._version import __version__
from plantseg.errors import UsageError
from plantseg.reports.page import Page
from plantseg.store.folder import Store

if TYPE_CHECKING:
    import pandas

REPORT_NAME, PAGE_NAME = REPORT_FILES = ("report.json", "report.html")
LABEL_COLUMNS = re.compile(r"(plot|name|id|code|label|number|entry|treatment)$", re.IGNORECASE)
NO_NUMBER = r"0\d.*|\d{16,}|\d+[eE]\d+"  # leading zeros, more digits than a float has, or 12E3


class ModelIdentity(BaseModel):
    name: str  # works as `--model`
    hash: str  # SHA-256 of the file


class Counts(BaseModel):
    ok: int = 0
    failed: int = 0
    reused: int = 0  # of the `ok`, those that an earlier run had finished


class GateResult(BaseModel):
    metric: str
    kind: str  # `fail-under` or `fail-over`
    limit: float
    value: float | None
    passed: bool


class Report(BaseModel):
    schema_version: int = Field(default=1, serialization_alias="schema")
    command: str
    task: str
    version: str = __version__
    out: str = ""  # empty if nothing is saved
    model: ModelIdentity | None = None
    backend: str | None = None
    device: str | None = None
    precision: str | None = None
    settings: dict[str, Any] = {}
    data: list[dict[str, Any]] = []  # the datasets that were trained on or scored
    counts: Counts = Counts()
    seconds: float = 0.0
    metrics: dict[str, float | None] | None = None
    gates: list[GateResult] = []
    details: dict[str, Any] = {}  # what only this command has to say
    stopped_by: str | None = None  # a signal's name

    @property
    def exit_code(self) -> int:
        if self.stopped_by:
            return 128 + signal.Signals[self.stopped_by]
        if self.counts.failed:
            return 1
        return 0 if all(gate.passed for gate in self.gates) else 3

    @classmethod
    def load(cls, folder: Path) -> "Report":
        try:
            report = cls.model_validate_json((folder / REPORT_NAME).read_bytes())
        except ValueError as error:
            problem = f"{folder / REPORT_NAME} is damaged"
            raise UsageError(f"{problem}; give it another name, and run again") from error
        return report.model_copy(update={"out": str(folder)})

    def table(self, name: str = "images") -> "pandas.DataFrame":
        """One of the CSV files beside the report, such as `images`, `plants` or `history`."""
        import pandas  # slow to import

        names = sorted(path.stem for path in Path(self.out).glob("*.csv")) if self.out else []
        if name not in names:
            raise UsageError(f"there is no table {name!r}; there is {', '.join(names) or 'none'}")
        read = partial(pandas.read_csv, Path(self.out, f"{name}.csv"), keep_default_na=False)
        texts = [name for name, cells in read(dtype=str).items() if _are_labels(name, cells)]
        return read(dtype=dict.fromkeys(texts, str), na_values=[""], low_memory=False)

    def to_json(self) -> str:
        """Strict JSON, in which a value that is not finite is null."""
        return json.dumps(_finite(self.model_dump(by_alias=True)), indent=2, default=str) + "\n"

    def save(self, page: Page, store: Store, prefix: str = "", key: str = "") -> "Report":
        """`prefix` is a subfolder's. `key` marks the work as finished, unless some of it is not."""
        self.out = str(store.folder / prefix)
        store.write_bytes(prefix + PAGE_NAME, page.render(self.model_dump()))
        store.write_bytes(
            prefix + REPORT_NAME, self.to_json().encode(), "" if self.exit_code else key
        )
        return self


def _are_labels(column: str, cells: "pandas.Series") -> bool:
    """Whether reading a column as numbers would change a name, or make one of two."""
    import pandas

    written = cells[cells != ""].drop_duplicates()
    numbers = pandas.to_numeric(written, errors="coerce")
    if numbers.isna().any():
        return False
    if LABEL_COLUMNS.search(column) and written.str.contains(r"\.\d*0$").any():
        return True
    merged = numbers[numbers != 0].duplicated().any()
    return bool(merged or written.str.fullmatch(NO_NUMBER).any())


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
