"""What the browser opens by itself: downloads and reports. It sends no key then, so the address holds a secret."""

import hmac
import secrets
import shutil
import tempfile
from collections import deque
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from bytefalcon.serving.requests import Refused

KEPT_DOWNLOADS = 4
PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}


class Links:
    def __init__(self) -> None:
        self._secret, self._downloads = secrets.token_urlsafe(), deque[Path]()
        self.scratch = tempfile.TemporaryDirectory(prefix="bytefalcon-")  # Only its owner can open it.

    def to_report(self, task_name: str) -> str:
        return f"link/{self._secret}/report/{quote(task_name)}"

    def new_file(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch.name), name)

    def to_download(self, path: Path) -> str:
        """Of a `new_file` that has been written."""
        self._downloads.append(path)
        if len(self._downloads) > KEPT_DOWNLOADS:
            shutil.rmtree(self._downloads.popleft().parent, ignore_errors=True)
        return f"link/{self._secret}/file/{path.parent.name}"

    def admit(self, request: web.Request) -> None:
        if not hmac.compare_digest(request.match_info["secret"].encode(errors="replace"), self._secret.encode()):
            raise Refused("This link is out of date; go back to the page, and follow it from there.", 403)

    async def download(self, request: web.Request) -> web.FileResponse:
        self.admit(request)
        if not (path := next((own for own in self._downloads if own.parent.name == request.match_info["id"]), None)):
            raise Refused("That download is gone; ask for it again on the page.", 404)
        saved_as = f"attachment; filename*=UTF-8''{quote(path.name)}"
        kind = {"Content-Type": "application/octet-stream", "Content-Disposition": saved_as}
        return web.FileResponse(path, headers=PRIVATE | kind)
