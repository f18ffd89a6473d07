"""Checks rule 7 for a lookup that is newer than its write."""

from tests.simulation.truth import require


def answer_for_unused_key(story, attempt, request):
    """Serve the second request of a later lookup, which may ask only for its unused key."""
    used = {effect.key for effects in story.destinations.ledger.values() for effect in effects}
    is_unused = attempt.unused_key not in (*used, attempt.key)
    require(is_unused and attempt.unused_key in request.url, "a lookup is tested", request.url)
    return story.destinations.serve(request, story.now).answer
