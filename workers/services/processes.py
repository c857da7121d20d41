"""Starts and stops background processes that outlive the command.

A process inherits a lock on its pid file. So a held lock means that it is alive, and a number left from before a
reboot is never taken for it.
"""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Process(NamedTuple):
    folder: Path
    name: str

    @property
    def log(self) -> Path:
        return self.folder / "logs" / f"{self.name}.log"

    @property
    def _pid_file(self) -> Path:
        return self.folder / "run" / f"{self.name}.pid"

    def pid(self) -> int | None:
        """None unless it is running. It is also the id of its process group."""
        with suppress(FileNotFoundError), self._pid_file.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read() or 0) or None
        return None

    def start(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        for path in (self.log, self._pid_file):
            path.parent.mkdir(parents=True, exist_ok=True)
        with self._pid_file.open("w") as file, self.log.open("ab") as log:
            fcntl.flock(file, fcntl.LOCK_EX)
            child = subprocess.Popen(
                command,
                cwd=self.folder.parent,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[file.fileno()],
                start_new_session=True,
            )
            file.write(str(child.pid))
        threading.Thread(target=child.wait, daemon=True).start()

    def stop(self, grace: float) -> bool:
        """Ask it to finish, and after `grace` seconds kill it and its children. Says whether it was running."""
        if (pid := self.pid()) is None:
            return False
        for send, number, seconds in ((os.kill, signal.SIGTERM, grace), (os.killpg, signal.SIGKILL, 10)):
            deadline = time.monotonic() + seconds
            with suppress(ProcessLookupError):
                if seconds and self.pid():
                    send(pid, number)
            while self.pid() and time.monotonic() < deadline:
                time.sleep(0.05)
        return True

    def last_words(self) -> str:
        return "\n".join(self.log.read_bytes()[-4_000:].decode(errors="replace").splitlines()[-12:])
