"""A real SMTP server on loopback."""

from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.needs import free_port


class Inbox:
    def __init__(self):
        self.port = free_port()
        self.messages = []
        self.recipients = []

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients += envelope.rcpt_tos
        return "250 OK"


@contextmanager
def mail_server(**options):
    inbox = Inbox()
    controller = Controller(inbox, "127.0.0.1", inbox.port, server_hostname="test", **options)
    controller.start()
    try:
        yield inbox
    finally:
        controller.stop()
