"""The interface by which `update` has a photograph or a mosaic worked on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from plantseg.batch.batch import Batch
from plantseg.batch.plan import Plan
from plantseg.io.images.read import Resolution
from plantseg.store.folder import Draft
from plantseg.store.identity import FileIdentity
from plantseg.store.records import ImageRecord
from plantseg.task.measure import Measurement


class Stages(ExitStack, ABC):
    """Each stage changes the record and adds files to the draft. Any of them may be skipped.

    Without a `Plan` there is no model, and so the labels are taken as they are.
    """

    def __init__(self, batch: Batch, image: str) -> None:
        super().__init__()
        self.batch, self.image, self.path = batch, image, batch.root / image
        self.plan = batch if isinstance(batch, Plan) else None
        self.labelled_at = Resolution.FINE  # labels are never measured as finer than they were made

    @property
    def resolution(self) -> Resolution:
        """The image's, by this run's scale."""
        assert self.plan
        return self.plan.resolution(self.image)

    @abstractmethod
    def identify(self, known: FileIdentity | None) -> FileIdentity:
        """What the file holds now."""

    def read_tags(self, record: ImageRecord) -> None:
        """The file has changed, though its pixels have not."""

    def check_edits(self, record: ImageRecord) -> None:
        """Refuse what another program has just saved, if it cannot be what the person meant."""

    @abstractmethod
    def predict(self, record: ImageRecord, draft: Draft) -> None:
        """Run the network, and store what `classify` needs."""

    @abstractmethod
    def has_prediction(self, record: ImageRecord) -> bool:
        """Whether an earlier run's `predict` has left that."""

    @abstractmethod
    def classify(self, record: ImageRecord, draft: Draft, layers: Mapping[str, str]) -> None:
        """Decide any classes, and make the files of these layers. Any other layer is kept."""

    def add_layers(self, record: ImageRecord, draft: Draft, layers: Sequence[str]) -> bool:
        """Predict these optional layers, and write them if the command writes labels.

        Return whether their model also redrew another layer, as it may until a person has seen it.
        """
        raise NotImplementedError

    @abstractmethod
    def measure(
        self,
        record: ImageRecord,
        draft: Draft,
        measurements: Sequence[Measurement[Any]],
    ) -> None:
        """Replace these measurements' rows."""

    def finish(self, record: ImageRecord, draft: Draft) -> None:
        """Make whatever else follows from the labels."""
