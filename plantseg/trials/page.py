"""The trial's section of report.html."""

from pathlib import Path

from plantseg.reports.page import render_template
from plantseg.trials.treatments import Trial


def render_trial(trial: Trial) -> str:
    return render_template(Path(__file__).with_name("page.html.jinja"), trial=trial)
