"""`probe` on what is not an HTTP write. Mail is in test_recipes.py."""

import pytest

from tests.support.destination import reply
from tests.support.probing import report_of

COMMAND = """
adapters:
  book:
    command: {run: [sh, book.sh], environment: {KEY: "{{ key_uuid }}"}}
    reference: "{{ reply.json.id }}"
    idempotency: {holds_for: 1h}
    lookup:
      command: {run: [sh, find.sh], environment: {KEY: "{{ key_uuid }}"}}
      references: "{{ reply.text.split() }}"
"""
# A link is made at most once, however many try.
HONOURS = 'ln -s "b$$" "$KEY" 2>/dev/null; echo "{\\"id\\": \\"$(readlink "$KEY")\\"}"'
IGNORES = 'ln -s "b$$" "$KEY.$$"; echo "{\\"id\\": \\"b$$\\"}"'
FIND = 'for link in "$KEY"*; do readlink "$link"; done; true'


@pytest.mark.parametrize(
    ("script", "code", "made"), [(HONOURS, 0, 3), (IGNORES, 3, 2)], ids=["0", "3"]
)
def test_command_is_probed_like_any_destination(tmp_path, script, code, made):
    (tmp_path / "book.sh").write_text(script)
    (tmp_path / "find.sh").write_text(FIND)
    report = report_of(tmp_path, COMMAND, "book", {})
    bookings = [str(file.readlink()) for file in tmp_path.iterdir() if file.is_symlink()]
    assert (report.code, len(bookings)) == (code, made), report.output
    assert sorted(report.effects) == sorted((booking, "stands") for booking in bookings)


def test_read_is_called_once_and_leaves_nothing(tmp_path, destination):
    destination.on("GET /rate", reply(200, {"rate": 2}))
    definitions = """adapters: {rate: {mode: read, http: {url: "{{ env('URL') }}/rate"}}}"""
    report = report_of(tmp_path, definitions, "rate", {}, URL=destination.url)
    assert (report.code, report.effects, len(destination.received)) == (0, [], 1)


def test_callback_is_reported_as_untested(tmp_path, destination):
    destination.on("POST /", reply(201, {"id": 1}))
    definitions = """
adapters:
  ship:
    http: {url: "{{ env('URL') }}", json: {key: "{{ key }}"}}
    reference: "{{ reply.json.id }}"
    callback:
      secret: "{{ secret('SIGNING_SECRET') }}"
      key: "{{ body.key }}"
      succeeded: "{{ body.shipped }}"
      reference: "{{ body.id }}"
"""
    report = report_of(tmp_path, definitions, "ship", {}, URL=destination.url)
    assert (report.code, report.that("untested")) == (0, {"callback": "needs_a_server"})
