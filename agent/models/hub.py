"""The Hugging Face hub, with its errors as ours and its progress as events."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils.tqdm import tqdm

from agent.core.errors import ModelError, UsageError
from agent.core.events import Emit, event
from agent.core.network import UNUSABLE_PROXY
from agent.core.text import one_line

_HUB_SECONDS = 30


class NotServedError(ModelError):
    """The hub answered, and the answer was no."""


def cached(repo: str, file: str) -> Path | None:
    """Uses no network."""
    with _hub_errors(repo):
        found = hub.try_to_load_from_cache(repo, file)
    return Path(found) if isinstance(found, str) else None


def listing(repo: str) -> list[str]:
    with _hub_errors(repo):
        return hub.list_repo_files(repo)


def size(repo: str, file: str) -> int:
    # hf_hub_download reports a refusal as a broken connection; this call tells them apart.
    with _hub_errors(repo):
        url = hub.hf_hub_url(repo, file)
        return hub.get_hf_file_metadata(url, timeout=_HUB_SECONDS).size or 0


def fetch(repo: str, file: str, emit: Emit) -> Path:
    class Progress(tqdm):
        def __init__(self, **options: Any) -> None:
            options["disable"] = True
            super().__init__(**options)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += int(n or 0)
            if self.total:
                emit(event("progress", task="downloading", done=self.n, total=self.total))

    with _hub_errors(repo):
        return Path(hub.hf_hub_download(repo, file, tqdm_class=Progress))


@contextmanager
def _hub_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError as error:
        raise UsageError(f"{repo} is not a hub repo's name; see `agentsm models list`") from error
    except ValueError as error:
        if "proxy" not in str(error).lower():
            raise
        raise UsageError(UNUSABLE_PROXY) from error
    except (httpx2.HTTPError, OSError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            status, fix = error.response.status_code, "pick another from `agentsm models list`"
            if status != 404:
                fix = f"if it is gated or private, get access and set HF_TOKEN, or {fix}"
            raise NotServedError(f"the hub does not serve {repo} (HTTP {status}); {fix}") from error
        raise ModelError(
            f"cannot download {repo}: {one_line(str(error), 160)}; "
            "check the connection and any proxy and run this again, "
            "or pass --model local:FILE.gguf"
        ) from error
