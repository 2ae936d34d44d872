"""What several rules say about their bounds, in the same words."""

REVISED = "outcomes were revised, so the bound is known only afterwards"
NO_RANGE = "the losses have no declared range that holds, so the bound is known only afterwards"
