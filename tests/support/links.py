"""A TCP relay on loopback whose connections a test can freeze, as when a network drops packets without a word."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit


class Link:
    """Relays bytes to a port. A frozen connection stays open and passes nothing on, not even a hang-up."""

    def __init__(self, port):
        self._upstream = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self._listener.getsockname()[1]
        self.accepted = 0
        self.held = 0  # This counts the chunks that have run into a frozen connection.
        self._changed = threading.Condition()
        self._frozen_below = 0
        self._sockets = []
        self._is_closed = False
        threading.Thread(target=self._accept, daemon=True).start()

    def freeze_open(self):
        """Silence the connections that exist. New ones work."""
        self._freeze_below(self.accepted)

    def freeze_all(self):
        """Silence new connections too."""
        self._freeze_below(float("inf"))

    def thaw(self):
        """Let everything flow again. What was sent in the meantime arrives late."""
        self._freeze_below(0)

    def cut(self):
        """End the connections that exist, and lose what was sent on them while they were frozen."""
        with self._changed:
            for each in self._sockets:
                _hang_up(each)
            self._sockets.clear()

    def close(self):
        with self._changed:
            self._is_closed = True
        _hang_up(self._listener)
        self._listener.close()
        self.cut()
        self.thaw()

    def _freeze_below(self, number):
        with self._changed:
            self._frozen_below = number
            self._changed.notify_all()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.accepted += 1  # A connection counts before it carries anything, or `freeze_open` could miss it.
                threading.Thread(target=self._relay, args=(client, self.accepted - 1), daemon=True).start()

    def _relay(self, client, number):
        with contextlib.suppress(OSError), client, socket.create_connection(self._upstream) as server:
            with self._changed:
                if self._is_closed:
                    return
                self._sockets += [client, server]
            answers = threading.Thread(target=self._copy, args=(server, client, number), daemon=True)
            answers.start()
            self._copy(client, server, number)
            answers.join()

    def _copy(self, source, sink, number):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(1 << 16):
                self._wait_while_frozen(number)
                sink.sendall(chunk)
        self._wait_while_frozen(number)
        _hang_up(sink)

    def _wait_while_frozen(self, number):
        with self._changed:
            if number < self._frozen_below:
                self.held += 1
            self._changed.wait_for(lambda: number >= self._frozen_below)


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def linked(world):
    """Programs that `world` starts in the block reach the sandbox through the link. `world.cluster` goes direct."""
    cluster, user = world.access
    original = world.env["KUBECONFIG"]
    with contextlib.closing(Link(urlsplit(cluster["server"]).port)) as link:
        world.use_kubeconfig({"linked": ({**cluster, "server": f"https://127.0.0.1:{link.port}"}, user)})
        try:
            yield link
        finally:
            world.env["KUBECONFIG"] = original
