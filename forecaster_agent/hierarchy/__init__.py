"""Goals, the two policies, the search, and how they act together."""
