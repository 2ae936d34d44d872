"""The conformance suite, which every plugin should pass.

As a test::

    @pytest.mark.parametrize("check", checks(MyModel), ids=str)
    def test_conformance(check):
        check()
"""

from mixable.testing.suite import Check, check, checks

__all__ = ["Check", "check", "checks"]
