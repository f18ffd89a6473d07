"""Sends a mail: one connection and one message, under one deadline."""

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
            outcome = outcome_without_reply(gate.passed)
            return session.without_success(outcome, failure.code, failure.detail)
        except _SessionFailed as ended:
            drop_frames(ended)
            return session.without_success(*ended.classification, ended.detail)
        except asyncio.CancelledError:
            observation = interrupted(gate.passed, clock())
        except Exception as error:
            observation = crashed(error, gate.passed, clock())
        return session.with_refusals(observation)


class _Session:
    def __init__(self, call: Call, mail: Mail, gate: Gate, clock: Clock) -> None:
        self.call, self.mail, self.gate, self.clock = call, mail, gate, clock
        self.stage = Stage.GREETING
        self.deadline = asyncio.get_running_loop().time() + call.attempt.timeout
        self.refused: dict[str, SMTPResponse] = {}

    async def run(self, trust: ssl.SSLContext | None) -> AttemptResult:
        mail, attempt = self.mail, self.call.attempt
        message = message_of(mail, self.call.first_sent_at or attempt.began_at)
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
            return self._final_result(reply)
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
        return self.with_refusals(Observation(outcome, self.clock(), code, detail=detail))

    def with_refusals(self, observation: Observation) -> AttemptResult:
        """Add the refused recipients to a mail in doubt. Whoever resolves it needs to know them."""
        if smtp.is_partial_doubt(observation.outcome, bool(self.refused)):
            observation = replace(
                observation, partial=True, detail=f"{observation.detail} {self._refusals()}"
            )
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
        self.stage, recipients = Stage.RECIPIENTS, mail.recipients
        for address in recipients:
            reply = await client.execute_command(f"RCPT TO:<{address}>".encode())
            if smtp.is_one_recipients_refusal(reply.code):
                self.refused[address] = reply
            elif not smtp.is_positive(reply.code):
                raise self._failure_reply(reply)
        codes = [reply.code for reply in self.refused.values()]
        if classification := smtp.sending_blocker(
            len(recipients) - len(codes), codes, mail.all_or_none
        ):
            raise _SessionFailed(classification, f"It went to nobody. {self._refusals()}")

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
        end_by_reset(protocol.transport)
        if self._is_late() or not self.gate.enter():
            raise _SessionFailed(
                (outcome_without_reply(self.gate.passed), WITHHELD.code), WITHHELD.detail
            )
        protocol.write(message.replace(b"\n.", b"\n..") + b".\r\n")
        return await protocol.read_response()

    async def _disconnect(self, client: SMTP, at_once: bool) -> None:
        """Close the connection. The outcome is already known, and nothing here can change it."""
        transport = client.transport
        # In the middle of a message, the server would read QUIT as one more line of text.
        if not at_once and (self.stage is not Stage.DOT or self.gate.passed):
            with contextlib.suppress(SMTPException, OSError, asyncio.CancelledError):
                await client.quit(timeout=_QUIT_TIMEOUT)
        client.close()
        if isinstance(transport, asyncio.WriteTransport):
            # Otherwise, part of the message could still be sent after the deadline.
            transport.abort()

    def _final_result(self, reply: SMTPResponse) -> AttemptResult:
        outcome, code = smtp.classify_final_reply(reply.code, bool(self.refused))
        if outcome is not Outcome.SUCCEEDED:
            raise self._failure_reply(reply)
        secrets, recipients = self.call.secrets, self.mail.recipients
        accepted = [address for address in recipients if address not in self.refused]
        reference, detail = self.mail.headers["Message-ID"], None
        result = {
            "message_id": reference,
            "accepted": accepted,
            "refused": [
                {"address": address, "reply": redaction.excerpt(_reply_text(answer), secrets)}
                for address, answer in self.refused.items()
            ],
            "reply": redaction.excerpt(_reply_text(reply), secrets),
        }
        if self.refused:
            reached = f"It went to only {len(accepted)} of {len(recipients)} recipients."
            detail = redaction.excerpt(f"{reached} {self._refusals()}", secrets)
        digest = values.digest(result)
        observation = Observation(
            outcome, self.clock(), code, None, (reference,), digest, detail=detail
        )
        return AttemptResult(observation, result)

    def _refusals(self) -> str:
        each = (f"{address} ({_reply_text(reply)})" for address, reply in self.refused.items())
        return f"The mail server refused {', '.join(each)}."

    def _failure_reply(self, reply: SMTPResponse) -> _SessionFailed:
        detail = f"The mail server's answer to {_STAGE_NAMES[self.stage]} was: {_reply_text(reply)}"
        return _SessionFailed(smtp.classify_refusal(self.stage, reply.code), detail)

    def _failure(self, error: Exception) -> _SessionFailed:
        cause = error if isinstance(error, ssl.SSLError) else error.__cause__
        code, detail = ErrorCode.CONNECTION_LOST, "The connection closed before"
        detail += " the message was acknowledged." if self.gate.passed else " the message was sent."
        if type(error) is TimeoutError and self._is_late():
            code, within = ErrorCode.TIMED_OUT, f"within {self.call.attempt.timeout:g} s"
            detail = f"The mail server did not answer {_STAGE_NAMES[self.stage]} {within}."
        elif isinstance(cause, ssl.SSLCertVerificationError):
            code, detail = ErrorCode.TLS_FAILED, distrust(cause)
        elif self.stage is Stage.TLS or (
            self.stage is Stage.GREETING and isinstance(cause, ssl.SSLError)
        ):
            code, detail = ErrorCode.TLS_FAILED, "The TLS handshake failed. Check `tls` and `port`."
        elif self.stage is Stage.GREETING:
            code = ErrorCode.CONNECTION_FAILED
            why = why_unreached(cause) or "no connection gave a greeting"
            detail = f"The mail server could not be reached ({why})."
        return _SessionFailed((outcome_without_reply(self.gate.passed), code), detail)


def _reply_text(reply: SMTPResponse) -> str:
    return " ".join(f"{reply.code if reply.code > 0 else ''} {reply.message}".split())
