"""Everything that a run says on its way passes through here, and is redacted here."""

import threading

from reckoner_ng.model.course import ReleaseId
from reckoner_ng.model.events import Event, Listener, Message, Topic
from reckoner_ng.model.redactor import Redactor


class Events:
    def __init__(self, listener: Listener, redactor: Redactor) -> None:
        self.redactor = redactor
        self.warnings: list[str] = []
        self._listener = listener
        self._speaking = threading.Lock()

    def emit(self, event: Event) -> None:
        event = self.redactor.scrub(event)
        with self._speaking:
            self._listener(event)

    def say(self, topic: Topic, text: str, release: ReleaseId | None = None) -> None:
        self.emit(Message(topic, text, release))

    def warn(self, text: str) -> None:
        """Give a warning about the run as a whole, once."""
        if text not in self.warnings:
            self.warnings.append(text)
            self.say(Topic.WARNING, text)


def unheard(redactor: Redactor) -> Events:
    return Events(lambda event: None, redactor)
