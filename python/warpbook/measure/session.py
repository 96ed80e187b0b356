"""A warpbook kernel of the command's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.manager import run_kernel


class Session:
    def __init__(self, client: BlockingKernelClient) -> None:
        self._client = client

    def run(self, code: str) -> list[dict[str, Any]]:
        """The cell's outputs."""
        outputs = []
        reply = self._client.execute_interactive(
            code, allow_stdin=False, output_hook=lambda message: outputs.append(message["content"])
        )["content"]
        if reply["status"] != "ok":
            raise SystemExit("\n".join(reply["traceback"]))
        return outputs

    def result(self, kind: str, code: str) -> Any:
        mime = f"application/vnd.warpbook.{kind}+json"
        return next(it["data"][mime] for it in self.run(code) if mime in it.get("data", {}))

    def printed(self, code: str) -> str:
        return "".join(it["text"] for it in self.run(code) if it.get("name") == "stdout")


@contextmanager
def started() -> Iterator[Session]:
    with run_kernel(kernel_name="warpbook") as client:
        yield Session(client)  # type: ignore[arg-type]
