"""Decides who may sign in, under which name and with which role."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from app.policy.access import ROLE_RANK
from app.policy.model.enums import Role

SIGN_IN_LASTS, LINK_LASTS, ATTEMPTS_COUNT_FOR = 12 * 3600.0, 24 * 3600.0, 15 * 60.0
PASSWORD_LENGTHS = range(12, 1025)
# The low limit is for a name and an address together, so that a stranger's few wrong guesses
# do not lock out whoever is on call.
_MOST_BY_BOTH, _MOST_BY_EITHER = 5, 50
# Spaces, the letters that draw nothing, and the dot that lower-casing leaves of a dotted capital I.
_UNSEEN = re.compile(r"[\s\u115f\u1160]|(?<=i)\u0307")
# The claims in which providers put a person's own address, as opposed to the address of a group.
_PERSONAL = re.compile(
    r"(.*[./:_])?(e?mail(s|_?address)?|upn|(user_?|nick)?name|login)", re.IGNORECASE
)


class Barred(StrEnum):
    """Why a sign-in was refused."""

    WRONG_PASSWORD = auto()
    UNKNOWN_NAME = auto()
    DISABLED = auto()
    NO_GROUP = auto()
    NAME_TAKEN = auto()
    NAME_UNUSABLE = auto()
    ADDRESS_UNVERIFIED = auto()
    GROUPS_WITHHELD = auto()


@dataclass(frozen=True)
class Claims:
    """What an OpenID Connect provider said about a person, and how the settings read it.

    Many providers let people type their own mail address, so an address names nobody and grants
    nothing until the provider says that it has verified it.
    """

    sources: Sequence[Mapping[str, Any]]  # The ID token, then any answer of the userinfo endpoint.
    name_claim: str
    groups_claim: str
    trusts_addresses: bool = False

    @property
    def name(self) -> str | None:
        found = self._find(self.name_claim)
        return found if isinstance(found, str) else None

    @property
    def groups(self) -> list[str]:
        """The groups that may grant a role."""
        return [group for group in self._listed if not self._is_unverified_group(group)]

    @property
    def has_unverified_name(self) -> bool:
        if (name := self.name) is None:
            return False
        return ("@" in name or self._is_email(name)) and not self._is_verified(name)

    @property
    def has_unverified_group(self) -> bool:
        return self.groups != self._listed

    @property
    def withholds_groups(self) -> bool:
        """Whether the groups exist and were left out, as Entra does when there are over 200."""
        return self._find(self.groups_claim) is None and any(
            _claim(source.get("_claim_names"), self.groups_claim) is not None
            or (self.groups_claim == "groups" and _is_true(source.get("hasgroups")))
            for source in self.sources
        )

    def needs_userinfo(self, is_newcomer: bool) -> bool:
        """Whether the decision rests on something that a thin ID token may have left out."""
        if self.withholds_groups:
            return False
        if is_newcomer and (self.name is None or self.has_unverified_name):
            return True
        return self._find(self.groups_claim) is None or self.has_unverified_group

    @property
    def _listed(self) -> list[str]:
        found = self._find(self.groups_claim)
        listed = found if isinstance(found, list) else [found]  # A single group may come bare.
        return [each for each in listed if isinstance(each, str)]

    def _find(self, claim: str) -> Any:
        return _first(_claim(source, claim) for source in self.sources)

    def _is_email(self, text: str) -> bool:
        emails = (source.get("email") for source in self.sources)
        return any(isinstance(each, str) and _skeleton(each) == _skeleton(text) for each in emails)

    def _is_unverified_group(self, group: str) -> bool:
        is_personal = self.groups_claim == self.name_claim or _PERSONAL.fullmatch(self.groups_claim)
        is_address = self._is_email(group) or (bool(is_personal) and "@" in group)
        return is_address and not self._is_verified(group)

    def _is_verified(self, address: str) -> bool:
        """Tell whether the provider verified this address.

        `email_verified`, or Entra's `xms_edov`, covers only the `email` in the same source.
        """
        verdicts = [
            (source.get("email"), _is_true(source[claim]))
            for source in self.sources
            for claim in ("email_verified", "xms_edov")
            if source.get(claim) is not None
        ]
        if not all(is_verified for _, is_verified in verdicts):
            return False
        return self.trusts_addresses or any(_is_same(email, address) for email, _ in verdicts)


def role_from(groups: Collection[str], granted: Mapping[Role, Collection[str]]) -> Role | None:
    """Return the highest role that any of the groups is granted. There is no default role."""
    held = [role for role, names in granted.items() if any(name in groups for name in names)]
    return max(held, key=ROLE_RANK.__getitem__, default=None)


def bars_password(is_known: bool, is_disabled: bool, is_right: bool) -> Barred | None:
    if not is_known:
        return Barred.UNKNOWN_NAME
    if is_disabled:
        return Barred.DISABLED
    return None if is_right else Barred.WRONG_PASSWORD


def may_have_password(identity: str | None) -> bool:
    """Allow a password only for an account that does not come from an identity provider.

    Otherwise a person could still sign in after the provider had removed their access.
    """
    return not identity


def lookalike_of(name: str, taken: Iterable[str]) -> str | None:
    """Return a taken name that differs from this one at most in case, Unicode form or spacing.

    A name owns runs and signs receipts, so no new account may have one that reads like another.
    """
    skeleton = _skeleton(name)
    return next((each for each in taken if _skeleton(each) == skeleton), None)


def bars_newcomer(claims: Claims, role: Role | None, is_name: bool) -> Barred | None:
    """Return why someone from the provider, who has no account yet, may not be given one."""
    if role is None:
        return _why_no_role(claims)
    if not is_name:
        return Barred.NAME_UNUSABLE
    return Barred.ADDRESS_UNVERIFIED if claims.has_unverified_name else None


def bars_member(claims: Claims, role: Role | None, is_disabled: bool) -> Barred | None:
    """Return why someone whose account the provider made earlier may not sign in."""
    if is_disabled:
        return Barred.DISABLED
    return _why_no_role(claims) if role is None else None


def role_to_keep(claims: Claims, role: Role | None, before: Role | None) -> Role | None:
    """Return an account's role after a sign-in. Groups that were left out change nothing."""
    return before if claims.withholds_groups else role


def next_sign_in_at(
    failures: Sequence[tuple[str, str, float]], name: str, address: str
) -> float | None:
    """Return when the next sign-in may be tried, or None if it may be tried now.

    `failures` holds the name, address and time of each recent failure, oldest first.
    """
    limits = (
        ([at for who, where, at in failures if (who, where) == (name, address)], _MOST_BY_BOTH),
        ([at for who, _, at in failures if who == name], _MOST_BY_EITHER),
        ([at for _, where, at in failures if where == address], _MOST_BY_EITHER),
    )
    ends = [times[-most] + ATTEMPTS_COUNT_FOR for times, most in limits if len(times) >= most]
    return max(ends, default=None)


def _why_no_role(claims: Claims) -> Barred:
    if claims.withholds_groups:
        return Barred.GROUPS_WITHHELD
    return Barred.ADDRESS_UNVERIFIED if claims.has_unverified_group else Barred.NO_GROUP


def _claim(within: Any, path: str) -> Any:
    """Return a claim, or None. A dot is part of a claim's name, or else leads into an object."""
    if not isinstance(within, Mapping):
        return None
    if path in within:
        return within[path]
    dots = [at for at, character in enumerate(path) if character == "."]
    return _first(_claim(within.get(path[:at]), path[at + 1 :]) for at in reversed(dots))


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)


def _is_true(value: Any) -> bool:
    """Some providers send a boolean as text."""
    return value is True or (isinstance(value, str) and value.lower() == "true")


def _is_same(email: Any, address: str) -> bool:
    """Case is ignored only in ASCII, since other letters can fold into someone else's address."""
    if isinstance(email, str) and email.isascii() and address.isascii():
        return email.lower() == address.lower()
    return bool(email == address)


def _skeleton(name: str) -> str:
    folded = unicodedata.normalize("NFKD", name).upper().casefold()
    return _UNSEEN.sub("", unicodedata.normalize("NFKD", folded))
