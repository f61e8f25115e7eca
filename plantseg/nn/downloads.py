"""A download of published weights that fails says what to fetch, and where to put it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from plantseg.errors import PlantsegError


@contextmanager
def fetching(source: str, by_hand: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library and transport raises its own
        cause = str(error).strip().partition("\n")[0][:120]
        raise PlantsegError(
            f"cannot fetch the starting weights {source}: {cause}\n"
            f"Go online, or {by_hand}, or choose --init coco, imagenet, none, or a model file."
        ) from error


def fetching_from_hub(repository: str) -> AbstractContextManager[None]:
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = f"models--{repository.replace('/', '--')}"
    by_hand = f"run `hf download {repository}` elsewhere and copy {folder} into {HF_HUB_CACHE}"
    return fetching(repository, by_hand)


def fetching_from_timm(name: str) -> AbstractContextManager[None]:
    from timm.models import get_pretrained_cfg

    published = get_pretrained_cfg(name)
    repository = published and published.hf_hub_id
    return fetching_from_hub(repository) if repository else nullcontext()
