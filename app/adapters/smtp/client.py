"""Sends a mail under one deadline.

If the server limits the recipients of a transaction, the rest follow in further transactions. Each
has its own connection, since servers also limit what one connection may carry.
"""

import asyncio
import contextlib
import ssl
from pathlib import Path

from aiosmtplib import SMTP, SMTPException, SMTPResponse, SMTPResponseException

from app import values
from app.adapters.call import AttemptResult, Call, Clock, crashed, interrupted
from app.adapters.smtp.mime import message_of
from app.adapters.smtp.render import Mail
from app.adapters.sockets import Trust, distrust, end_by_reset, why_unreached
from app.adapters.transport import WITHHELD, Failed, Gate, drop_frames, ending_at
from app.policy.classify import smtp
from app.policy.classify.http import outcome_without_reply
from app.policy.classify.smtp import SmtpOutcome, Stage
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.model.frozen import replace
from app.policy.privacy import redaction

_STAGE_NAMES = {
    Stage.GREETING: "the connection",
    Stage.TLS: "the request for TLS",
    Stage.SIGN_IN: "the sign-in",
    Stage.SENDER: "the sender",
    Stage.RECIPIENTS: "a recipient",
    Stage.DATA: "the offer of the message",
    Stage.DOT: "the message",
}
_QUIT_TIMEOUT = 0.5


class _SessionFailed(Exception):
    def __init__(self, classification: SmtpOutcome, detail: str) -> None:
        self.classification, self.detail = classification, detail


class SmtpClient:
    def __init__(self, folder: Path, client_cert: str | None = None) -> None:
        """A relative `ca_file` is resolved against `folder`."""
        self._trust = Trust(folder, client_cert=client_cert)

    async def close(self) -> None:
        """Nothing stays open between mails."""

    async def send(self, call: Call, gate: Gate, clock: Clock) -> AttemptResult:
        mail = call.rendered.request
        assert isinstance(mail, Mail)
        session = _Session(call, mail, gate, clock)
        try:
            trust = None if mail.tls == "none" else self._trust.context(mail.ca_file)
            return await session.run(trust)
        except Failed as failure:
            outcome = outcome_without_reply(session.is_written)
            return session.without_success(outcome, failure.code, failure.detail)
        except _SessionFailed as ended:
            drop_frames(ended)
            return session.without_success(*ended.classification, ended.detail)
        except asyncio.CancelledError:
            observation = interrupted(session.is_written, clock())
        except Exception as error:
            observation = crashed(error, session.is_written, clock())
        return session.ended_by(observation)


class _Session:
    def __init__(self, call: Call, mail: Mail, gate: Gate, clock: Clock) -> None:
        self.call, self.mail, self.gate, self.clock = call, mail, gate, clock
        self.stage = Stage.GREETING
        self.deadline = asyncio.get_running_loop().time() + call.attempt.timeout
        # Each recipient is in one of these four.
        self.waiting = mail.recipients
        self.refused: dict[str, SMTPResponse] = {}
        self.offered: list[str] = []  # Those whom the server took for the current transaction.
        self.accepted: list[str] = []  # Those for whom it acknowledged the message.
        self.is_written = False  # The current transaction's message may have left.
        self.last_reply = SMTPResponse(0, "")  # The latest acknowledgement.

    async def run(self, trust: ssl.SSLContext | None) -> AttemptResult:
        mail, attempt = self.mail, self.call.attempt
        message = message_of(mail, self.call.first_sent_at or attempt.began_at)
        task = asyncio.current_task()
        while self.waiting:
            if task and task.cancelling():  # `_disconnect` does not pass a shutdown on.
                raise asyncio.CancelledError
            await self._transact(message, trust)
        outcome, code = smtp.classify_final_reply(self.last_reply.code, bool(self.refused))
        return self._delivered(Observation(outcome, self.clock(), code))

    async def _transact(self, message: bytes, trust: ssl.SSLContext | None) -> None:
        """Send the message to as many of the waiting recipients as the server takes at once."""
        mail, self.stage = self.mail, Stage.GREETING
        # By default, the library would use TLS only if the server offered it.
        client = SMTP(
            hostname=mail.host,
            port=mail.port,
            use_tls=mail.tls == "implicit",
            start_tls=False,
            tls_context=trust,
            timeout=None,
        )
        is_cut_off = False
        try:
            async with ending_at(self.deadline):
                await self._open(client)
                await self._send_envelope(client)
                reply = await self._send_message(client, message)
            if not smtp.is_positive(reply.code):
                raise self._failure_reply(reply)
            self.accepted += self.offered
            self.offered, self.is_written, self.last_reply = [], False, reply
            self.stage = Stage.GREETING  # The server is waiting for a command again.
        except SMTPResponseException as error:
            raise self._failure_reply(SMTPResponse(error.code, error.message)) from None
        except (SMTPException, OSError) as error:
            raise self._failure(error) from None
        except asyncio.CancelledError:
            is_cut_off = True
            raise
        finally:
            await self._disconnect(client, is_cut_off or self._is_late())

    def without_success(
        self, outcome: Outcome, code: ErrorCode | None, detail: str
    ) -> AttemptResult:
        return self.ended_by(Observation(outcome, self.clock(), code, detail=detail))

    def ended_by(self, observation: Observation) -> AttemptResult:
        """Return the mail's result, given how its current transaction failed."""
        if self.accepted:
            outcome, code = smtp.classify_later_failure(observation.outcome)
            return self._delivered(replace(observation, outcome=outcome, code=code))
        # Whoever resolves a mail in doubt needs to know who certainly did not get it.
        if smtp.is_partial_doubt(observation.outcome, bool(self.refused or self.waiting)):
            detail = _joined(observation.detail, _not_sent_to(self.waiting), self._refusals())
            observation = replace(observation, partial=True, detail=detail)
        return AttemptResult(
            replace(
                observation, detail=redaction.excerpt(observation.detail or "", self.call.secrets)
            )
        )

    def _is_late(self) -> bool:
        return asyncio.get_running_loop().time() >= self.deadline

    async def _open(self, client: SMTP) -> None:
        await client.connect()
        await client.ehlo()
        if self.mail.tls == "starttls":
            self.stage = Stage.TLS
            if not client.supports_extension("starttls"):
                detail = "The mail server does not offer TLS, and nothing is sent without it."
                raise _SessionFailed(smtp.classify_missing_extension(self.stage), detail)
            await client.starttls()
            await client.ehlo()
        if self.mail.sign_in and self.call.token:
            self.stage = Stage.SIGN_IN
            await client.auth_xoauth2(self.mail.sign_in[0], self.call.token)
        elif self.mail.sign_in:
            self.stage = Stage.SIGN_IN
            if not client.supported_auth_methods:
                detail = "The mail server offers none of PLAIN, LOGIN and CRAM-MD5."
                raise _SessionFailed(smtp.classify_missing_extension(self.stage), detail)
            await client.login(*self.mail.sign_in)

    async def _send_envelope(self, client: SMTP) -> None:
        mail, self.stage = self.mail, Stage.SENDER
        if mail.needs_utf8 and not client.supports_extension("smtputf8"):
            detail = "The mail server takes no address with letters outside ASCII before its @."
            raise _SessionFailed(smtp.classify_missing_extension(self.stage), detail)
        sender = f"MAIL FROM:<{mail.sender}>" + " SMTPUTF8" * mail.needs_utf8
        if not smtp.is_positive((reply := await client.execute_command(sender.encode())).code):
            raise self._failure_reply(reply)
        self.stage, codes = Stage.RECIPIENTS, []
        while self.waiting:
            address = self.waiting[0]
            reply = await client.execute_command(f"RCPT TO:<{address}>".encode())
            is_full = smtp.is_transaction_full(reply.code, reply.message, len(self.offered))
            if is_full and not mail.all_or_none:
                break
            if smtp.is_one_recipients_refusal(reply.code):
                self.refused[address] = reply
                codes.append(reply.code)
            elif smtp.is_positive(reply.code):
                self.offered.append(address)
            else:
                raise self._failure_reply(reply)
            del self.waiting[0]
        if classification := smtp.sending_blocker(len(self.offered), codes, mail.all_or_none):
            detail = "" if self.accepted else f"It went to nobody. {self._refusals()}"
            raise _SessionFailed(classification, detail)

    async def _send_message(self, client: SMTP, message: bytes) -> SMTPResponse:
        """Send the message and return the server's reply.

        `client.data()` is not used, because it cannot tell a failure before the final dot from a
        failure after it.
        """
        self.stage = Stage.DATA
        if not smtp.is_ready_for_message((reply := await client.execute_command(b"DATA")).code):
            raise self._failure_reply(reply)
        self.stage, protocol = Stage.DOT, client.protocol
        if protocol is None or protocol.transport is None or not protocol.is_connected:
            raise ConnectionResetError
        end_by_reset(transport := protocol.transport)
        if self._is_late() or not self.gate.enter():
            raise _SessionFailed(
                (outcome_without_reply(self.is_written), WITHHELD.code), WITHHELD.detail
            )
        self.is_written = True
        protocol.write(message.replace(b"\n.", b"\n..") + b".\r\n")
        reply = await protocol.read_response()
        if smtp.is_positive(reply.code):
            # The server has the whole message, and would log a reset after QUIT as an error.
            end_by_reset(transport, resets=False)
        return reply

    async def _disconnect(self, client: SMTP, at_once: bool) -> None:
        """Close the connection. The outcome is already known, and nothing here can change it."""
        transport = client.transport
        # In the middle of a message, the server would read QUIT as one more line of text.
        if not at_once and (self.stage is not Stage.DOT or self.is_written):
            with contextlib.suppress(SMTPException, OSError, asyncio.CancelledError):
                await client.quit(timeout=_QUIT_TIMEOUT)
        client.close()
        if isinstance(transport, asyncio.WriteTransport):
            # Otherwise, part of the message could still be sent after the deadline.
            transport.abort()

    def _delivered(self, observation: Observation) -> AttemptResult:
        """Complete the observation of a mail that reached someone. Its `detail` is any failure."""
        secrets, reference = self.call.secrets, self.mail.headers["Message-ID"]
        is_unconfirmed = observation.code is ErrorCode.PARTLY_UNCONFIRMED
        unconfirmed = self.offered if is_unconfirmed else []
        unsent = self.waiting if is_unconfirmed else self.offered + self.waiting
        missed = {address: _reply_text(reply) for address, reply in self.refused.items()}
        missed |= dict.fromkeys(unsent, f"Not sent. {observation.detail}")
        result = {
            "message_id": reference,
            "accepted": self.accepted,
            "refused": [
                {"address": address, "reply": redaction.excerpt(why, secrets)}
                for address, why in missed.items()
            ],
            "unconfirmed": unconfirmed,
            "reply": redaction.excerpt(_reply_text(self.last_reply), secrets),
        }
        detail = None
        if missed or unconfirmed:
            share = f"{len(self.accepted)} of {len(self.mail.recipients)} recipients"
            reached = f"It went to only {share}."
            if unconfirmed:
                reached = f"It went to {share}, and may have gone to {_some_of(unconfirmed)}."
            said = _joined(reached, observation.detail, _not_sent_to(unsent), self._refusals())
            detail = redaction.excerpt(said, secrets)
        digest = values.digest(result)
        return AttemptResult(
            replace(observation, references=(reference,), result=digest, detail=detail), result
        )

    def _refusals(self) -> str:
        each = (f"{address} ({_reply_text(reply)})" for address, reply in self.refused.items())
        return f"The mail server refused {', '.join(each)}." if self.refused else ""

    def _failure_reply(self, reply: SMTPResponse) -> _SessionFailed:
        detail = f"The mail server's answer to {_STAGE_NAMES[self.stage]} was: {_reply_text(reply)}"
        return _SessionFailed(smtp.classify_refusal(self.stage, reply.code), detail)

    def _may_be_refused_in_tls(self, cause: BaseException | None) -> bool:
        """Under TLS 1.3, a refused certificate can show as no more than a dropped connection."""
        if self.stage is Stage.GREETING and self.mail.tls == "implicit":
            return isinstance(cause, ssl.SSLError | ConnectionResetError) or not why_unreached(
                cause
            )
        return self.stage is Stage.TLS

    def _failure(self, error: Exception) -> _SessionFailed:
        cause = error if isinstance(error, ssl.SSLError) else error.__cause__
        code, detail = ErrorCode.CONNECTION_LOST, "The connection closed before"
        detail += " the message was acknowledged." if self.is_written else " the message was sent."
        if type(error) is TimeoutError and self._is_late():
            code, within = ErrorCode.TIMED_OUT, f"within {self.call.attempt.timeout:g} s"
            detail = f"The mail server did not answer {_STAGE_NAMES[self.stage]} {within}."
        elif isinstance(cause, ssl.SSLCertVerificationError):
            code, detail = ErrorCode.TLS_FAILED, distrust(cause)
        elif self.call.rendered.credentials.client_cert and self._may_be_refused_in_tls(cause):
            code = ErrorCode.TLS_FAILED
            detail = "The mail server ended the TLS connection as it began."
            detail += " Check the client certificate, `tls` and `port`."
        elif self.stage is Stage.TLS or (
            self.stage is Stage.GREETING and isinstance(cause, ssl.SSLError)
        ):
            code, detail = ErrorCode.TLS_FAILED, "The TLS handshake failed. Check `tls` and `port`."
        elif self.stage is Stage.GREETING:
            code = ErrorCode.CONNECTION_FAILED
            why = why_unreached(cause) or "no connection gave a greeting"
            detail = f"The mail server could not be reached ({why})."
        return _SessionFailed((outcome_without_reply(self.is_written), code), detail)


def _reply_text(reply: SMTPResponse) -> str:
    return " ".join(f"{reply.code if reply.code > 0 else ''} {reply.message}".split())


def _not_sent_to(addresses: list[str]) -> str:
    return f"It was not sent to {_some_of(addresses)}." if addresses else ""


def _some_of(addresses: list[str]) -> str:
    """Name recipients who follow each other in the list. A detail has no room for them all."""
    if len(addresses) <= 2:
        return " and ".join(addresses)
    return f"the {len(addresses)} recipients from {addresses[0]} to {addresses[-1]}"


def _joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))
