"""Attack a model through TextAttack. It needs the `attack` extra."""
