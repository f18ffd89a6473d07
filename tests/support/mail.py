"""A real mail server on loopback, which the test tells how to answer."""

import asyncio
import email
import email.policy
import ssl
import threading
from dataclasses import dataclass

from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.definitions import document

HANG_UP, STALL = "hang up", "stall"
BUYER, PACKER, CLERK = "buyer@example.com", "packer@example.com", "clerk@example.com"


def define(bench, port, contract=None, **smtp):
    smtp = {
        "host": "127.0.0.1",
        "port": port,
        "tls": "none",
        "from": "Shop <shop@example.com>",
        "to": "{{ input.to }}",
        "subject": "Your order",
        "text": "Thank you.",
        **smtp,
    }
    mail = {"effect": "a receipt", "smtp": {k: v for k, v in smtp.items() if v}, **(contract or {})}
    return bench.define(
        document({"mail": mail}, {"mail": {"adapter": "mail", "revisable": ["to"]}})
    )


def first_attempt(bench, to=(BUYER, PACKER)):
    bench.start("w", input={"to": list(to)})
    bench.work()
    return bench.step("r/mail")


@dataclass
class Stored:
    sender: str
    recipients: list
    content: bytes
    is_encrypted: bool
    user: str | None

    @property
    def message(self):
        return email.message_from_string(self.content.decode(), policy=email.policy.SMTP)


class MailServer:
    """`tls` is "starttls", "implicit" or "none". `users` maps names to required passwords."""

    def __init__(self, tls="none", certificate=None, users=None, utf8=True, limit=None):
        self.limit, self.too_many = limit, "452 Too many recipients"
        self.stored, self.asked, self.sign_ins = [], [], []
        self._answers, self._users, self._sessions = {}, users, []
        context = None
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
        self._loop = asyncio.new_event_loop()

        def session():
            made = _Session(
                self,
                hostname="mail.example",
                enable_SMTPUTF8=utf8,
                tls_context=context if tls == "starttls" else None,
                authenticator=self._sign_in if users else None,
                auth_required=bool(users),
                auth_require_tls=tls != "implicit",
                loop=self._loop,
            )
            self._sessions.append(made)
            return made

        implicit = context if tls == "implicit" else None
        listening = self._loop.create_server(session, "127.0.0.1", 0, ssl=implicit)
        self._server = self._loop.run_until_complete(listening)
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def on(self, what, *answers):
        """Script the next answers to "greeting", "MAIL", an address, "DATA", "dot" or "QUIT"."""
        self._answers[what] = list(answers)

    def close(self):
        async def closing():
            self._server.close()
            for session in self._sessions:
                if session.transport:
                    session.transport.abort()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(closing(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def next_answer(self, what):
        self.asked.append(what)
        return self._answers[what].pop(0) if self._answers.get(what) else None

    async def handle_MAIL(self, server, session, envelope, address, options):  # noqa: N802
        if not (answer := self.next_answer("MAIL")):
            envelope.mail_from = address
        return answer or "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if len(envelope.rcpt_tos) == self.limit:
            return self.too_many
        answer = self.next_answer(address) or "250 OK"
        if answer.startswith("2"):
            envelope.rcpt_tos.append(address)
        return answer

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        answer = self.next_answer("dot") or "250 OK queued as Q1"
        if not answer.startswith(("4", "5")):
            is_encrypted = server.transport.get_extra_info("ssl_object") is not None
            user = session.auth_data
            kept = (envelope.mail_from, envelope.rcpt_tos, envelope.content, is_encrypted, user)
            self.stored.append(Stored(*kept))
        return answer

    async def handle_QUIT(self, server, session, envelope):  # noqa: N802
        return self.next_answer("QUIT") or "221 Bye"

    def _sign_in(self, server, session, envelope, mechanism, given):
        user, password = given.login.decode(), given.password.decode()
        self.sign_ins.append(user)
        if self._users.get(user) == password:
            return AuthResult(success=True, auth_data=user)
        return AuthResult(success=False, handled=False, message=f"535 {password!a} is wrong")


class _Session(SMTP):
    async def push(self, status):
        if status == STALL:
            await asyncio.Event().wait()
        if status == HANG_UP:
            self.transport.abort()
            return
        if isinstance(status, str) and status.startswith("220 mail.example"):
            status = self.event_handler.next_answer("greeting") or status
        await super().push(status)

    async def smtp_DATA(self, argument):  # noqa: N802
        answer = self.event_handler.next_answer("DATA")
        await (self.push(answer) if answer else super().smtp_DATA(argument))
