"""Runs the command on a pseudo-terminal."""

import contextlib
import os
import pty
import select


@contextlib.contextmanager
def terminal(server, *arguments):
    """Gives a function that reads the screen up to some text, or until the command ends."""
    screen, device = pty.openpty()
    command = server.spawn(*arguments, stdout=device, stderr=device)
    os.close(device)

    def read(until=None):
        shown = b""
        with contextlib.suppress(OSError):
            while until is None or until.encode() not in shown:
                assert select.select([screen], [], [], 60)[0], shown
                shown += os.read(screen, 65_536)
        return shown.decode().replace("\r\n", "\n")

    with command:
        try:
            yield read
        finally:
            command.kill()
            os.close(screen)


def shown(server, *arguments):
    with terminal(server, *arguments) as read:
        return read()


def on_terminal(server, *words, typed):
    """The exit status, and what was shown."""
    ours, theirs = pty.openpty()
    with server.spawn(*words, stdin=theirs, stderr=theirs) as command:
        os.write(ours, typed.encode())
        status = command.wait(60)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    return status, shown
