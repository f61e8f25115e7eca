"""All that the command line prints: messages and progress on stderr, and the report."""

import logging
import os
import re
import sys
import time
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import typer

import plantseg
from plantseg.cli.json_errors import print_error
from plantseg.cli.launch import launch, listed_devices
from plantseg.errors import PlantsegError
from plantseg.runtime.memory import lasting_objects, reuse_freed_memory
from plantseg.runtime.progress import PROGRESS_SECONDS, Progress
from plantseg.runtime.world import World

if TYPE_CHECKING:
    from plantseg.reports.report import Report

log = logging.getLogger("plantseg")

SECONDS_BETWEEN_LINES = float(os.environ.get(PROGRESS_SECONDS) or 15)
TALKATIVE_LIBRARIES = (
    *("timm", "huggingface_hub", "accelerate", "matplotlib", "PIL"),
    *("torch.onnx", "onnxscript", "onnx_ir"),
)
ON_SEVERAL_DEVICES = ("train", "predict", "count_leaves")
# A file's name may hold line breaks, or escape codes that a terminal would obey.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class PlainLines(logging.Handler):
    """For logs and pipes: no colour, and a line of progress now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._last_progress = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.msg, Progress):
            if time.monotonic() - self._last_progress < SECONDS_BETWEEN_LINES:
                return
            self._last_progress = time.monotonic()
        try:
            print(_text(record), file=sys.stderr, flush=True)
        except OSError:  # a closed pipe or a full log must not cost the run
            _silence_stderr()


class LiveBar(logging.Handler):
    """For a terminal: one bar, with the messages scrolling above it."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__()
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(
                stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True
            ),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=1)

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.msg, Progress):
            self._bar.update(self._task, completed=record.msg.fraction, description=_text(record))
            self._bar.start()
        else:
            style = {logging.WARNING: "yellow", logging.ERROR: "red"}.get(record.levelno)
            self._bar.console.print(_text(record), style=style)

    def close(self) -> None:
        self._bar.stop()
        super().close()


def run(function: str, options: Mapping[str, Any]) -> None:
    """Call the API's function of that name, show what happens, and exit with its code."""
    arguments = dict(options)
    json, quiet = arguments.pop("json"), arguments.pop("quiet")
    reuse_freed_memory()
    if sys.stderr is None:
        _silence_stderr()
    handler = LiveBar() if sys.stderr.isatty() else PlainLines()
    log.addHandler(handler)
    is_main = World.from_environment().is_main  # the other ranks would say it all again
    log.setLevel(logging.DEBUG if is_main and not quiet else logging.WARNING)
    # Their remarks are meant for programmers.
    for library in TALKATIVE_LIBRARIES:
        logging.getLogger(library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="PIL")  # a file that matters gets a failed row
    report, problem = None, ""
    try:
        if "," in arguments.get("device", "") and function in ON_SEVERAL_DEVICES:
            code = launch(sys.argv[1:], listed_devices(arguments["device"]))
        else:
            with lasting_objects():
                command = getattr(plantseg, function)  # which imports it
            report = command(**arguments)
            _summarise(report)
            code = report.exit_code
    except PlantsegError as error:
        problem, code = str(error), error.exit_code
    except OSError as error:
        problem, code = f"{error.strerror}: {error.filename}" if error.filename else str(error), 1
    except KeyboardInterrupt:
        code = 130
    finally:
        if problem:
            log.error("%s", problem)
        log.removeHandler(handler)
        handler.close()
    if report and json and is_main:
        sys.stdout.write(report.to_json())
    elif problem and json and is_main:
        print_error(problem, code)
    raise typer.Exit(code)


def _summarise(report: "Report") -> None:
    scores = {name: value for name, value in (report.metrics or {}).items() if value is not None}
    if scores and "flagged" not in scores:  # a batch's shares are in its tally
        log.info("  ".join(f"{name} {value:.4g}" for name, value in scores.items()))
    for row in report.details.get("baseline", ()):
        interval = "" if row["low"] is None else " (95%: {low:+.3g} to {high:+.3g})".format(**row)
        log.info("%s: %+.3g against the baseline%s", row["metric"], row["difference"], interval)
    for gate in report.gates:
        if not gate.passed:
            value = "undefined" if gate.value is None else str(gate.value)
            value = f"worse than the baseline by {value}" if "regression" in gate.kind else value
            log.error("%s is %s, which misses --%s %g", gate.metric, value, gate.kind, gate.limit)
    if not report.out:  # `export`, or a dry run
        return
    counts = report.counts
    tally = f"{counts.ok:,} ok"
    tally += f" ({counts.reused:,} from an earlier run)" if counts.reused else ""
    tally += f", {counts.failed:,} failed" if counts.failed else ""
    ending = f"Stopped by {report.stopped_by}" if report.stopped_by else "Done"
    log.info("%s in %.1f s: %s. See %s", ending, report.seconds, tally, report.out)


def _text(record: logging.LogRecord) -> str:
    prefix = {logging.WARNING: "warning: ", logging.ERROR: "error: "}.get(record.levelno, "")
    # Only an error has a second line, and that is indented so that it cannot pass for a message.
    lines = record.getMessage().split("\n", 1 if record.levelno == logging.ERROR else 0)
    return prefix + "\n  ".join(CONTROL_CHARACTERS.sub(_escape, line) for line in lines)


def _escape(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def _silence_stderr() -> None:
    """Descriptor 2 must stay taken, or a library's warnings would go into the next file opened."""
    sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    os.dup2(sys.stderr.fileno(), 2)
