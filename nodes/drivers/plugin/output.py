"""Collects a plug-in's output, and masks the secrets in it."""

import asyncio
import base64
import json
import re
from collections import deque
from collections.abc import AsyncIterator, Iterable
from urllib.parse import quote, quote_plus

MASK = "[hidden]"
MAX_LINES = 500
MAX_LINE_LENGTH = 1000
# A shorter line of a secret file, such as a closing brace, reveals nothing and is not masked.
MIN_PART_LENGTH = 8
COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\Z)", re.DOTALL)


class Output:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets: set[str] = set()
        self.unread: list[str] = []
        # Standard error carries libmachine's debug log, so it is shown only to explain a crash.
        self.errors: deque[str] = deque(maxlen=5)
        self.panic = ""
        self.hide(secrets)

    def hide(self, secrets: Iterable[str]) -> None:
        for secret in filter(None, secrets):
            parts = [line.strip() for line in secret.splitlines() if len(line.strip()) >= MIN_PART_LENGTH]
            encoded = [quote(secret, safe=""), quote_plus(secret), base64.b64encode(secret.encode()).decode()]
            self.secrets |= {secret, json.dumps(secret, ensure_ascii=False)[1:-1], *parts, *encoded}

    def mask(self, text: str) -> str:
        text = PRIVATE_KEY.sub(MASK, COLOUR.sub("", text))
        longest_first = sorted((secret for secret in self.secrets if secret in text), key=len, reverse=True)
        return re.sub("|".join(map(re.escape, longest_first)), MASK, text) if longest_first else text

    def take(self) -> list[str]:
        taken, self.unread = self.unread, []
        return taken

    def masked_line(self, line: str) -> str:
        return self.mask(line)[:MAX_LINE_LENGTH]

    @property
    def crash_message(self) -> str:
        return self.mask(self.panic or "\n".join(self.errors))[-MAX_LINE_LENGTH:]

    async def read_log(self, stream: asyncio.StreamReader) -> None:
        count = 0
        async for line in _lines(stream):
            count += 1
            if count <= MAX_LINES:
                self.unread.append(line if count < MAX_LINES else "The rest of the plug-in's output is left out.")

    async def read_errors(self, stream: asyncio.StreamReader) -> None:
        async for line in _lines(stream):
            self.errors.append(line)
            if line.startswith(("panic:", "fatal error:")):
                self.panic = self.panic or line


async def _lines(stream: asyncio.StreamReader) -> AsyncIterator[str]:
    is_in_key = is_truncated = False
    while not stream.at_eof():
        try:
            line = (await stream.readline()).decode(errors="replace").strip()
        except ValueError:
            is_truncated = True  # the rest of a line this long could start in the middle of a secret
            continue
        if line and not (is_in_key or is_truncated):
            yield line
        is_truncated = False
        if "PRIVATE KEY-----" in line:
            is_in_key = "-----END" not in line
