"""What the page may ask for, with the limits on each request."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

MAX_POINTS = 50_000
MAX_ACTIONS = 500
Coordinate = Annotated[int, Field(ge=-(10**6), le=10**6)]


class Edit(BaseModel):
    kind: Literal["edit"]
    view: str
    tool: str
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=1, max_length=MAX_POINTS)
    width: int = Field(default=1, ge=1, le=2**14)


class Step(BaseModel):
    kind: Literal["undo", "redo"]


class SetVerdict(BaseModel):
    kind: Literal["verdict"]
    verdict: Literal["accepted", "rejected", ""]


class SetScale(BaseModel):
    kind: Literal["scale"]
    mm_per_pixel: float | None = Field(gt=0, allow_inf_nan=False)


class SetFlag(BaseModel):
    kind: Literal["flag"]
    flag: str = Field(pattern=r"^\w{1,64}$")
    is_set: bool


class MovePlot(BaseModel):
    kind: Literal["move-plot"]
    plot: int
    by: tuple[Coordinate, Coordinate] | None  # None puts it back


class JudgePlot(BaseModel):
    kind: Literal["judge-plot"]
    plot: int
    rejected: bool


class FlagPlot(BaseModel):
    kind: Literal["flag-plot"]
    plot: int
    flag: str
    is_set: bool


class CheckArea(BaseModel):
    kind: Literal["check-area"]
    corners: list[tuple[Coordinate, Coordinate]] = Field(min_length=2, max_length=2)


OnPlot = MovePlot | JudgePlot | FlagPlot
Undoable = Edit | SetVerdict | SetScale | SetFlag | OnPlot | CheckArea
Action = Annotated[Undoable | Step, Field(discriminator="kind")]


class Actions(BaseModel):
    result: str  # the `prediction_digest` of what the person was looking at
    actions: list[Action] = Field(max_length=MAX_ACTIONS)
    tab: str = Field(default="", max_length=64)  # names the browser's tab, which has its own undo
    id: str = Field(default="", max_length=64)  # a request that is sent again is not applied again
