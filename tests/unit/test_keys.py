"""The form of idempotency keys."""

from random import Random
from urllib.parse import quote

from app.policy.model import keys

STEPS = ("pay", "p", "pay-v1", "pay.release", "pay.withdraw-1", "7", "pay.7", "pay.7.withdraw-1")


def test_keys_are_safe_in_a_path_never_nested_and_lead_back_to_their_step():
    chance, made = Random(1), {}
    for _ in range(600):
        run = "".join([chance.choice("17a"), *chance.choices("17aA.:_-", k=chance.randrange(4))])
        place = (chance.choice(("staging", "production")), run, chance.choice(STEPS))
        version = chance.choice((1, 2, 11))
        key = keys.key_for(run, place[2], version, keys.seed_for(place[0], run))
        assert made.setdefault(key.lower(), (place, version)) == (place, version)
        assert quote(key, safe="") == key
        for each in (key, keys.key_for(run, place[2], version, None)):
            assert place[1:] in keys.steps_named_by(each)
            assert keys.version_in(each) == version
    assert not [(one, other) for one in made for other in made if one != other and one in other]


def test_a_key_never_changes_between_releases():
    assert (
        keys.key_for("w-17", "deliver", 1, keys.seed_for("a store", "w-17"))
        == "w-17.deliver-v1.pz7nda5tns"
    )
    assert keys.key_for("w-17", "deliver", 1, None) == "w-17/deliver-v1"
