"""Email by SMTP."""

import os
import smtplib
import ssl
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from typing import Annotated, Literal

import msgspec

from evalkeel.alerts.channels.base import Channel, DeliveryError, Digest
from evalkeel.base.errors import InputError
from evalkeel.base.redaction import remember_secret
from evalkeel.base.validation import convert

Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]

_TIMEOUT_S = 15
_SUBMISSION_PORT, _TLS_PORT = 587, 465
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Email(Channel):
    def __init__(
        self,
        address: str | list[str],
        smtp_host: str | None = None,
        smtp_port: Port | None = None,
        username: str | None = None,
        password: str | None = None,
        sender: str | None = None,
        security: Literal["tls", "starttls", "none"] | None = None,
    ) -> None:
        self._to = [address] if isinstance(address, str) else address
        self._host = smtp_host or os.environ.get("SMTP_HOST", "")
        if self._host.count(":") == 1:
            self._host, _, port = self._host.partition(":")
            smtp_port = smtp_port or convert(port, Port, "the mail server's port")
        usual = _TLS_PORT if security == "tls" else _SUBMISSION_PORT
        self._port = smtp_port or convert(os.environ.get("SMTP_PORT") or usual, Port, "SMTP_PORT")
        self._username = username or os.environ.get("SMTP_USER", "")
        self._password = password or os.environ.get("SMTP_PASSWORD", "")
        remember_secret(self._password)
        if not self._to or not all("@" in each and each.isprintable() for each in self._to):
            raise InputError("write each 'address' like team@example.com.")
        if not self._host:
            raise InputError("name the mail server: add 'smtp_host', or set SMTP_HOST.")
        own = self._username if "@" in self._username else self._to[0]
        self._sender = sender or os.environ.get("SMTP_FROM") or own
        plain = "none" if self._host in _THIS_MACHINE else "starttls"
        self._security = security or ("tls" if self._port == _TLS_PORT else plain)

    def send(self, digest: Digest) -> None:
        try:
            with self._connect() as server:
                if self._security == "starttls":
                    server.starttls(context=ssl.create_default_context())
                if self._username:
                    server.login(self._username, self._password)
                refused = server.send_message(self._message(digest))
        except smtplib.SMTPNotSupportedError as error:
            raise DeliveryError(
                f"{self._host}: {error} For a relay without encryption, set 'security: none'."
            ) from None
        except OSError as error:
            raise DeliveryError(f"{self._host}:{self._port}: {error}") from None
        if refused:
            raise DeliveryError(f"{self._host} refused {', '.join(refused)}")

    def _connect(self) -> smtplib.SMTP:
        if self._security == "tls":
            context = ssl.create_default_context()
            return smtplib.SMTP_SSL(self._host, self._port, timeout=_TIMEOUT_S, context=context)
        return smtplib.SMTP(self._host, self._port, timeout=_TIMEOUT_S)

    def _message(self, digest: Digest) -> EmailMessage:
        message = EmailMessage(SMTP.clone(cte_type="7bit"))
        # The library would decode an encoded word, and with it any line break that it hides.
        message["Subject"] = " ".join(digest.title.split()).replace("=?", "= ?")
        message["From"], message["To"] = self._sender, ", ".join(self._to)
        message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="evalkeel")
        message.set_content(digest.body)
        return message
