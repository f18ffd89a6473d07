"""A table of sentences cannot miss a member of its enum."""

import pytest

from app.policy.model.enums import Category
from app.wording.states import CATEGORIES
from app.wording.tables import require_complete


def test_a_missing_sentence_is_named():
    table = {name: text for name, text in CATEGORIES.items() if name is not Category.DEADLINE_NEAR}
    with pytest.raises(LookupError, match=r"no entry for deadline_near\.$"):
        require_complete(table, Category)
