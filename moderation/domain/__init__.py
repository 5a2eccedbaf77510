"""Posts, verdicts, cases and policy, as plain frozen values."""
